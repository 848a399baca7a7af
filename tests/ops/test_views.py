"""Views and copies have PyTorch's shapes, strides, offsets and sharing."""

import math

import numpy as np
import pytest
import torch
from oracle import assert_same, check, check_raises

import minitorch


def random_factors(rng, count):
    factors = []
    for _ in range(rng.integers(4)):
        factors.append(int(rng.choice([n for n in range(1, count + 1) if count % n == 0] or [2])))
        count //= factors[-1]
    return [*factors, count]


def random_step(rng, shape):
    """The name of a method and its arguments."""
    if not shape:
        return "unsqueeze", [0]
    dim, other = rng.integers(-len(shape), len(shape), 2).tolist()
    start = int(rng.integers(shape[dim] + 1))
    steps = {
        "transpose": [dim, other],
        "permute": rng.permutation(len(shape)).tolist(),
        "movedim": [dim, other],
        "select": [dim, start - 1],
        "narrow": [dim, start // 2, shape[dim] - start],
        "__getitem__": [(..., slice(start // 2, None, 2))],
        "squeeze": [dim],
        "unsqueeze": [dim],
        "expand": [[2, *[3 if size == 1 else -1 for size in shape]]],
        "diagonal": [int(rng.integers(-1, 2)), dim, other],
        "unfold": [dim, max(start, 1), 2],
        "flatten": [dim, other],
        "view": [random_factors(rng, math.prod(shape))],
        "reshape": [random_factors(rng, math.prod(shape))],
        "contiguous": [],
        "clone": [],
    }
    name = rng.choice([*steps, "view", "reshape"])
    return name, steps[name]


def facts(view, base):
    """The stride of a dimension of size 1 leads nowhere, and so does any of an empty tensor."""
    if not view.numel():
        return tuple(view.shape)
    strides = [stride for size, stride in zip(view.shape, view.stride(), strict=True) if size > 1]
    shares = view.untyped_storage().data_ptr() == base.data_ptr()
    return view.tolist(), strides, view.storage_offset(), view.is_contiguous(), shares


@pytest.mark.parametrize("seed", range(400))
def test_random_chains_of_views(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 6, rng.integers(1, 5)).tolist()
    our_base, their_base = (t.arange(math.prod(shape)).view(shape) for t in (minitorch, torch))
    ours, theirs = our_base, their_base
    for _ in range(8):
        name, args = random_step(rng, theirs.shape)
        try:
            theirs = getattr(theirs, name)(*args)
        except (RuntimeError, IndexError) as error:
            with pytest.raises(type(error)):
                getattr(ours, name)(*args)
        else:
            ours = getattr(ours, name)(*args)
            assert facts(ours, our_base) == facts(theirs, their_base), (name, args)


CHANNELS_LAST = {
    "itself": lambda t, x: x,
    "clone": lambda t, x: x.clone(),
    "contiguous": lambda t, x: x.contiguous(),
    "arithmetic": lambda t, x: x * 2 + x.contiguous(),
    "mixed": lambda t, x: x.contiguous() + x,
    "bias": lambda t, x: x + t.ones(x.shape[1], *[1] * (x.ndim - 2)),
    "comparison": lambda t, x: x > 0,
    "double": lambda t, x: x.double(),
    "like": lambda t, x: t.zeros_like(x),
    "like, contiguous": lambda t, x: t.ones_like(x, memory_format=t.contiguous_format),
    "cat": lambda t, x: t.cat([x, x], 1),
    "slice": lambda t, x: x[:, 1:].relu(),
    "flip": lambda t, x: x.flip(-1),
    "repeat": lambda t, x: x.repeat([2] * x.ndim),
    "tril": lambda t, x: x.tril(),
}


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 3, 4, 5, 2)])
@pytest.mark.parametrize("name", CHANNELS_LAST)
def test_channels_last(name, shape):
    def function(t, x):
        order = t.channels_last if x.ndim == 4 else t.channels_last_3d
        result = CHANNELS_LAST[name](t, x.contiguous(memory_format=order))
        return result, result.stride(), result.is_contiguous(memory_format=order)

    check(function, shape)


def test_changing_a_shape_in_place():
    def function(t):
        x = t.arange(6.0).unsqueeze_(0).t_().squeeze_(1).resize_(2, 2).transpose_(0, 1)
        return x.clone(), x.stride(), x.as_strided_((2,), (3,), 1)

    assert_same(function(minitorch), function(torch))


def test_arithmetic_on_a_size_gives_a_size():
    size = minitorch.ones(2, 3).shape
    sizes = [(1,) + size, size + (4,), size * 2, 2 * size]  # noqa: RUF005
    assert [result.numel() for result in sizes] == [6, 24, 36, 36]


def test_only_numbers_and_tensors_can_be_in_a_tensor():
    check_raises(lambda t, x: "a" in x, (2,))
