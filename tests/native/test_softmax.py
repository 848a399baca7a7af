import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import Requested, assert_close, generators, leaf, normal, requests, thread_counts

from minitorch._native import softmax

shapes = st.tuples(st.integers(0, 300), st.integers(1, 70)) | st.just((3, 50_001))
offsets = st.sampled_from([0, -3000, 20_000])


@pytest.mark.parametrize("logarithm", [False, True])
@given(shapes, offsets, requests, generators, thread_counts)
def test_softmax(isa, logarithm, shape, offset, kind, rng, count):
    x, grad, y = 4 * normal(rng, *shape) + offset, normal(rng, *shape), dirty(*shape)
    grad_input, reference = Requested(kind, shape), leaf(x)
    with threads(count):
        softmax.forward(x, y, logarithm)
        softmax.backward(grad, y, grad_input.request, logarithm)
    expected = (F.log_softmax if logarithm else F.softmax)(reference, 1)
    expected.backward(torch.tensor(grad))
    np.testing.assert_allclose(y, expected.detach(), rtol=1e-5, atol=1e-6 if logarithm else 0)
    grad_input.check(reference.grad)


@pytest.mark.parametrize("logarithm", [False, True])
def test_rows_that_are_not_finite(isa, logarithm):
    inf = np.inf
    x = np.float32([[0, -inf, 1], [-inf] * 3, [inf, 0, 1], [0, np.nan, 1], [-3e38] * 3])
    y = dirty(*x.shape)
    softmax.forward(x, y, logarithm)
    assert_close(y, (F.log_softmax if logarithm else F.softmax)(torch.tensor(x), 1))


@given(
    shapes,
    offsets,
    st.booleans(),
    st.sampled_from([-100, 0]),
    st.sampled_from([0, 0.2, 1]),
    requests,
    generators,
    thread_counts,
)
def test_cross_entropy(isa, shape, offset, weighted, ignored, smoothing, kind, rng, count):
    rows, columns = shape
    logits, grad = 4 * normal(rng, *shape) + offset, normal(rng, rows)
    targets = np.where(rng.random(rows) < 0.2, ignored, rng.integers(0, columns, rows))
    weight = rng.random(columns, np.float32) if weighted else None
    losses, logsumexp, grad_logits = dirty(rows), dirty(rows, 2), Requested(kind, shape)
    problem = logits, targets, weight, ignored, smoothing
    with threads(count):
        total = softmax.cross_entropy_forward(*problem, False, losses, logsumexp)
        softmax.cross_entropy_backward(*problem, 2 * grad, 2, logsumexp, grad_logits.request)
    reference = leaf(logits)
    expected = F.cross_entropy(
        reference,
        torch.tensor(targets),
        torch.tensor(weight).double() if weighted else None,
        ignore_index=ignored,
        reduction="none",
        label_smoothing=smoothing,
    )
    expected.backward(torch.tensor(grad))
    assert_close(losses, expected)
    assert total == (pytest.approx(losses.sum(dtype=np.float64)), 1)
    grad_logits.check(reference.grad)


@pytest.mark.parametrize("target", [-1, 3])
def test_a_bad_target_is_refused_before_any_write(target):
    logits, losses = np.zeros((2, 3), np.float32), dirty(2)
    with pytest.raises(IndexError, match=f"Target {target} is out of bounds for 3 classes"):
        softmax.cross_entropy_forward(
            logits, np.array([0, target]), None, -100, 0, True, losses, dirty(2, 2)
        )
    assert np.isnan(losses).all()
