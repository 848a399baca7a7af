import functools
import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from native_arrays import THREAD_COUNTS, block, dirty, dirty_blocked, threads, unblock
from native_blocked import conv, winograd
from native_checks import assert_close, convolution_passes, generators

from minitorch import _native

TOLERANCE = 5e-5  # of the largest value
KERNELS = [(3, 3), (2, 2), (5, 5), (3,), (5,), (7,), (1, 5), (3, 3, 3), (2, 3, 3)]
DONE, DECLINED = ["winograd"], ["direct"]
PASSES = ("forward", "input_gradient", "weight_gradient")


@dataclass
class Layer:
    batch: int
    inputs: int
    outputs: int
    size: tuple
    kernel: tuple = (3, 3)
    padding: tuple = (1, 1)
    dilation: tuple = (1, 1)
    stride: tuple = ()

    @property
    def options(self):
        return self.stride or [1] * len(self.size), self.padding, self.dilation, 1

    def solve(self):
        draw = functools.partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
        x = draw((self.batch, self.inputs, *self.size)).clip(min=0)
        leaves = x, draw((self.outputs, self.inputs, *self.kernel)), draw(self.outputs)
        return convolution_passes(leaves, self.options, draw)

    def pays(self, name, groups=1):
        *geometry, _ = self.options
        axes = zip(self.size, self.kernel, *geometry, strict=True)
        output = [max((n + 2 * p - d * (k - 1) - 1) // s + 1, 0) for n, k, s, p, d in axes]
        window = self.size, output, self.kernel, *geometry
        return _native.steps.winograd_pays(
            name, (self.batch, self.inputs, self.outputs, groups, window)
        )


@st.composite
def layers(draw):
    kernel = draw(st.sampled_from(KERNELS))
    axes = []
    for taps in kernel:
        padding, dilation = draw(st.integers(0, 4)), draw(st.sampled_from([1, 1, 2, 3]))
        stride = 1
        if taps > 1 and len(kernel) - len(axes) <= 2 and draw(st.booleans()):
            taps, dilation, stride = draw(st.integers(2, 2 * taps - 1)), 1, 2
        least = max(1, (taps - 1) * dilation + 1 - 2 * padding)
        size = least + draw(st.integers(0, (200, 20, 5)[len(kernel) - 1]))
        axes.append((size, taps, padding, dilation, stride))
    batch, inputs, outputs = draw(st.integers(0, 3)), *(draw(st.integers(1, 70)) for _ in "ck")
    return Layer(batch, inputs, outputs, *zip(*axes, strict=True))


def halving(batch, inputs, outputs, side, taps=3):
    return Layer(batch, inputs, outputs, (side, side), (taps, taps), stride=(2, 2))


def run_passes(layer, x, weight, bias, grad, results, add, passes=winograd):
    y, dx, dw, db = ((result, add) for result in results)
    return [
        passes.forward(block(x), weight, bias, y, *layer.options),
        passes.input_gradient(
            block(grad), weight, np.resize(bias, layer.inputs), dx, *layer.options
        ),
        passes.weight_gradient(block(grad), block(x), dw, db, *layer.options),
    ]


def buffers(expected, add):
    y, dx, dw, db = (np.full_like(array, 2 if add else np.nan) for array in expected)
    return [block(a) if add else dirty_blocked(*a.shape) for a in (y, dx)] + [dw, db]


@settings(max_examples=50)
@given(layers(), st.sampled_from(THREAD_COUNTS), st.booleans())
@example(Layer(8, 512, 512, (4, 4)), 2, False)  # the longest sums over channels
@example(Layer(32, 16, 16, (32, 32)), 1, False)  # the longest sums over tiles
@example(Layer(10, 200, 170, (15, 13)), 2, True)  # filters in panels, tiles in several rounds
@example(Layer(3, 100, 130, (20, 20)), 16, False)  # more threads than panels
@example(Layer(2, 40, 50, (2, 2)), 3, False)  # F(2x2, 3x3)
@example(Layer(2, 512, 40, (100,), (5,), (8,), (4,)), 2, False)
@example(Layer(2, 512, 32, (8, 9), (5, 5), (2, 2)), 2, False)  # the least accurate scheme
@example(halving(8, 16, 32, 32), 2, False)
@example(halving(6, 200, 170, 15), 3, True)  # panels that span two phases
@example(halving(5, 40, 24, 18, taps=4), 1, True)
def test_all_passes(isa, layer, count, add):
    x, weight, bias, grad, *expected = layer.solve()
    expected[1] += np.resize(bias, layer.inputs).reshape(-1, *[1] * len(layer.size))
    y, dx, dw, db = results = buffers(expected, add)
    with threads(count):
        assert run_passes(layer, x, weight, bias, grad, results, add) == [DONE] * 3
    plain = unblock(y, layer.outputs), unblock(dx, layer.inputs), dw, db
    for result, want in zip(plain, expected, strict=True):
        want += 2 * add
        assert np.abs(result - want).max(initial=0) <= TOLERANCE * np.abs(want).max(initial=0)


def run_both_gradients(layer, x, weight, grad, results, adds):
    requests = zip(results[1:3], adds, strict=True)
    operands = block(grad), block(x), weight, *requests, *layer.options
    return conv.both_gradients(*operands)


@settings(max_examples=50)
@given(layers().filter(lambda layer: layer.batch), st.sampled_from(THREAD_COUNTS), st.booleans())
@example(Layer(32, 16, 16, (32, 32)), 2, False)  # several shares for each thread
@example(Layer(9, 70, 20, (19, 23)), 3, True)
@example(halving(16, 24, 40, 21), 2, False)
@example(halving(16, 16, 16, 16, taps=4), 2, True)
def test_both_gradients_at_once(isa, layer, count, add):
    x, weight, _, grad, *expected = layer.solve()
    results = buffers(expected, add)
    with threads(count):
        assert run_both_gradients(layer, x, weight, grad, results, (add, add)) == DONE
    plain = unblock(results[1], layer.inputs), results[2]
    for result, want in zip(plain, expected[1:3], strict=True):
        want += 2 * add
        assert np.abs(result - want).max() <= TOLERANCE * np.abs(want).max()


SMALL = Layer(2, 19, 21, (9, 7))


def test_results_repeat_bit_for_bit(isa):
    layer = Layer(6, 32, 48, (30, 30))
    arrays = layer.solve()
    first, second = (buffers(arrays[4:], add=False) for _ in range(2))
    with threads(7):
        for results in (first, second):
            run_passes(layer, *arrays[:4], results, add=False)
    assert all(map(np.array_equal, first, second))


def patchy(array, rng):
    """With holes, faint stretches, and single values that are huge or not finite."""
    array = array.copy()
    for factor in (0, 0, 1e-6):
        starts = [rng.integers(0, side + 1) for side in array.shape[2:]]
        array[:, :, *(slice(start, start + rng.integers(1, 12)) for start in starts)] *= factor
    for value in (-1e9, 3e37, np.inf, np.nan) if array.size else ():
        array.flat[rng.integers(array.size)] = value
    return array


def assert_local(result, want, terms):
    """Each error is small beside the terms of that pixel alone, so it is none if they are zero."""
    finite = np.isfinite(want) & (terms < 1e38)
    assert not np.isfinite(result[~np.isfinite(terms)]).any()
    bound = 64 * TOLERANCE * np.where(finite, terms, 0).max(1, keepdims=True)
    assert (np.abs(np.where(finite, result, 0) - np.where(finite, want, 0)) <= bound).all()


@settings(max_examples=60)
@given(layers(), st.sampled_from(THREAD_COUNTS), st.booleans(), generators)
@example(Layer(10, 200, 170, (15, 13)), 2, True, np.random.default_rng(0))  # split by filters
@example(Layer(3, 100, 130, (20, 20)), 16, False, np.random.default_rng(0))
@example(Layer(1, 64, 64, (150, 150), padding=(40, 40)), 2, False, np.random.default_rng(0))
@example(halving(6, 20, 17, 31), 3, True, np.random.default_rng(0))
def test_an_output_depends_on_its_own_window_alone(isa, layer, count, add, rng):
    x, weight, bias, grad, *_ = layer.solve()
    x, grad, weight = patchy(x, rng), patchy(grad, rng), weight / 8
    want, terms = (
        convolution_passes((f(x), f(weight), bias * 0), layer.options, lambda _, f=f: f(grad))[4:6]
        for f in (np.positive, np.abs)
    )
    y, dx, shared = (block(np.zeros_like(a)) + (0 if add else np.nan) for a in (grad, x, x))
    with threads(count):
        assert winograd.forward(block(x), weight, None, (y, add), *layer.options) == DONE
        assert winograd.input_gradient(block(grad), weight, None, (dx, add), *layer.options) == DONE
        results = None, shared, dirty(*weight.shape)
        done = run_both_gradients(layer, x, weight, grad, results, (add, False))
    assert done == DONE + DECLINED * (1 if layer.batch else 2)
    assert_local(unblock(y, layer.outputs), want[0], terms[0])
    assert_local(unblock(dx, layer.inputs), want[1], terms[1])
    assert_local(unblock(shared, layer.inputs), want[1], terms[1])


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("layer", [SMALL, halving(2, 5, 3, 9), Layer(1, 150, 150, (4, 4))])
@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.s_[:, :, 2], 0),  # a causal filter
        (np.s_[1, :, 0, 0], 0),
        (np.s_[:2, 2:], 0),  # channels that are kept apart
        (np.s_[:], -1),
        (np.s_[1, 1, 1, 1], np.nan),
        (np.s_[-1, -1, -1, -1], 1e30),
    ],
)
def test_weights_made_by_hand_are_left_to_the_direct_kernel(isa, layer, where, value, add):
    x, weight, bias, grad, *expected = layer.solve()
    weight[where] = value
    results = buffers(expected, add)
    assert run_passes(layer, x, weight, bias, grad, results, add) == [DECLINED, DECLINED, DONE]
    direct = buffers(expected, add)
    run_passes(layer, x, weight, bias, grad, direct, add, conv)
    np.testing.assert_equal(results[:2], direct[:2])


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("value", [-1e9, 3e38, np.inf, np.nan])
@pytest.mark.parametrize(
    "layer", [SMALL, Layer(32, 16, 16, (16, 16)), halving(2, 5, 3, 19), halving(2, 70, 70, 12)]
)
def test_an_unused_outlier_does_not_spoil_the_weight_gradient(isa, layer, value, add):
    x, weight, bias, grad, *_ = layer.solve()
    stride = layer.options[0][0]
    x[..., 3 * stride, 2 * stride], grad[..., 2:5, 1:4] = value, 0
    want = convolution_passes((x, weight, bias), layer.options, lambda _: grad)[6]
    result = np.full_like(weight, 2)
    winograd.weight_gradient(block(grad), block(x), (result, add), None, *layer.options)
    assert_close(result - 2 * add, want, TOLERANCE)


@pytest.mark.parametrize("adds", list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(("spoiled", "declined"), [(0, 1), (1, 2), (2, 1)])
def test_both_gradients_leave_what_is_spoiled_to_the_direct_kernel(isa, spoiled, declined, adds):
    x, weight, _, grad, *expected = SMALL.solve()
    (x, weight, grad)[spoiled].flat[40] = np.inf
    results, direct = (buffers(expected, add=True) for _ in range(2))
    assert run_both_gradients(SMALL, x, weight, grad, results, adds) == DONE + DECLINED * declined
    conv.input_gradient(block(grad), weight, None, (direct[1], adds[0]), *SMALL.options)
    conv.weight_gradient(block(grad), block(x), (direct[2], adds[1]), None, *SMALL.options)
    for result, want in zip(results[1:3], direct[1:3], strict=True):
        assert_close(result, want, TOLERANCE)


def test_values_that_would_overflow_the_transforms(isa):
    x, weight, bias, grad, *_ = SMALL.solve()
    x[0, 0, ::2], weight = 3e38, weight * 1e-10
    want = convolution_passes((x, weight, bias), SMALL.options, lambda _: grad)[4]
    y = dirty_blocked(*want.shape)
    assert winograd.forward(block(x), weight, bias, (y, False), *SMALL.options) == DONE
    assert_close(unblock(y, SMALL.outputs), want)


def test_each_parameter_gradient_alone(isa):
    x, weight, bias, grad, _, _, want_dw, want_db = SMALL.solve()
    dw, db = dirty(*weight.shape), dirty(*bias.shape)
    assert (
        winograd.weight_gradient(block(grad), block(x), (dw, False), None, *SMALL.options) == DONE
    )
    winograd.bias_gradient(block(grad), block(x), weight, (db, False), *SMALL.options)
    for result, want in ((dw, want_dw), (db, want_db)):
        assert np.abs(result - want).max() <= TOLERANCE * np.abs(want).max()


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (Layer(64, 16, 16, (32, 32)), True),
        (Layer(32, 512, 512, (4, 4)), True),
        (Layer(1, 64, 64, (57, 55)), True),
        (Layer(16, 128, 32, (7, 7)), True),
        (Layer(32, 64, 64, (512,), (5,), (16,), (8,)), True),
        (Layer(8, 16, 32, (16, 16, 16), (3, 3, 3), (1, 1, 1), (1, 1, 1)), True),
        (halving(64, 32, 64, 32), True),
        (halving(32, 64, 128, 32, taps=4), True),
        (Layer(32, 64, 64, (32, 32), (2, 2), (0, 0), stride=(2, 2)), False),  # taps do not overlap
        (halving(1, 16, 32, 8), False),  # too few tiles to pay for the phases' filters
        (Layer(2, 512, 512, (400,), (3,), (1,), (1,), (2,)), False),  # too few tiles as well
        (Layer(4, 1024, 64, (400,), (3,), (1,), (1,), (2,)), False),  # rereading costs the gain
        (Layer(1, 512, 512, (2, 2)), False),  # transforming the filters costs more than it saves
        (Layer(64, 256, 256, (1, 1)), False),  # tiles are mostly padding
        (Layer(8, 64, 64, (8, 8), (3, 3), (8, 8), (8, 8)), False),
        (Layer(0, 64, 64, (8, 8)), False),
    ],
)
def test_where_it_pays(name, layer, expected):
    with threads(2):
        assert layer.pays(name) == expected


@pytest.mark.parametrize(
    ("kernel", "stride", "groups"),
    [((3, 3), (3, 1), 1), ((1, 1), (2, 2), 1), ((3, 3), (1, 1), 2), ((4, 4), (1, 1), 1)],
)
def test_unsupported_geometry_never_pays_and_is_refused(kernel, stride, groups):
    options = stride, (1, 1), (1, 1), groups
    assert not Layer(32, 64, 64, (32, 32), kernel, stride=stride).pays("forward", groups)
    x, y = dirty_blocked(1, 16, 8, 8), dirty_blocked(1, 16, 8, 8)
    with pytest.raises(ValueError, match="Winograd supports the filter"):
        winograd.forward(x, dirty(16, 16 // groups, *kernel), None, (y, False), *options)
