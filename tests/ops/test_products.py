"""Products that are rearranged or cut up, so that memory follows their operands."""

import math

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


@pytest.mark.parametrize("mask", [None, (1, 5), (2, 1, 1, 5), (3, 5), (6, 1, 5)])
def test_heads_that_share_their_keys(mask):
    def attend(t, q, k, v):
        offsets = mask and t.arange(math.prod(mask), dtype=q.dtype).reshape(mask).cos()
        return t.nn.functional.scaled_dot_product_attention(q, k, v, offsets, enable_gqa=True)

    check(attend, (2, 6, 3, 4), (2, 2, 5, 4), (2, 2, 5, 7))
