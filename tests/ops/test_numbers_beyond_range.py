"""A Python number that an integer dtype cannot hold gives the true answer, or raises."""

import operator

import pytest
from oracle import check

import minitorch as mt
from minitorch.nn import functional as F
from minitorch.nn.utils.rnn import pad_sequence

BEYOND = [
    (mt.uint8, 256), (mt.uint8, -300), (mt.int8, 200), (mt.int8, -129), (mt.int16, 65_535),
    (mt.int32, 2**32 + 1), (mt.int64, 2**63 + 1), (mt.int64, -(2**70)),
]  # fmt: skip
FIRST = mt.tensor([0])
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]

ARITHMETIC = {
    "add": lambda x, n: x + n,
    "radd": lambda x, n: n + x,
    "add_": lambda x, n: x.add_(n),
    "alpha": lambda x, n: x.add(x, alpha=n),
    "sub": lambda x, n: x - n,
    "rsub": lambda x, n: n - x,
    "mul": lambda x, n: x * n,
    "sparse": lambda x, n: x.to_sparse() * n,
    "addcmul": lambda x, n: x.addcmul(x, x, value=n),
    "addmm": lambda x, n: x[None].addmm(x[None, :1], x[None], beta=n),
    "index_add": lambda x, n: x.index_add(0, FIRST, x[:1], alpha=n),
}
VALUES = {
    "clamp": lambda x, n: x.clamp(min(n, 0), max(n, 0)),
    "clamp_min_": lambda x, n: x.clamp_min_(n),
    "clamp_max": lambda x, n: x.clamp_max(n),
    "where": lambda x, n: mt.where(x > 1, x, n),
    "floor_divide": lambda x, n: x // n,
    "rfloordiv": lambda x, n: n // x,
    "trunc_divide": lambda x, n: x.div(n, rounding_mode="trunc"),
    "remainder": lambda x, n: x % n,
    "fmod": lambda x, n: x.fmod(n),
    "rpow": lambda x, n: n**x,
    "rlshift": lambda x, n: n >> x,
    "threshold": lambda x, n: F.threshold(x, n, 0),
    "hardtanh": lambda x, n: F.hardtanh(x, min(n, 0), max(n, 0)),
    "fill_": lambda x, n: x.fill_(n),
    "fill_diagonal_": lambda x, n: x[None].fill_diagonal_(n),
    "masked_fill": lambda x, n: x.masked_fill(x > 1, n),
    "index_fill": lambda x, n: x.index_fill(0, FIRST, n),
    "scatter": lambda x, n: x.scatter(0, FIRST, n),
    "setitem": lambda x, n: x.__setitem__(0, n),
    "setitem_by_mask": lambda x, n: x.__setitem__(x > 1, n),
    "full_like": lambda x, n: mt.full_like(x, n),
    "new_tensor": lambda x, n: x.new_tensor([n]),
    "pad": lambda x, n: F.pad(x, (1, 1), value=n),
    "pad_sequence": lambda x, n: pad_sequence([x, x[:1]], padding_value=n),
    "arange": lambda x, n: mt.arange(0, n + n // 2, n, dtype=x.dtype),
    "linspace": lambda x, n: mt.linspace(0, n, 3, dtype=x.dtype),
    "logspace": lambda x, n: mt.logspace(0, 1, 2, base=n, dtype=x.dtype),
}


@pytest.mark.parametrize("name", ARITHMETIC | VALUES)
def test_the_number_is_refused_and_nothing_is_written(name):
    negatives = [(mt.uint8, -1), (mt.uint8, -100)] if name in VALUES else []
    for dtype, number in BEYOND + negatives:
        x = mt.tensor([1, 2, 100], dtype=dtype)
        with pytest.raises(RuntimeError, match=r"without overflow|within 64 bits"):
            (ARITHMETIC | VALUES)[name](x, number)
        assert x.tolist() == [1, 2, 100]


@pytest.mark.parametrize(("dtype", "number"), [*BEYOND[:-2], (mt.uint8, -100)])
def test_comparisons_are_true(dtype, number):
    limits = mt.iinfo(dtype)
    items = sorted([limits.min, 0, limits.max, mt.tensor(number).to(dtype).item()])
    x = mt.tensor(items, dtype=dtype)
    for compare in COMPARISONS:
        expected = [compare(item, number) for item in items]
        assert compare(x, number).tolist() == compare(x, mt.tensor(number)).tolist() == expected
        assert getattr(x.clone(), f"{compare.__name__}_")(number).tolist() == expected
    assert number not in x
    assert not mt.isin(x, number).any()
    assert mt.searchsorted(x, number) == mt.bucketize(number, x) == (4 if number > 0 else 0)


def test_a_byte_label_is_not_taken_for_the_ignored_index():
    scores, labels = mt.zeros(2, 200), mt.tensor([156, 3], dtype=mt.uint8)
    assert F.cross_entropy(scores, labels, reduction="none").all()


def test_negatives_and_patterns_of_bits_keep_their_meaning():
    def function(t):
        x, signed = t.tensor([1, 2, 255], dtype=t.uint8), t.tensor([-100, 7], dtype=t.int8)
        return x + -1, x * -1, x & ~1, x & ~255, signed & 0xF0, signed ^ 0xFF, x / 256

    check(function)


@pytest.mark.parametrize("op", [operator.and_, operator.or_, operator.xor])
def test_a_wider_pattern_of_bits_is_refused(op):
    with pytest.raises(RuntimeError, match=r"256 cannot be converted to torch\.uint8"):
        op(mt.ones(2, dtype=mt.uint8), 256)
