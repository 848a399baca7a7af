"""The copy driver and the ops on it, against NumPy, over strides, dtypes and threads."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import generators, thread_counts
from oracle import check, through_convolution

import minitorch as mt
from minitorch import _native
from minitorch.kernels import copying
from minitorch.kernels.drafts import Place
from minitorch.nn import functional as F

NAMES = "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool"
DTYPES = [getattr(mt, name).numpy for name in NAMES.split()]
each_size = st.sampled_from([np.dtype(name) for name in ("bool", "int16", "float32", "float64")])
NUMPY_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def random_shape(rng, rank):
    shape = rng.choice([1, 2, 3, 5, 8, 17, 40, 70, 300, 2100], rank)
    while shape.prod() > 40_000:
        shape[rng.integers(rank)] = rng.integers(1, 5)
    return tuple(shape.tolist())


def scattered(rng, shape, dtype, may_repeat=True):
    """An array in any order of dimensions, with gaps or repeats, and a tensor on its memory."""
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 2] + [0] * may_repeat, len(shape))
    sizes = [
        shape[dim] * step + rng.integers(2) or 1 for dim, step in zip(order, steps, strict=True)
    ]
    memory = rng.integers(0, 2 if dtype == np.bool_ else 100, sizes).astype(dtype)
    strides = np.empty(len(shape), int)
    strides[order] = np.multiply(memory.strides, steps)
    array = np.ndarray(shape, dtype, memory, 0, tuple(strides))
    return array, mt.from_numpy(memory).as_strided(shape, (strides // dtype.itemsize).tolist())


def assert_holds(tensor, expected):
    np.testing.assert_array_equal(tensor._plain_array(), expected, strict=True)


@given(generators, st.sampled_from(DTYPES), st.none() | st.sampled_from(DTYPES), thread_counts)
def test_copies_and_fills_write_the_target_alone(isa, rng, dtype, other, count):
    shape = random_shape(rng, rng.integers(6))
    (source, x), (target, y) = (
        scattered(rng, shape, other or dtype),
        scattered(rng, shape, dtype, False),
    )
    expected = target.base.copy()
    window = np.ndarray(shape, dtype, expected, 0, target.strides)
    with threads(count):
        y.copy_(x)
        window[...] = source.astype(np.float32)
        np.testing.assert_array_equal(target.base, expected)
        y.fill_(1)
        window[...] = 1
        np.testing.assert_array_equal(target.base, expected)


@pytest.mark.parametrize(
    "edges", [[], [2.0**31, -(2.0**40), 2.0**62], [np.nan, np.inf, -0.0, 1e-7]]
)
def test_casts_between_all_dtypes(isa, edges):
    numbers = np.append(np.random.default_rng(0).normal(0, 300, 200), edges).astype(np.float32)
    for first, second in itertools.product(DTYPES, DTYPES):
        source = copying.cast(numbers, first)
        ours = mt.from_numpy(source).to(getattr(mt, second.name))._plain_array().astype(float)
        expected = copying.cast(source, second).astype(float)
        limit = 2.0**63 if second == np.int64 else 2.0**31  # beyond which C leaves the result open
        is_defined = abs(source.astype(float)) < limit if second.kind in "iu" else ...
        np.testing.assert_array_equal(ours[is_defined], expected[is_defined], f"{first} {second}")


@given(generators, each_size, thread_counts)
def test_cat_and_stack(isa, rng, dtype, count):
    shape = random_shape(rng, rng.integers(1, 5))
    dim = int(rng.integers(len(shape)))
    sizes = [shape[dim], *rng.integers(0, 4, 3).tolist()]
    uneven = [scattered(rng, (*shape[:dim], n, *shape[dim + 1 :]), dtype) for n in sizes]
    even = [scattered(rng, shape, dtype) for _ in range(3)]
    with threads(count):
        assert_holds(
            mt.cat([x for _, x in uneven], dim), np.concatenate([a for a, _ in uneven], dim)
        )
        for new in (dim, -1):
            assert_holds(mt.stack([x for _, x in even], new), np.stack([a for a, _ in even], new))


def test_stack_of_thousands_is_one_call():
    x = mt.arange(15_000.0).view(-1, 3).clone().requires_grad_()
    rows = x.unbind()
    with mt.profiler.trace() as events:
        y = mt.stack(rows, 1)
    assert [event.op for event in events] == ["stack"]
    y.backward(y.detach())
    assert mt.equal(y, x.T) and mt.equal(x.grad, x)


@given(generators, each_size, thread_counts)
def test_flip_roll_repeat_and_triangles(isa, rng, dtype, count):
    array, x = scattered(rng, random_shape(rng, rng.integers(2, 5)), dtype)
    dims = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)].tolist()
    shifts, counts = rng.integers(-50, 50, len(dims)).tolist(), rng.integers(1, 3, x.ndim).tolist()
    diagonal = int(rng.integers(-9, 9))
    with threads(count):
        assert_holds(x.flip(dims), np.flip(array, dims))
        assert_holds(x.roll(shifts, dims), np.roll(array, shifts, dims))
        assert_holds(x.repeat(counts), np.tile(array, counts))
        assert_holds(x.tril(diagonal), np.tril(array, diagonal))
        assert_holds(x.triu(diagonal), np.triu(array, diagonal))


@given(generators, each_size, st.sampled_from(list(NUMPY_MODES)), thread_counts)
def test_pad(isa, rng, dtype, mode, count):
    array, x = scattered(rng, random_shape(rng, rng.integers(3, 6)), dtype)
    margins = [rng.integers(0, min(size, 20), 2).tolist() for size in array.shape[2:]]
    with threads(count):
        padded = F.pad(x, list(itertools.chain(*margins[::-1])), mode)
    assert_holds(padded, np.pad(array, [(0, 0), (0, 0), *margins], NUMPY_MODES[mode]))


@pytest.mark.parametrize("mode", NUMPY_MODES)
@pytest.mark.parametrize("amounts", [(2, 1, 0, 3), (-1, 2, 1, -2), (0, 0, 1, 1), (3, 3, -1, -1)])
def test_derivatives_of_padding_and_cropping(mode, amounts):
    def padded(t, x):
        return t.nn.functional.pad(x, amounts, mode).sin()

    check(padded, (2, 3, 5, 4), twice=True)
    check(lambda t, x: padded(t, through_convolution(t, x)), (2, 3, 5, 4))


@given(st.integers(-99, 99), st.sampled_from([1, -3, 0.1]), st.integers(0, 40_000), thread_counts)
def test_arange(isa, start, step, size, count):
    for dtype in (mt.float32, mt.float64) if step == 0.1 else (mt.int64, mt.int32, mt.float32):
        with threads(count):
            values = mt.arange(start, start + step * size, step, dtype=dtype)
        assert abs(len(values) - size) <= (step == 0.1)
        expected = (start + step * np.arange(len(values))).astype(dtype.numpy)
        np.testing.assert_allclose(values.numpy(), expected, 1e-15, 1e-12)  # a CPU may fuse the two


CUTS = {
    "unbind": lambda x: x.unbind(-2),
    "iteration": lambda x: list(x[0]),
    "split": lambda x: x.split(2, 1),
    "chunk": lambda x: x.chunk(19, 1),
    "tensor_split": lambda x: x.tensor_split(10, 1),
}


@pytest.mark.parametrize("name", CUTS)
def test_many_pieces_share_a_node(name):
    check(lambda t, x: [y.sin() for y in CUTS[name](x)[1::2]], (2, 19, 3), twice=True)
    pieces = CUTS[name](mt.ones(2, 19, 3, requires_grad=True))
    assert len({piece.grad_fn for piece in pieces}) == 1


def test_writing_to_one_of_many_pieces_is_recorded():
    x = mt.ones(12, 2, requires_grad=True)
    rows = (whole := x * 1).unbind()
    rows[3].mul_(5)
    (rows[3].sum() + rows[4].sum() + whole.sum()).backward()
    assert x.grad[:, 0].tolist() == [1, 1, 1, 10, 2, *[1] * 7]


def test_gradients_of_large_slices():
    check(lambda t, x: x[:, -2].sin(), (300, 4, 60), twice=True)
    check(lambda t, x: x[..., 7:20].sin(), (300, 4, 60), twice=True)


def test_steps_refuse_what_would_leave_their_memory():
    small, large = (Place(slot, mt.empty(n)._spec) for slot, n in enumerate((3, 5)))
    with pytest.raises(ValueError, match="fit the result"):
        _native.steps.join(large, [small, small], 0)
    for run in [(0, 4, 1), (1, 3, -1), (3, 1, 0), (0, 6, 0)]:
        with pytest.raises(ValueError, match="a run"):
            _native.steps.rearrange(large, small, [[run]], 0)
