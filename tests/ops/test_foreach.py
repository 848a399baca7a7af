"""The `_foreach_*` family."""

import inspect

import pytest
import torch
from oracle import check, check_raises

import minitorch as mt

NAMES = [name.removeprefix("_foreach_") for name in dir(torch) if name.startswith("_foreach_")]
SCALARS = [0.5, 2]


def numbers_and_lists(t, ys):
    return [(0.4,), (SCALARS,), (ys,)]


def factors(t, ys):
    return [(ys, ys), (ys, ys, 0.5), (ys, ys, SCALARS), (ys, ys, t.tensor(SCALARS))]


# The further arguments of each call.
CALLS = {
    **dict.fromkeys(["sub", "pow", "clamp_max", "clamp_min", "maximum"], numbers_and_lists),
    **dict.fromkeys(["addcdiv", "addcmul"], factors),
    **dict.fromkeys(["add", "mul", "div"], lambda t, ys: [(ys[0][0, 0],), (SCALARS,), (ys,)]),
    **dict.fromkeys(["copy", "mm"], lambda t, ys: [(ys,)]),
    **dict.fromkeys(["norm", "powsum"], lambda t, ys: [(), (1,), (3, t.float64)]),
    "minimum": numbers_and_lists,
    "lerp": lambda t, ys: [(ys, 0.3), (ys, SCALARS), (ys, ys)],
}


@pytest.mark.parametrize("name", NAMES)
def test_each_agrees_with_pytorch(name):
    def calls(t, *tensors):
        a, b, *ys = (x.sigmoid() for x in tensors)
        results = []
        for args in CALLS.get(name.rstrip("_"), lambda t, ys: [()])(t, ys):
            xs = [a.clone(), b.clone()]
            results += [getattr(t, f"_foreach_{name}")(xs, *args), xs]
        return results

    check(calls, (2, 2), (3, 3), (2, 2), (3, 3), dtype="float64", grad=name in ("lerp", "norm"))
    assert inspect.getdoc(getattr(mt, f"_foreach_{name}"))


def test_keywords_and_a_number_as_the_base():
    check(lambda t, *xs: t._foreach_add(xs, xs, alpha=-0.5), (2,), (3,))
    check(lambda t, *xs: t._foreach_addcmul(xs, xs, xs, value=3), (2,), (3,))
    check(lambda t, *xs: t._foreach_addcmul(xs, xs, xs, scalars=SCALARS), (2,), (3,))
    check(lambda t, *xs: t._foreach_pow(0.9, xs), (2,), (3,))


def test_lists_must_pair_up():
    check_raises(lambda t: t._foreach_add([], 1))
    check_raises(lambda t, x: t._foreach_add_([x], [1, 2]), (2,))
    check_raises(lambda t, x: t._foreach_neg(x), (2,))
