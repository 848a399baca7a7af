import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import block, dirty, dirty_blocked, threads, unblock
from native_checks import Requested, assert_close, generators, leaf, normal, requests, thread_counts
from native_steps import run_step


@st.composite
def geometries(draw, most_dilation):
    """An input's shape, then the kernel, stride, padding and dilation."""
    rank = draw(st.integers(1, 3))
    axes = []
    for _ in range(rank):
        kernel, dilation = draw(st.integers(1, 4)), draw(st.integers(1, most_dilation))
        size = (kernel - 1) * dilation + draw(st.integers(1, (900, 30, 8)[rank - 1]))
        padding = draw(st.integers(0, kernel // 2))
        axes.append((size, kernel, draw(st.integers(1, 4)), padding, dilation))
    sizes, *window = zip(*axes, strict=True)
    return (draw(st.integers(0, 3)), draw(st.integers(1, 35)), *sizes), *window


def check_backward(backward, reference, expected, rng, kind):
    grad = normal(rng, *expected.shape)
    expected.backward(torch.tensor(grad))
    grad_input = Requested(kind, reference.shape, blocked=True)
    if grad_input.request:
        backward(block(grad), grad_input.request)
    grad_input.check(reference.grad)


def check_max(x, window, ceil_mode, rng, kind):
    reference, channels = leaf(x), x.shape[1]
    pool = getattr(F, f"max_pool{x.ndim - 2}d")
    expected = pool(reference, *window, ceil_mode)
    y = dirty_blocked(*expected.shape)
    indices = np.full(y.shape, 255, np.uint8 if math.prod(window[0]) <= 256 else np.int32)
    options = indices, channels, (x.shape[2:], expected.shape[2:], *window)
    run_step("max_pool_blocks", block(x), (y, False), False, *options)
    assert_close(unblock(y, channels), expected, 0)

    def backward(grad, request):
        run_step("max_pool_blocks", grad, request, True, *options)

    check_backward(backward, reference, expected, rng, kind)


@given(geometries(3), st.booleans(), generators, requests, thread_counts)
def test_max_with_ties_nan_and_infinities(isa, geometry, ceil_mode, rng, kind, count):
    shape, *window = geometry
    values = np.float32([-np.inf, -np.inf, -2, -1, -1, 0, 1, 2, np.inf, np.nan])
    with threads(count):
        check_max(rng.choice(values, shape), window, ceil_mode, rng, kind)


@pytest.mark.parametrize("kernel", [(16, 16), (16, 17)])
def test_max_on_both_sides_of_256_taps(isa, kernel):
    rng = np.random.default_rng(0)
    check_max(normal(rng, 2, 20, 40, 40), (kernel, (3, 5), (2, 1), (1, 1)), False, rng, "write")


def test_a_window_wholly_in_the_padding(isa):
    window = (2,), (1,), (2,), (1,), (1,), (3,)
    y, grad_input = dirty_blocked(1, 3, 1), dirty_blocked(1, 3, 2)
    indices = np.empty(y.shape, np.uint8)
    run_step(
        "max_pool_blocks",
        block(np.ones((1, 3, 2), np.float32)),
        (y, False),
        False,
        indices,
        3,
        window,
    )
    run_step("max_pool_blocks", np.ones_like(y), (grad_input, False), True, indices, 3, window)
    assert (unblock(y, 3) == -np.inf).all()
    assert not grad_input.any()


@given(
    geometries(1),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 0, 5, -2]),
    generators,
    requests,
    thread_counts,
)
def test_average(isa, geometry, ceil_mode, count_padding, divisor, rng, kind, count):
    shape, *window, dilation = geometry
    x = normal(rng, *shape)
    reference, rank = leaf(x), x.ndim - 2
    divisor = divisor if rank > 1 else 0  # avg_pool1d takes none
    pool = getattr(F, f"avg_pool{rank}d")
    expected = pool(reference, *window, ceil_mode, count_padding, *([divisor] if divisor else []))
    y = dirty_blocked(*expected.shape)
    options = (shape[2:], expected.shape[2:], *window, dilation), count_padding, divisor

    def backward(grad, request):
        run_step("average_blocks", grad, request, True, *options)

    with threads(count):
        run_step("average_blocks", block(x), (y, False), False, *options)
        check_backward(backward, reference, expected, rng, kind)
    assert_close(unblock(y, shape[1]), expected)


def adapt(source, request, is_backward=True):
    run_step("average_blocks", source, request, is_backward, None, False, 0)


@given(geometries(1), st.sampled_from([1, 3, 12]), generators, requests, thread_counts)
def test_adaptive_average(isa, geometry, largest, rng, kind, count):
    x = normal(rng, *geometry[0])
    reference, rank = leaf(x), x.ndim - 2
    sizes = rng.integers(1, largest + 1, rank).tolist()
    expected = getattr(F, f"adaptive_avg_pool{rank}d")(reference, sizes)
    y = dirty_blocked(*expected.shape)
    with threads(count):
        adapt(block(x), (y, False), False)
        check_backward(adapt, reference, expected, rng, kind)
    assert_close(unblock(y, x.shape[1]), expected)


def test_the_global_average_of_a_large_plane_keeps_its_digits(isa):
    x, y = np.random.default_rng(0).random((2, 3, 300, 300), np.float32), dirty_blocked(2, 3, 1, 1)
    adapt(block(x), (y, False), False)
    assert_close(unblock(y, 3), x.mean((2, 3), np.float64, keepdims=True), 2e-7)


def test_mismatched_arrays_are_refused():
    x, window = dirty(1, 2, 4, 16), ((4,), (2,), (2,), (2,), (0,), (1,))
    for blocks, message in (1, "shapes fit"), (2, "has its dtype"):
        y, taps = dirty(2, 1, blocks, 2, 16)
        with pytest.raises(ValueError, match=message):
            run_step("max_pool_blocks", x, (y, False), False, taps, 20, window)
    with pytest.raises(ValueError, match="one value for each axis"):
        adapt(x, (dirty(1, 2, 1, 1, 16), False), False)
