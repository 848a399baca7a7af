"""Operands are small integers, so a product is exact in any order of summation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import thread_counts

from minitorch._native import matmul

# Each gives a view of NaNs, which spoil the result if anything outside the view is used.
LAYOUTS = {
    "contiguous": lambda batch, m, n: dirty(*batch, m, n),
    "transposed": lambda batch, m, n: dirty(*batch, n, m).mT,
    "sliced": lambda batch, m, n: dirty(*batch, m + 1, n + 3)[..., 1:, 1:-2],
    "sliced_transposed": lambda batch, m, n: dirty(*batch, n, m + 5)[..., :m].mT,
    "stepped": lambda batch, m, n: dirty(*batch, m, 2 * n)[..., ::2],
    "reversed": lambda batch, m, n: dirty(*batch, m, n)[..., ::-1, :],
}
layouts = st.sampled_from(list(LAYOUTS))
sizes = st.integers(0, 20) | st.integers(21, 150)


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def operand(layout, batch, rows, columns, seed):
    view = LAYOUTS[layout](batch, rows, columns)
    view[...] = integers(*view.shape, seed=seed)
    return view


def check(a, b, *, biased=False, add=False, count=2):
    shape = (*a.shape[:-1], b.shape[-1])
    bias = integers(shape[-1], seed=3) if biased else None
    result = integers(*shape, seed=4) if add else dirty(*shape)
    expected = a.astype(float) @ b.astype(float) + (bias if biased else 0) + (result if add else 0)
    with threads(count):
        matmul.multiply(a, b, bias, (result, add))
    assert np.array_equal(result, expected)


@settings(max_examples=300)
@given(
    st.lists(st.integers(0, 3), max_size=3),
    st.tuples(sizes, sizes, sizes),
    st.tuples(layouts, layouts),
    st.booleans(),
    st.booleans(),
    thread_counts,
)
def test_any_shape_and_layout(isa, batch, shape, layout, biased, add, count):
    m, k, n = shape
    a, b = operand(layout[0], batch, m, k, 1), operand(layout[1], batch, k, n, 2)
    check(a, b, biased=biased, add=add, count=count)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (130, 801, 530),
        (50, 3, 2100),
        (1, 2500, 301),
        (7, 700, 301),
        (301, 2500, 1),
        (301, 2500, 2),
        (301, 700, 10),
        (1, 50_001, 1),
        (3, 20_001, 5),
        (20, 9000, 33),
    ],
)
def test_products_of_many_blocks(isa, m, k, n):
    for a_layout in ("sliced", "transposed"):
        for b_layout in ("sliced", "transposed"):
            a, b = operand(a_layout, (), m, k, 1), operand(b_layout, (), k, n, 2)
            check(a, b, count=1)
            check(a, b, count=16)
            check(a, b, biased=True, add=True, count=3)


def test_a_batch_of_deep_products(isa):
    check(integers(3, 4, 30_000), integers(3, 30_000, 18, seed=1), biased=True, count=16)


@given(st.tuples(sizes, sizes, sizes), layouts, st.lists(st.booleans(), min_size=8, max_size=8))
def test_broadcast_operands(isa, shape, layout, repeats):
    def broadcast(full, repeated, seed):
        *batch, rows, columns = np.where(repeated, 1, full)
        return np.broadcast_to(operand(layout, batch, rows, columns, seed), full)

    m, k, n = shape
    check(broadcast((2, 3, m, k), repeats[:4], 1), broadcast((2, 3, k, n), repeats[4:], 2))


@pytest.mark.parametrize("shape", [(9, 40, 70), (2, 100, 30), (30, 100, 2)])
def test_infinity_reaches_only_its_own_row(isa, shape):
    m, k, n = shape
    a, b, result = np.ones((m, k), np.float32), np.ones((n, k), np.float32).T, dirty(m, n)
    a[-1, -1] = np.inf
    matmul.multiply(a, b, None, (result, False))
    assert np.all(result[:-1] == k)
    assert np.all(result[-1] == np.inf)


def test_results_repeat(isa):
    a, b = np.random.default_rng(0).standard_normal((2, 24, 20_000), np.float32)
    results = dirty(5, 24, 24)
    with threads(7):
        for result in results:
            matmul.multiply(a, b.T, None, (result, False))
    assert np.all(results == results[0])


@given(sizes | st.just(5000), sizes, layouts, st.booleans(), thread_counts)
def test_column_sums(isa, rows, columns, layout, add, count):
    matrix = operand(layout, (), rows, columns, 1)
    sums = integers(columns) if add else dirty(columns)
    expected = matrix.sum(0) + (sums if add else 0)
    with threads(count):
        matmul.column_sums(matrix, (sums, add))
    assert np.array_equal(sums, expected)


@pytest.mark.parametrize(
    ("a", "b", "bias", "message"),
    [
        ((2, 3), (4, 5), (5,), "as many rows as a has columns"),
        ((3,), (3,), (5,), "must be matrices"),
        ((2, 2, 3), (3, 3, 5), (5,), "same batch shape"),
        ((2, 3), (3, 5), (4,), r"bias must have shape \(5,\)"),
        ((4, 3), (3, 5), (5,), r"result must have shape \(4, 5\)"),
    ],
)
def test_wrong_shapes_are_refused(a, b, bias, message):
    with pytest.raises(ValueError, match=message):
        matmul.multiply(dirty(*a), dirty(*b), dirty(*bias), (dirty(2, 5), False))
