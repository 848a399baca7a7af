"""Operands are small integers, so a product is exact in any order of summation."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, pairs_of_bfloat16, threads
from native_checks import thread_counts
from native_steps import REALS, reals, run_step

# Each gives a view of NaNs, which spoil the result if anything outside the view is used.
LAYOUTS = {
    "contiguous": lambda new, m, n: new(m, n),
    "transposed": lambda new, m, n: new(n, m).mT,
    "sliced": lambda new, m, n: new(m + 1, n + 3)[..., 1:, 1:-2],
    "sliced_transposed": lambda new, m, n: new(n, m + 5)[..., :m].mT,
    "stepped": lambda new, m, n: new(m, 2 * n)[..., ::2],
}
layouts = st.sampled_from(list(LAYOUTS))
sizes = st.integers(0, 5) | st.integers(0, 20) | st.integers(21, 150)


def integers(dtype, *shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def operand(dtype, layout, batch, rows, columns, seed):
    view = LAYOUTS[layout](lambda *shape: np.full((*batch, *shape), np.nan, dtype), rows, columns)
    view[...] = integers(dtype, *view.shape, seed=seed)
    return view


def check(a, b, *, biased=False, add=False, count=2):
    shape = (*a.shape[:-1], b.shape[-1])
    dtype = np.result_type(a.dtype, np.float32)
    bias = integers(dtype, shape[-1], seed=3) if biased else None
    result = integers(dtype, *shape, seed=4) if add else np.full(shape, np.nan, dtype)
    expected = a.astype(float) @ b.astype(float) + (bias if biased else 0) + (result if add else 0)
    with threads(count):
        run_step("multiply", a, b, bias, result, add)
    assert np.array_equal(result, expected)


@settings(max_examples=300)
@given(
    reals,
    st.lists(st.integers(0, 3), max_size=3),
    st.tuples(sizes, sizes, sizes),
    st.tuples(layouts, layouts),
    st.booleans(),
    st.booleans(),
    thread_counts,
)
def test_any_shape_and_layout(isa, dtype, batch, shape, layout, biased, add, count):
    m, k, n = shape
    a, b = operand(dtype, layout[0], batch, m, k, 1), operand(dtype, layout[1], batch, k, n, 2)
    check(a, b, biased=biased, add=add, count=count)


@pytest.fixture(params=[False, True], ids=["widened", "in pairs"], scope="module")
def bfloat16(request):
    with pairs_of_bfloat16(request.param):
        yield ml_dtypes.bfloat16


@settings(max_examples=150)
@given(
    st.lists(st.integers(1, 3), max_size=2),
    st.tuples(sizes, sizes, sizes)
    | st.sampled_from([(200, 801, 130), (3, 2501, 70), (20, 9000, 33)]),
    st.tuples(*[st.sampled_from([name for name in LAYOUTS if name != "stepped"])] * 2),
    st.booleans(),
    st.booleans(),
    thread_counts,
)
def test_bfloat16_adds_up_in_float32(isa, bfloat16, batch, shape, layout, biased, add, count):
    m, k, n = (max(size, 1) for size in shape)
    a, b = (
        operand(bfloat16, layout[0], batch, m, k, 1),
        operand(bfloat16, layout[1], batch, k, n, 2),
    )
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
@pytest.mark.parametrize("dtype", REALS)
def test_products_of_many_blocks(isa, dtype, m, k, n):
    for a_layout in ("sliced", "transposed"):
        for b_layout in ("sliced", "transposed"):
            a, b = operand(dtype, a_layout, (), m, k, 1), operand(dtype, b_layout, (), k, n, 2)
            check(a, b, count=1)
            check(a, b, count=16)
            check(a, b, biased=True, add=True, count=3)


@pytest.mark.parametrize("dtype", [*REALS, ml_dtypes.bfloat16])
@pytest.mark.parametrize("a_layout", ["sliced", "sliced_transposed"])
def test_bands_of_rows_share_a_packed_b(isa, dtype, a_layout):
    a, b = operand(dtype, a_layout, (), 403, 401, 1), operand(dtype, "transposed", (), 401, 1101, 2)
    check(a, b, biased=True, add=True)


def test_a_b_too_large_to_pack_at_once(isa):
    a, b = integers(np.float32, 4000, 193).T, integers(np.float32, 4000, 1101, seed=1)
    check(a, b, biased=True, count=1)


@pytest.mark.parametrize("dtype", REALS)
def test_a_batch_of_deep_products(isa, dtype):
    check(
        integers(dtype, 3, 4, 30_000), integers(dtype, 3, 30_000, 18, seed=1), biased=True, count=16
    )


@given(reals, st.tuples(*[st.integers(1, 9)] * 3), layouts, thread_counts)
def test_a_long_batch_of_small_products(isa, dtype, shape, layout, count):
    m, k, n = shape
    a, b = operand(dtype, layout, (7, 301), m, k, 1), operand(dtype, layout, (7, 302), k, n, 2)
    check(a, b[:, 1:], biased=True, count=count)


@given(
    reals, st.tuples(sizes, sizes, sizes), layouts, st.lists(st.booleans(), min_size=8, max_size=8)
)
def test_broadcast_operands(isa, dtype, shape, layout, repeats):
    def broadcast(full, repeated, seed):
        *batch, rows, columns = np.where(repeated, 1, full)
        return np.broadcast_to(operand(dtype, layout, batch, rows, columns, seed), full)

    m, k, n = shape
    check(broadcast((2, 3, m, k), repeats[:4], 1), broadcast((2, 3, k, n), repeats[4:], 2))


@pytest.mark.parametrize("shape", [(9, 40, 70), (2, 100, 30), (30, 100, 2)])
def test_infinity_reaches_only_its_own_row(isa, shape):
    m, k, n = shape
    a, b, result = np.ones((m, k), np.float32), np.ones((n, k), np.float32).T, dirty(m, n)
    a[-1, -1] = np.inf
    run_step("multiply", a, b, None, result, False)
    assert np.all(result[:-1] == k)
    assert np.all(result[-1] == np.inf)


def test_results_repeat(isa):
    a, b = np.random.default_rng(0).standard_normal((2, 24, 20_000), np.float32)
    results = dirty(5, 24, 24)
    with threads(7):
        for result in results:
            run_step("multiply", a, b.T, None, result, False)
    assert np.all(results == results[0])


@pytest.mark.parametrize(
    ("a", "b", "bias", "message"),
    [
        (dirty(2, 3), dirty(4, 5), dirty(5), "b fits a"),
        (dirty(3), dirty(3), dirty(5), "are matrices"),
        (dirty(2, 2, 3), dirty(3, 3, 5), dirty(5), "b fits a"),
        (dirty(2, 3), dirty(3, 5), dirty(4), "the right shape"),
        (dirty(4, 3), dirty(3, 5), dirty(5), "the right shape"),
        (dirty(2, 3), dirty(3, 5), dirty(10)[::2], "are contiguous"),
        (dirty(2, 3), np.ones((3, 5)), dirty(5), "b fits a"),
    ],
)
def test_wrong_operands_are_refused(a, b, bias, message):
    with pytest.raises(ValueError, match=message):
        run_step("multiply", a, b, bias, dirty(2, 5), False)


def with_zero_rows(dtype, rows, columns, share, seed):
    matrix = integers(dtype, rows, columns, seed=seed)
    matrix[np.random.default_rng(seed).random(rows) < share] = -0.0
    matrix[::7, :-1] = 0  # these only begin with zeros
    return matrix


@pytest.mark.parametrize("dtype", [np.float32, np.float64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("share", [0.05, 0.6, 0.98, 1])
def test_rows_of_zeros_are_left_out_unseen(isa, dtype, share):
    sparse, other = with_zero_rows(dtype, 90, 301, share, 5), integers(dtype, 90, 283)
    for add in (False, True):
        check(sparse, integers(dtype, 301, 283), biased=True, add=add)
        check(sparse.T, other, biased=add, add=add)
        check(other.T, sparse, add=add, count=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
def test_a_row_of_zeros_times_infinity_is_nan(isa, dtype, special):
    zeros, rows, weight = (np.zeros(shape, dtype) for shape in [(90, 301), (90, 283), (301, 283)])
    rows[40, 282] = weight[40, 282] = special
    for a, b, turn in [(zeros, weight, False), (zeros.T, rows, False), (rows.T, zeros, True)]:
        result = np.ones((len(a), b.shape[1]), np.result_type(dtype, np.float32))
        run_step("multiply", a, b, None, result, False)
        result = result.T if turn else result
        assert np.isnan(result[:, 282]).all() and not result[:, :282].any()
