"""Seeded initialisers give PyTorch's values."""

import pytest
from oracle import check, check_raises

import minitorch

FILLS = [
    ("uniform_", -2, 3), ("normal_", 1, 2), ("constant_", 0.3), ("ones_",), ("zeros_",),
    ("trunc_normal_",), ("trunc_normal_", 0, 0.02), ("trunc_normal_", 1, 2, 0, 3),
    ("trunc_normal_", 0, 1, 1.5, 2), ("trunc_normal_", 0, 1, -0.1, 0.2),
    ("xavier_uniform_", 2), ("xavier_normal_",), ("kaiming_uniform_", 0.2),
    ("kaiming_normal_", 0, "fan_out", "relu"), ("orthogonal_", 2),
]  # fmt: skip


def filled(t, shape, name, *args, **options):
    parameter = t.nn.Parameter(t.empty(shape))
    assert getattr(t.nn.init, name)(parameter, *args, **options) is parameter
    return parameter, t.rand(1)  # the stream must end at the same place


@pytest.mark.parametrize("shape", [(3, 2), (30, 8), (4, 6, 3, 2)])
@pytest.mark.parametrize("case", FILLS, ids=str)
def test_fill(shape, case):
    check(lambda t: filled(t, shape, *case))


@pytest.mark.parametrize(
    "case",
    [
        ((3, 5), "eye_"),
        ((9, 4), "sparse_", 0.3),
        ((6, 2, 3, 4), "dirac_", 2),
        ((2, 5, 3), "dirac_"),
    ],
    ids=str,
)
def test_structured_fill(case):
    check(lambda t: filled(t, *case))


@pytest.mark.parametrize("name", ["kaiming_normal_", "trunc_normal_", "orthogonal_"])
def test_own_generator(name):
    check(lambda t: filled(t, (5, 7), name, generator=t.Generator().manual_seed(3)))


def test_gains():
    names = ["linear", "conv_transpose2d", "sigmoid", "tanh", "relu", "selu", "leaky_relu"]
    check(lambda t: [t.nn.init.calculate_gain(name, p) for name in names for p in (None, 0.2)])


def test_old_spellings_warn():
    with pytest.warns(FutureWarning, match="use constant_"):
        assert minitorch.nn.init.constant(minitorch.empty(2), 3).tolist() == [3, 3]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda init, x: init.calculate_gain("gelu"),
        lambda init, x: init.calculate_gain("leaky_relu", "steep"),
        lambda init, x: init.xavier_uniform_(x[0]),
        lambda init, x: init.kaiming_normal_(x, mode="fan"),
        lambda init, x: init.orthogonal_(x[0]),
        lambda init, x: init.eye_(x[0]),
        lambda init, x: init.dirac_(x),
        lambda init, x: init.dirac_(x[None], 2),
    ],
)
def test_mistakes(mistake):
    check_raises(lambda t, x: mistake(t.nn.init, x), (3, 4))
