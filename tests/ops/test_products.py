"""Products that are rearranged or cut up, so that memory follows their operands."""

import pytest
from oracle import check

from minitorch.kernels.native import bilinear


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((40, 30), (20, 30, 2)),
        ((1, 40, 30), (20, 30, 1)),
        ((20, 2, 30), (1, 30, 40)),
        ((3, 40, 30), (9, 3, 30, 2)),
        ((9, 3, 1, 30), (3, 30, 40)),
        ((7, 1, 2, 3, 50), (1, 8, 2, 50, 2)),
        ((2, 1, 40, 30), (2, 9, 30, 2)),
    ],
)
def test_a_much_repeated_operand(a, b):
    check(lambda t, x, y: x @ y, a, b, dtype="float64", twice=True)


@pytest.mark.parametrize("weight", [(7, 3, 4), (3, 7, 4), (3, 4, 7), (1, 4, 4)])
@pytest.mark.parametrize("rows", [(), (0,), (3, 50)])
def test_bilinear_in_blocks_of_rows(monkeypatch, weight, rows):
    monkeypatch.setattr(bilinear, "_MOST_HALFWAY", 1)
    shapes = (*rows, weight[1]), (*rows, weight[2]), weight, weight[:1]
    check(lambda t, *xs: t.nn.functional.bilinear(*xs), *shapes, dtype="float64", twice=True)


def test_bilinear_on_integers():
    check(lambda t, *xs: t.nn.functional.bilinear(*xs), (5, 3), (5, 4), (2, 3, 4), dtype="int64")
