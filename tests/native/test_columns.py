"""float64 convolution against its NumPy twin. Small integers make any order of summation exact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import generators, thread_counts
from native_steps import run_step

from minitorch.core.windows import Window
from minitorch.kernels.strided import convolution as twin

# input, output, kernel, stride, padding and dilation
axes = st.tuples(
    *[st.integers(*span) for span in [(1, 12), (1, 12), (1, 3), (1, 3), (0, 3), (1, 2)]]
)


def check(batch, groups, inputs, outputs, window, rng, count):
    shapes = [
        (batch, groups * inputs, *window.input),
        (groups * outputs, inputs, *window.kernel),
        (batch, groups * outputs, *window.output),
        (groups * inputs,),
        (groups * outputs,),
    ]
    x, w, y, x_bias, y_bias = (rng.integers(-4, 5, shape).astype(float) for shape in shapes)
    new_x, new_w, new_y = (np.full(shape, np.nan) for shape in shapes[:3])
    with threads(count):
        run_step("convolve", "output", x, w, new_y, y_bias, tuple(window), groups)
        run_step("convolve", "input", new_x, w, y, x_bias, tuple(window), groups)
        run_step("convolve", "weight", x, new_w, y, None, tuple(window), groups)
    assert np.array_equal(new_y, twin.forward(x, w, y_bias, window, groups))
    assert np.array_equal(new_x, twin.input_gradient(y, w, x_bias, window, groups))
    assert np.array_equal(new_w, twin.weight_gradient(y, x, window, groups))


@settings(max_examples=80)
@given(
    st.tuples(st.integers(0, 3), st.integers(1, 3), st.integers(1, 9), st.integers(1, 9)),
    st.lists(axes, min_size=1, max_size=3),
    generators,
    thread_counts,
)
def test_any_window(isa, sizes, axes, rng, count):
    check(*sizes, Window(*zip(*axes, strict=True)), rng, count)


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("sizes", [(1, 1, 70, 9), (5, 1, 2, 20)])
def test_many_blocks(isa, sizes, count):
    window = Window((30, 33), (30, 33), (3, 3), (1, 1), (1, 1), (1, 1))
    check(*sizes, window, np.random.default_rng(0), count)


def test_an_output_that_does_not_fit_is_refused():
    x, w, y = np.ones((1, 2, 5)), np.ones((3, 2, 2)), np.ones((1, 3, 3))
    with pytest.raises(ValueError, match="shapes fit"):
        run_step("convolve", "output", x, w, y, None, ([5], [4], [2], [1], [0], [1]), 1)
