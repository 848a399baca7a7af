import functools

import native_checks
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import thread_counts

from minitorch._native import attention

lengths = st.integers(0, 20) | st.integers(21, 210)
widths = st.sampled_from([1, 5, 16, 32, 40, 64, 83])
requests = st.tuples(*[st.sampled_from(["skip", "write", "add"])] * 3)


def interleaved(batch, heads, rows, width, rng=None):
    """Lies as (batch, rows, heads, width), with NaN between the rows."""
    view = dirty(batch, rows, heads, width + 2)[..., 1:-1].swapaxes(1, 2)
    if rng:
        view[...] = rng.standard_normal(view.shape)
    return view


def random_mask(rng, stored_shape, shape):
    mask = rng.standard_normal(stored_shape, np.float32)
    mask[rng.random(stored_shape) < 0.3] = -np.inf
    return np.broadcast_to(mask, shape)


MASKS = {
    "none": lambda rng, shape: None,
    "full": lambda rng, shape: random_mask(rng, shape, shape),
    "keys": lambda rng, shape: random_mask(rng, (shape[0], 1, 1, shape[3]), shape),
    "queries": lambda rng, shape: random_mask(rng, (shape[2], 1), shape),
    "transposed": lambda rng, shape: random_mask(rng, shape[::-1], shape[::-1]).T,
}


def reference(q, k, v, mask, causal, scale, grad_output):
    q, k, v = (torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (q, k, v))
    bias = torch.zeros(*q.shape[:3], k.shape[2], dtype=torch.float64)
    if mask is not None:
        bias += torch.tensor(mask)
    if causal:
        bias += torch.full(bias.shape[2:], -torch.inf).triu(1)
    scores = scale * q @ k.mT + bias
    blind = scores.isneginf().all(-1, keepdim=True)
    output = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0) @ v
    logsumexp = scores.logsumexp(-1).masked_fill(blind[..., 0], 0)
    grads = torch.autograd.grad(output, (q, k, v), torch.tensor(grad_output))
    return [x.detach().numpy() for x in (output, logsumexp, *grads)]


assert_close = functools.partial(native_checks.assert_close, tolerance=2e-5)


def check(shape, mask="none", causal=False, requests=("write",) * 3, count=2):
    batch, heads, queries, keys, key_width, value_width = shape
    rng = np.random.default_rng(0)
    q = interleaved(batch, heads, queries, key_width, rng)
    k = interleaved(batch, heads, keys, key_width, rng)
    v = interleaved(batch, heads, keys, value_width, rng)
    problem = (q, k, v, MASKS[mask](rng, shape[:4]), causal, key_width**-0.5)
    output, logsumexp = (
        interleaved(batch, heads, queries, value_width),
        dirty(batch, heads, 2, queries),
    )
    grad_output = interleaved(*output.shape, rng)
    grads = [
        None
        if request == "skip"
        else (interleaved(*x.shape, rng if request == "add" else None), request == "add")
        for x, request in zip((q, k, v), requests, strict=True)
    ]
    before = [grad[0].copy() if grad and grad[1] else 0 for grad in grads]

    with threads(count):
        attention.forward(*problem, output, logsumexp)
        attention.backward(*problem, output, logsumexp, grad_output, *grads)

    expected_output, expected_logsumexp, *expected_grads = reference(*problem, grad_output)
    assert_close(output, expected_output)
    assert_close(logsumexp.sum(2), expected_logsumexp)
    for grad, start, expected in zip(grads, before, expected_grads, strict=True):
        if grad:
            assert_close(grad[0], start + expected)
            assert np.isnan(grad[0].base[..., [0, -1]]).all()


@settings(max_examples=120)
@given(
    st.tuples(st.integers(1, 2), st.integers(1, 3), lengths, lengths, widths, widths),
    st.sampled_from(list(MASKS)),
    st.booleans(),
    requests,
    thread_counts,
)
def test_any_shape_and_mask(isa, shape, mask, causal, requests, count):
    check(shape, mask, causal, requests, count)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("count", [1, 7])
def test_a_long_sequence(isa, causal, count):
    check((1, 2, 500, 500, 24, 24), causal=causal, count=count)


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("queries", [1, 2])
@pytest.mark.parametrize("causal", [False, True])
def test_few_queries_and_many_keys(isa, mask, queries, causal):
    check((2, 3, queries, 301, 24, 40), mask, causal)


def test_an_empty_batch(isa):
    check((0, 2, 5, 5, 8, 8))


def test_large_scores_and_masked_rows_match_pytorch(isa):
    q, k, v = 30 * np.random.default_rng(0).integers(-2, 3, (3, 1, 1, 150, 8)).astype(np.float32)
    mask = np.zeros((1, 1, 150, 150), np.float32)
    mask[..., 0, :] = mask[..., 1, :-1] = -np.inf
    mask[..., 2, :] = np.finfo(np.float32).min
    mask[..., 3, 5] = np.nan
    output = dirty(*q.shape)
    attention.forward(q, k, v, mask, False, 1.0, output, dirty(1, 1, 2, 150))
    expected = torch.nn.functional.scaled_dot_product_attention(
        *map(torch.tensor, (q, k, v, mask)), scale=1.0
    )
    np.testing.assert_allclose(output, expected.numpy(), atol=1e-4)


@pytest.mark.parametrize(
    ("k", "message"),
    [
        (dirty(1, 2, 4, 8), r"k must have shape \(1, 2, 3, 8\)"),
        (dirty(1, 2, 8, 3).mT, "k must have a unit last stride"),
    ],
)
def test_wrong_keys_are_refused(k, message):
    q, v, output = dirty(3, 1, 2, 3, 8)
    with pytest.raises(ValueError, match=message):
        attention.forward(q, k, v, None, False, 1.0, output, dirty(1, 2, 3))
