"""Tensors print as PyTorch's do."""

import numpy as np
import pytest
import torch
from oracle import through_convolution

import minitorch

SHAPES = [(), (1,), (0,), (2, 0), (7,), (40,), (3, 4), (2, 3, 19), (1001,), (40, 40), (7, 2, 9, 11)]
DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int8", "uint8", "bool"]
OPTIONS = [
    {},
    {"precision": 2},
    {"precision": 0},
    {"precision": 9, "linewidth": 40},
    {"sci_mode": True},
    {"sci_mode": False},
    {"threshold": 5, "edgeitems": 1},
    {"profile": "short"},
    {"profile": "full", "linewidth": 200},
]


@pytest.fixture(autouse=True)
def default_options():
    yield
    for lib in (torch, minitorch):
        lib.set_printoptions(profile="default")


def assert_prints_alike(make):
    assert repr(make(minitorch)) == repr(make(torch))


def random_values(rng, shape):
    values = np.array(rng.standard_normal(shape) * 10.0 ** rng.integers(-6, 10))
    if rng.random() < 0.5:
        values = np.array(rng.uniform(1, 9, shape) * rng.choice([-1, 0.01, 1, 30], shape))
    if rng.random() < 0.3:
        values = np.array(values.round())
    if rng.random() < 0.3:
        special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
        values = np.where(rng.random(shape) < rng.choice([0.2, 1]), special, values)
    return values


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_values(dtype, options):
    rng = np.random.default_rng(0)
    for lib in (torch, minitorch):
        lib.set_printoptions(**options)
    for shape in SHAPES * 2:
        is_float = "float" in dtype
        values = random_values(rng, shape) if is_float else np.array(rng.integers(-3, 120, shape))
        ours, theirs = (t.from_numpy(values).to(getattr(t, dtype)) for t in (minitorch, torch))
        assert str(ours) == str(theirs)


@pytest.mark.parametrize("length", range(14))
def test_suffixes_wrap(length):
    assert_prints_alike(lambda t: t.full((length,), 0.5, dtype=t.float64, requires_grad=True))
    assert_prints_alike(lambda t: t.ones(2, length, dtype=t.float16, requires_grad=True) * 0.25)


def test_named_results():
    assert_prints_alike(lambda t: t.arange(6.0).reshape(2, 3).topk(2))
    assert_prints_alike(lambda t: t.arange(6.0).reshape(2, 3).max(1))


def test_format():
    assert_prints_alike(lambda t: f"{t.tensor(0.25):.3f} {t.tensor(3)} {t.ones(2)}")


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("count", [0, 3, 2000])
def test_sparse_is_never_made_dense(count, dtype):
    def make(t):
        indices = t.arange(2 * count).reshape(2, count) % 7
        values = t.arange(count, dtype=getattr(t, dtype))
        result = t.sparse_coo_tensor(indices, values, (10**6, 10**6), check_invariants=True)
        return result.requires_grad_(dtype == "float64")

    assert_prints_alike(make)


def test_opaque_shows_its_values():
    assert repr(minitorch.ones(2).to_opaque()) == "tensor([1., 1.], layout=torch.opaque)"


def test_printing_leaves_the_format_alone():
    x = through_convolution(minitorch, minitorch.ones(1, 16, 1, 2))
    assert repr(x) == repr(torch.ones(1, 16, 1, 2))
    assert x.format == "nChw16c"
