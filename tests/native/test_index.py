"""The index and sort drivers against NumPy, over strides, dtypes, threads and instruction sets."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import generators, thread_counts
from oracle import check

import minitorch as mt
from minitorch.kernels.strided import indexing as reference
from minitorch.nn import functional as F
from minitorch.ops.composites import indexing as composites
from minitorch.ops.generated import functions as table

dtypes = st.sampled_from(
    ["float32", "float64", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
)
shapes = st.sampled_from(
    [(1,), (7,), (70_000,), (5, 3), (0, 4), (1500, 70), (3, 9000), (6, 50, 130), (2, 3, 1, 5)]
)


def laid_out(rng, array):
    """The same values, with dimensions in any order and maybe with gaps."""
    array = np.asarray(array)
    order, step = rng.permutation(array.ndim), rng.choice([1, 1, 2])
    if rng.random() < 0.4 or not array.ndim:
        return array.copy()
    memory = np.zeros((*array.shape[:-1], array.shape[-1] * step), array.dtype)
    view = memory.transpose(order).copy().transpose(np.argsort(order))[..., ::step]
    view[...] = array
    return view


def drawn(rng, shape, dtype):
    if dtype == "bool":
        return laid_out(rng, rng.random(shape) < 0.5)
    return laid_out(
        rng,
        (4 * rng.standard_normal(shape)).astype("f8" if "float" in dtype else int).astype(dtype),
    )


def positions(rng, low, size, shape):
    """Some of its dimensions may be expanded."""
    distinct = [n if rng.random() < 0.7 else min(n, 1) for n in shape]
    index = rng.integers(low, size, distinct).astype(rng.choice(["int64", "int64", "int32"]))
    return mt.from_numpy(laid_out(rng, index)).expand(shape)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.numpy(), expected, strict=True)


@given(shapes, dtypes, generators, thread_counts, st.booleans())
def test_subscripts(isa, shape, dtype, rng, thread_count, accumulate):
    array = drawn(rng, shape, dtype)
    dims = [d for d, n in enumerate(shape) if n and rng.random() < 0.4] or [int(np.argmax(shape))]
    count = max(shape[d] for d in dims)
    picked = [(count,), (2, count), (0,)][rng.choice([0, 0, 0, 1, 1, 2])]
    indices = [
        positions(rng, -n, n, picked[rng.integers(2) * (len(picked) - 1) :]) if d in dims else None
        for d, n in enumerate(shape)
    ]
    arrays = [None if index is None else index.numpy() for index in indices]
    expected = reference.index(array, arrays, "index")
    values, written = drawn(rng, expected.shape[rng.integers(2) :], dtype), array.copy()
    with np.errstate(all="ignore"):  # as the planner runs it: float16 sums may overflow
        reference.index_put_(written, arrays, values, True, "index_put_")
    with threads(thread_count):
        assert_same(table._index(mt.from_numpy(array), indices), expected)
        if not accumulate:  # NumPy leaves open which of several writes stays
            written, places = array.copy(), np.arange(array.size).reshape(shape)
            places = reference.index(places, arrays, "index").ravel()
            written.ravel()[places] = np.broadcast_to(values, expected.shape).ravel()
        table._index_put_(mt.from_numpy(array), indices, mt.from_numpy(values), accumulate)
    np.testing.assert_array_equal(array, written)


COMBINES = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


@given(shapes, dtypes, generators, thread_counts, st.sampled_from(list(COMBINES)))
@np.errstate(all="ignore")
def test_gather_and_scatter(isa, shape, dtype, rng, thread_count, reduce):
    array, dim = drawn(rng, shape, dtype), int(rng.choice(np.flatnonzero(shape)))
    part = [n + 2 if d == dim else n - (n > 2) * rng.integers(2) for d, n in enumerate(shape)]
    index, src = positions(rng, 0, shape[dim], part), drawn(rng, part, dtype)
    if "float" in dtype and src.size:
        src.flat[rng.integers(src.size)] = np.nan
    grid = list(np.indices(part, sparse=True))
    grid[dim] = index.numpy()
    wide = "float32" if dtype == "float16" else dtype
    expected = array.astype(wide)
    COMBINES[reduce].at(expected, tuple(grid), src.astype(wide))
    x = mt.from_numpy(array)
    with threads(thread_count):
        assert_same(x.gather(dim, index), array[tuple(grid)])
        assert_same(
            x.scatter_reduce(dim, index, mt.from_numpy(src), reduce), expected.astype(dtype)
        )


def hard_to_sort(rng, shape, dtype):
    array, kind = drawn(rng, shape, dtype), rng.integers(4)
    if kind == 0 and "float" in dtype:
        specials = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40], shape)
        array[...] = np.where(rng.random(shape) < 0.2, specials, array)
    elif kind == 0 and dtype != "bool":
        array[...] = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    elif kind == 1:
        array[...] = np.sort(array)
    elif kind == 2 and array.itemsize == 8:  # clusters that only the last bits tell apart
        array[...] = rng.integers(-2, 3, shape) * 2**50 + rng.integers(0, 999, shape)
    return array


@given(shapes, dtypes, generators, thread_counts, st.booleans())
def test_argsort(isa, shape, dtype, rng, thread_count, descending):
    array, dim = hard_to_sort(rng, shape, dtype), int(rng.choice(np.flatnonzero(shape)))
    size, place = shape[dim], int(rng.integers(shape[dim]))
    order = reference.argsort(array, dim, descending, 0, size)
    for start, stop in [
        (0, size),
        (0, min(3, size)),
        (0, place // 9),
        (0, place),
        (place, place + 1),
    ]:
        with threads(thread_count):
            actual = table._argsort(mt.from_numpy(array), dim, descending, start, stop)
        assert_same(actual, order.take(np.arange(start, stop), dim))


@given(shapes, dtypes, generators, thread_counts, st.booleans())
def test_searchsorted(isa, shape, dtype, rng, thread_count, right):
    values = drawn(rng, shape, dtype)
    rows = (*shape[: -rng.choice([1, len(shape)])], rng.choice([0, 1, 6, 100]))
    boundaries = laid_out(rng, np.sort(drawn(rng, rows, dtype)))
    with threads(thread_count):
        actual = mt.searchsorted(mt.from_numpy(boundaries), mt.from_numpy(values), right=right)
    assert_same(actual, reference.searchsorted(boundaries, values, right))


@given(shapes, dtypes, generators, thread_counts)
def test_masks_and_unique(isa, shape, dtype, rng, thread_count):
    array = drawn(rng, shape, dtype)
    mask = laid_out(
        rng, rng.random(shape[: rng.integers(len(shape)) + 1]) < rng.choice([0.001, 0.5, 1])
    )
    x, expected = mt.from_numpy(array), array.copy()
    with threads(thread_count):
        assert_same(x.nonzero(), np.argwhere(array))
        assert_same(x[mt.from_numpy(mask)], array[mask])
        parts = x.unique(return_inverse=True, return_counts=True)
        for actual, part in zip(parts, np.unique(array, False, True, True), strict=True):
            assert_same(actual.flatten(), part.ravel())
        expected[mask] = values = drawn(rng, array[mask].shape, dtype)
        x[mt.from_numpy(mask)] = mt.from_numpy(values)
    assert_same(x, expected)


@given(
    st.sampled_from([0, 9, 4000]),
    st.sampled_from([0, 1, 37]),
    st.sampled_from(["float32", "float64", "float16"]),
    generators,
    thread_counts,
)
def test_bags(isa, members, width, dtype, rng, thread_count):
    weight = mt.from_numpy(drawn(rng, (50, width), dtype)).round()
    sources, sinks = (positions(rng, 0, size, (members,)).long() for size in (50, 30))
    scales = mt.from_numpy(drawn(rng, (members,), dtype)).round() if rng.random() < 0.5 else None
    with threads(thread_count):
        sums = table._bag_sums(weight, sources, sinks, scales, 30)
        weight[7] = np.nan
        winners = table._bag_winners(weight, sources, sinks, 30)
        assert_same(winners, composites.bag_winners(weight, sources, sinks, 30).numpy())
    weight[7] = 0
    others = ~mt.isin(mt.arange(30), sinks[sources == 7])
    assert_same(
        sums[others], composites.bag_sums(weight, sources, sinks, scales, 30)[others].numpy()
    )


@pytest.mark.parametrize("bad", [4, -5, 2**62, -(2**63)])
@pytest.mark.parametrize(
    ("op", "error", "misuse"),
    [
        ("index", IndexError, lambda x, i: x[i]),
        ("index", IndexError, lambda x, i: x[i * 0, i]),
        ("index", IndexError, lambda x, i: x[:, :0][i]),
        ("index_put_", IndexError, lambda x, i: x.__setitem__(i, 5)),
        ("index_put_", IndexError, lambda x, i: x.__setitem__((i * 0, i), 5)),
        ("index_select", IndexError, lambda x, i: x.index_select(1, i)),
        ("index_add", IndexError, lambda x, i: x.index_add_(0, i, x[:2] + 1)),
        ("index_copy", IndexError, lambda x, i: x.index_copy_(0, i, x[:2] + 1)),
        ("index_fill", IndexError, lambda x, i: x.index_fill_(0, i, 5)),
        ("take", IndexError, lambda x, i: x[0].take(i)),
        ("gather", RuntimeError, lambda x, i: x.gather(1, i[None])),
        ("scatter", RuntimeError, lambda x, i: x.scatter_(1, i[None], 5)),
        (
            "scatter_add",
            RuntimeError,
            lambda x, i: x.scatter_add_(0, i[:, None].expand(2, 4), x + 1),
        ),
        ("scatter_reduce", RuntimeError, lambda x, i: x.scatter_reduce_(1, i[None], x + 1, "amax")),
        ("embedding", IndexError, lambda x, i: F.embedding(i, x)),
        ("embedding_bag", IndexError, lambda x, i: F.embedding_bag(i[None], x)),
        ("nll_loss", IndexError, lambda x, i: F.nll_loss(x[:2], i)),
        ("one_hot", RuntimeError, lambda x, i: F.one_hot(i, 4)),
    ],
)
def test_a_replayed_op_refuses_a_bad_index_before_any_write(op, error, misuse, bad):
    for _ in range(3):
        misuse(mt.zeros(4, 4), mt.tensor([0, 1]))
    x = mt.zeros(4, 4)
    with pytest.raises(error, match=f"^{op}: .* {bad} "):
        misuse(x, mt.tensor([0, bad]))
    assert not x.any()


@pytest.mark.parametrize("include_self", [True, False])
def test_scatter_of_products_with_zeros(include_self):
    index = np.array([0, 0, 1, 1, 1, 2, 2, 3])

    def product(t, x, y):
        x, y = x * t.tensor([1, 1, 1, 0, 0]), y * t.tensor([1, 1, 0, 1, 1, 0, 0, 1])
        return x.scatter_reduce(0, t.from_numpy(index), y, "prod", include_self=include_self)

    check(product, (5,), (8,))
    x = mt.tensor([2.0, 3, 4, 0, 0]).double().requires_grad_()
    y = mt.tensor([5.0, 6, 0, 7, 8, 0, 0, 9]).double().requires_grad_()
    options = {"reduce": "prod", "include_self": include_self}
    assert mt.autograd.gradgradcheck(
        lambda x, y: x.scatter_reduce(0, mt.from_numpy(index), y, **options), (x, y)
    )


def test_a_byte_index_is_a_mask_for_index_put():
    mask = [1, 0, 1]
    x = mt.zeros(3).index_put((mt.tensor(mask, dtype=mt.uint8),), mt.tensor(2.0))
    assert x.tolist() == (2 * torch.tensor(mask)).tolist()
