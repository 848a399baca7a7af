"""Random subscripts, read and assigned, against PyTorch."""

import numpy as np
import pytest
import torch
from oracle import check, check_raises


def random_item(rng, sizes):
    """One item of a subscript, as plain data, and how many of the dimensions `sizes` it takes."""
    size = sizes[0]
    kind = rng.choice(["int", "0-d", "slice", "slice", "list", "tensor", "mask", "none", "bool"])
    if kind in ("int", "0-d"):
        position = int(rng.integers(-size, size))
        return (position if kind == "int" else np.array(position)), 1
    if kind == "slice":
        start, stop = rng.choice([None, *range(-size - 1, size + 2)], 2)
        return slice(start, stop, rng.choice([None, 1, 2, 3])), 1
    if kind in ("list", "tensor"):  # no position twice, for the last write would be a free choice
        positions = rng.permutation(size)[:2] - rng.choice([0, size])
        return (positions.tolist() if kind == "list" else positions.reshape(-1, 1)), 1
    if kind == "mask":
        rank = rng.integers(1, len(sizes) + 1)
        return rng.random(sizes[:rank]) < 0.5, rank
    return (None if kind == "none" else True), 0


def random_case(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(2, 5, rng.integers(1, 5)).tolist())
    items, dim = [], 0
    while dim < len(shape) and rng.random() < 0.9:
        item, taken = random_item(rng, shape[dim:])
        items.append(item)
        dim += taken
    if rng.random() < 0.4:
        items.insert(rng.integers(len(items) + 1), ...)
    return shape, items


def subscript(t, items):
    return tuple(t.tensor(item) if isinstance(item, np.ndarray) else item for item in items)


def selected_shape(shape, items):
    try:
        return tuple(torch.empty(shape)[subscript(torch, items)].shape)
    except IndexError:
        return None


@pytest.mark.parametrize("seed", range(400))
def test_random_subscripts(seed):
    shape, items = random_case(seed)
    selected = selected_shape(shape, items)

    def read(t, x):
        result = x[subscript(t, items)]
        return result, result._base is x

    def assign(t, x, value):
        tensors, numbers = x.clone(), x.clone()
        tensors[subscript(t, items)] = value
        numbers[subscript(t, items)] = 2
        numbers[subscript(t, items)] += value
        return tensors, numbers

    if selected is None:
        check_raises(read, shape)
    else:
        check(read, shape)
        check(assign, shape, selected[seed % 3 :])


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: x[np.int64(1), np.array([0, 2])],
        lambda t, x: x[range(2), [1, 1]],
        lambda t, x: x[t.tensor(1) : t.tensor(3), :: t.tensor(2)],
        lambda t, x: x[[]],
        lambda t, x: x[False],
        lambda t, x: x[[True, False, True]],
        lambda t, x: x[[t.tensor(0), t.tensor(2)]],
        lambda t, x: x[t.tensor([0, 0, 2], dtype=t.int32)],
        lambda t, x: x[0, 0][None, ...],
        lambda t, x: x.index_put((t.tensor([1, 1]),), x[:2], accumulate=True),
        lambda t, x: (list(x), list(reversed(x)), x[1, 1].item() in x),
    ],
)
def test_other_kinds_of_index(function):
    check(function, (3, 4))


@pytest.mark.parametrize("value", [np.float64(2.5), np.int64(3), True, 2.7])
@pytest.mark.parametrize("dtype", ["float16", "int8", "bool"])
def test_assigned_numbers_are_converted(dtype, value):
    def assign(t, x):
        x[0], x[[1], [2]] = value, value
        return x

    check(assign, (3, 4), dtype=dtype, grad=False)


@pytest.mark.parametrize("kind", [np.uint16, np.uint32, np.uint64])
def test_arrays_of_wide_unsigned_integers(kind):
    numbers = np.array([2, 0, 2], kind)
    check(lambda t, x: (x[numbers], t.as_tensor(numbers, dtype=t.int64)), (3, 2))
