import functools

import ml_dtypes
import native_checks
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, pairs_of_bfloat16, threads
from native_checks import thread_counts
from native_steps import REALS, reals, run_step, tolerance

lengths = st.integers(0, 20) | st.integers(21, 210)
widths = st.sampled_from([1, 5, 16, 32, 40, 64, 83])
wanted = st.tuples(*[st.booleans()] * 3)


def interleaved(dtype, batch, heads, rows, width, rng=None):
    """Lies as (batch, rows, heads, width), with NaN between the rows."""
    view = dirty(batch, rows, heads, width + 2).astype(dtype)[..., 1:-1].swapaxes(1, 2)
    if rng:
        view[...] = rng.standard_normal(view.shape)
    return view


def random_mask(draw, stored_shape, shape):
    mask = draw(stored_shape)
    mask[draw(stored_shape) < -0.5] = -np.inf
    return np.broadcast_to(mask, shape)


MASKS = {
    "none": lambda draw, shape: None,
    "full": lambda draw, shape: random_mask(draw, shape, shape),
    "keys": lambda draw, shape: random_mask(draw, (shape[0], 1, 1, shape[3]), shape),
    "queries": lambda draw, shape: random_mask(draw, (shape[2], 1), shape),
    "transposed": lambda draw, shape: random_mask(draw, shape[::-1], shape[::-1]).T,
}


def reference(q, k, v, mask, kept, causal, scale, grad_output, saved):
    """Backward reads the `saved` output, whose rounding shifts the gradients of the scores."""
    q, k, v = (torch.tensor(x.astype(np.float64), requires_grad=True) for x in (q, k, v))
    bias = torch.zeros(*q.shape[:3], k.shape[2], dtype=torch.float64)
    if mask is not None:
        bias += torch.tensor(mask)
    if causal:
        bias += torch.full(bias.shape[2:], -torch.inf).triu(1)
    scores = scale * q @ k.mT + bias
    blind = scores.isneginf().all(-1, keepdim=True)
    weights = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
    output = (weights if kept is None else weights * torch.tensor(kept)) @ v
    logsumexp = scores.logsumexp(-1).masked_fill(blind[..., 0], 0)
    grad = torch.tensor(grad_output.astype(np.float64))
    shifts = ((output.detach() - torch.tensor(saved.astype(np.float64))) * grad).sum(-1)
    shifted = (
        (scores.masked_fill(blind, 0).logsumexp(-1) * shifts).sum() if saved.itemsize == 2 else 0
    )
    grads = torch.autograd.grad((output * grad).sum() + shifted, (q, k, v))
    return [x.detach().numpy() for x in (output, logsumexp, *grads)]


def check(
    shape,
    mask="none",
    causal=False,
    wanted=(True,) * 3,
    count=2,
    dtype=np.float32,
    drops=False,
):
    are_halves = dtype is ml_dtypes.bfloat16
    working = np.float32 if are_halves else dtype
    limit = 2**-6 if are_halves else tolerance(dtype, 2e-5)  # weights are rounded to 8 bits
    assert_close = functools.partial(native_checks.assert_close, tolerance=limit)
    batch, heads, queries, keys, key_width, value_width = shape
    rng = np.random.default_rng(0)
    q = interleaved(dtype, batch, heads, queries, key_width, rng)
    k = interleaved(dtype, batch, heads, keys, key_width, rng)
    v = interleaved(dtype, batch, heads, keys, value_width, rng)
    mask = MASKS[mask](lambda size: rng.standard_normal(size, working), shape[:4])
    kept = (1.25 * (rng.random(shape[:4]) < 0.8)).astype(working) if drops else None
    problem = (q, k, v, mask, kept, causal, key_width**-0.5)
    output, logsumexp = (
        interleaved(dtype, batch, heads, queries, value_width),
        dirty(batch, heads, 2, queries).astype(working),
    )
    grad_output = interleaved(dtype, *output.shape, rng)
    pairs = zip((q, k, v), wanted, strict=True)
    grads = [interleaved(dtype, *x.shape) if is_wanted else None for x, is_wanted in pairs]

    with threads(count):
        run_step("attend", *problem, output, logsumexp, None)
        run_step("attend", *problem, output, logsumexp, (grad_output, *grads))

    expected_output, expected_logsumexp, *expected_grads = reference(*problem, grad_output, output)
    assert_close(output.astype(working), expected_output)
    native_checks.assert_close(logsumexp.sum(2), expected_logsumexp, tolerance(working, 2e-5))
    for grad, expected in zip(grads, expected_grads, strict=True):
        if grad is not None:
            assert_close(grad.astype(working), expected)
            assert np.isnan(grad.base[..., [0, -1]]).all()


@settings(max_examples=120)
@given(
    st.tuples(st.integers(1, 2), st.integers(1, 3), lengths, lengths, widths, widths),
    st.sampled_from(list(MASKS)),
    st.booleans(),
    wanted,
    thread_counts,
    reals,
    st.booleans(),
)
def test_any_shape_and_mask(isa, shape, mask, causal, wanted, count, dtype, drops):
    check(shape, mask, causal, wanted, count, dtype, drops)


@settings(max_examples=40)
@given(
    st.tuples(st.just(2), st.just(1), lengths, lengths, widths, widths | st.just(150)),
    st.sampled_from(list(MASKS)),
    st.booleans(),
    st.booleans(),
    wanted,
    thread_counts,
)
@pytest.mark.parametrize("in_pairs", [False, True])
def test_bfloat16(isa, in_pairs, shape, mask, causal, drops, wanted, count):
    with pairs_of_bfloat16(in_pairs):
        check(shape, mask, causal, wanted, count, ml_dtypes.bfloat16, drops)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize("dtype", REALS)
def test_a_long_sequence(isa, causal, count, dtype):
    check((1, 2, 500, 500, 24, 24), causal=causal, count=count, dtype=dtype)


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("queries", [1, 2])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [*REALS, ml_dtypes.bfloat16])
def test_few_queries_and_many_keys(isa, mask, queries, causal, dtype):
    check((2, 3, queries, 301, 24, 40), mask, causal, dtype=dtype)


def test_an_empty_batch(isa):
    check((0, 2, 5, 5, 8, 8))


@pytest.mark.parametrize("dtype", REALS)
def test_large_scores_and_masked_rows_match_pytorch(isa, dtype):
    q, k, v = 30 * np.random.default_rng(0).integers(-2, 3, (3, 1, 1, 150, 8)).astype(dtype)
    mask = np.zeros((1, 1, 150, 150), dtype)
    mask[..., 0, :] = mask[..., 1, :-1] = -np.inf
    mask[..., 2, :] = np.finfo(dtype).min
    mask[..., 3, 5] = np.nan
    output, logsumexp = dirty(*q.shape).astype(dtype), dirty(1, 1, 2, 150).astype(dtype)
    run_step("attend", q, k, v, mask, None, False, 1.0, output, logsumexp, None)
    expected = torch.nn.functional.scaled_dot_product_attention(
        *map(torch.tensor, (q, k, v, mask)), scale=1.0
    )
    np.testing.assert_allclose(output, expected.numpy(), atol=1e-4)


@pytest.mark.parametrize(
    ("k", "message"),
    [
        (dirty(1, 2, 4, 8), "shapes fit"),
        (dirty(1, 2, 8, 3).mT, "the last stride is 1"),
    ],
)
def test_wrong_keys_are_refused(k, message):
    q, v, output = dirty(3, 1, 2, 3, 8)
    with pytest.raises(ValueError, match=message):
        run_step("attend", q, k, v, None, None, False, 1.0, output, dirty(1, 2, 2, 3), None)
