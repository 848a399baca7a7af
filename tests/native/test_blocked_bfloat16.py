"""The kernels that read blocked bfloat16 as it lies."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import pairs_of_bfloat16

import minitorch as mt
from minitorch import _native
from minitorch.kernels import copying

F = mt.nn.functional


def results(t, shapes, function, **options):
    """The output and the three gradients. Small integers make every sum exact."""
    rng, working = np.random.default_rng(0), mt.bfloat16 if t is mt else t.float64
    leaves = [t.tensor(rng.integers(-3, 4, s), dtype=working, requires_grad=True) for s in shapes]
    output = getattr(t.nn.functional, function)(*leaves, **options)
    grad = t.tensor(rng.integers(-3, 4, output.shape), dtype=working)
    found = [output, *t.autograd.grad(output, leaves, grad)]
    assert all(x.dtype is working for x in found)
    return [x.bfloat16().tolist() for x in found]


@settings(max_examples=40)
@given(
    st.integers(1, 3),
    st.tuples(st.integers(5, 40), st.integers(5, 70)),
    st.sampled_from([1, 1, 2, 3]),
    st.sampled_from([(1, 1), (1, 2), (4, 4), (7, 2)]),
    st.booleans(),
)
def test_bfloat16_in_pairs(isa, batch, widths, groups, kernel_and_stride, is_transposed):
    (inputs, outputs), (kernel, stride) = widths, kernel_and_stride
    channels = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    shapes = (batch, groups * inputs, 7, 9), (*channels, kernel, kernel), (groups * outputs,)
    function = "conv_transpose2d" if is_transposed else "conv2d"
    options = {"stride": stride, "padding": kernel // 2, "groups": groups}
    with pairs_of_bfloat16(), mt.backends.winograd.flags(enabled=False):
        ours = results(mt, shapes, function, **options)
    assert ours == results(torch, shapes, function, **options)


def test_pairs_take_no_float32_copy(isa, monkeypatch):
    seen = []
    monkeypatch.setattr(_native.conv, "forward", lambda x, *others: seen.append(x.itemsize))
    with pairs_of_bfloat16():
        mt.conv2d(mt.ones(2, 16, 4, 4).bfloat16(), mt.ones(16, 16, 1, 1).bfloat16())
        assert seen == [2 if _native.multiplies_pairs() else 4]


NORMS = {
    "batch": lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    "running": lambda x, w, b: F.batch_norm(x, b.detach(), w.detach().abs(), w, b),
    "group": lambda x, w, b: F.group_norm(x, 2, w, b),
}


@pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)
@pytest.mark.parametrize("shape", [(3, 22, 5, 7), (2, 32, 4000), (8, 6, 2, 3, 4)])
def test_a_norm_gives_its_float32_result_rounded_once(isa, norm, shape, monkeypatch):
    mt.manual_seed(0)
    values, grad = (mt.randn(shape).bfloat16() for _ in range(2))
    parameters = [mt.randn(shape[1], requires_grad=True) for _ in range(2)]

    def run(dtype):
        x = values.to(dtype).to_opaque().requires_grad_()
        y = norm(x, *parameters)
        to_x, *others = mt.autograd.grad(y, (x, *parameters), grad.to(dtype).to_opaque())
        assert y.dtype is to_x.dtype is dtype
        return [each.tolist() for each in (y.bfloat16(), to_x.bfloat16(), *others)]

    expected, widened = run(mt.float32), []
    copy = copying._copy_lanes
    monkeypatch.setattr(copying, "_copy_lanes", lambda *two: widened.append(copy(*two)))
    assert run(mt.bfloat16) == expected
    assert not widened
