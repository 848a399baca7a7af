"""assert_close must give PyTorch's verdicts."""

import numpy as np
import pytest
import torch

import minitorch

CASES = [
    lambda t: (t.ones(3), t.ones(3) + 1e-6),
    lambda t: (t.ones(3, requires_grad=True), t.ones(3) + 1e-4),
    lambda t: (t.ones(3).double(), t.ones(3).double() + 1e-6),
    lambda t: (t.ones(3).bfloat16(), t.ones(3).bfloat16() + 0.01),
    lambda t: (t.ones(3).half(), t.ones(3) + 0.0005),
    lambda t: (t.ones(3), t.ones(1)),
    lambda t: (t.ones(0), t.ones(0)),
    lambda t: (t.ones(2, 2), t.ones(2, 2).t()),
    lambda t: (t.eye(2), t.eye(2).to_sparse()),
    lambda t: (t.tensor([t.nan, t.inf]), t.tensor([t.nan, t.inf])),
    lambda t: (t.tensor(-t.inf), t.tensor(t.inf)),
    lambda t: (t.tensor(2**60), t.tensor(2**60 + 1)),
    lambda t: (t.tensor([True]), t.tensor([False])),
    lambda t: ({"a": [t.ones(1), 2.0], "b": None}, {"b": None, "a": (t.ones(1), 2.0)}),
    lambda t: ({"a": 1}, {"b": 1}),
    lambda t: ([1], [1, 2]),
    lambda t: (1.0, 1.00001),
    lambda t: (1, 1.0),
    lambda t: (np.ones(2), np.ones(2) + 1e-3),
    lambda t: (t.ones(()), 1.0),
    lambda t: (t.ones(2), np.ones(2)),
    lambda t: (t.nn.Parameter(t.ones(2)), t.ones(2)),
    lambda t: ("a", "a"),
]
OPTIONS = [
    {},
    {"rtol": 1e-2, "atol": 0},
    {"equal_nan": True},
    {"check_dtype": False, "check_layout": False},
    {"check_stride": True},
    {"allow_subclasses": False},
]


def verdict(lib, case, options):
    try:
        lib.testing.assert_close(*case(lib), **options)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("case", CASES)
def test_verdicts(case):
    expected = [verdict(torch, case, options) for options in OPTIONS]
    assert [verdict(minitorch, case, options) for options in OPTIONS] == expected


def test_the_message_says_where():
    pair = {"w": minitorch.tensor([1.0, 5.0])}, {"w": minitorch.tensor([1.0, 2.0])}
    with pytest.raises(AssertionError, match=r"(?s)note: .*1 / 2.*3\.0 at \(1,\).*\['w'\]"):
        minitorch.testing.assert_close(*pair, msg=lambda text: f"note: {text}")


def test_one_tolerance_is_refused():
    with pytest.raises(ValueError, match="both"):
        minitorch.testing.assert_close(1.0, 1.0, rtol=0.1)
