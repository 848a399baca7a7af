"""The dtype of a result, for every kind of operand on either side."""

import itertools
import operator

import numpy as np
import pytest
import torch
from oracle import assert_same, check

import minitorch

DTYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64",
]  # fmt: skip
NUMBERS = [True, 3, 2.5, np.bool_(True), np.int8(3), np.int64(3), np.float32(2.5), np.float64(2.5)]
OPERATORS = [operator.add, operator.mul, operator.truediv, operator.lt, operator.eq]


def operand(t, dtype, values):
    return t.tensor(values).to(getattr(t, dtype))


@pytest.mark.parametrize("first", DTYPES)
@pytest.mark.parametrize("second", DTYPES)
def test_pairs_of_tensors(first, second):
    def function(t):
        results = []
        for left, right in itertools.product(([1, 5], 4), ([2, 3], 2)):
            a, b = operand(t, first, left), operand(t, second, right)
            results += [op(a, b) for op in (*OPERATORS, t.maximum)]
            results += [t.where(a > 1, a, b), t.hstack([a, b]), str(t.result_type(a, b))]
        return results, str(t.promote_types(a.dtype, b.dtype)), t.can_cast(a.dtype, b.dtype)

    check(function)


@pytest.mark.parametrize("number", NUMBERS, ids=repr)
@pytest.mark.parametrize("dtype", DTYPES)
def test_numbers_on_either_side(dtype, number):
    def function(t, number):
        tensors = operand(t, dtype, [1, 5]), operand(t, dtype, 4)
        return [(op(x, number), op(number, x)) for op in OPERATORS for x in tensors]

    # A NumPy scalar counts as the Python number of its kind.
    assert_same(function(minitorch, number), function(torch, np.asarray(number).item()))


@pytest.mark.parametrize("dtype", DTYPES)
def test_reductions_and_functions(dtype):
    def function(t):
        x = operand(t, dtype, [[1, 5], [100, 0]])
        return x.sum(), x.prod(0), x.cumsum(1), x.amax(0), x.any(), x.sqrt(), x.sigmoid(), x**2

    check(function)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32"])
def test_small_integers_wrap_around(dtype):
    def function(t):
        x = operand(t, dtype, [t.iinfo(getattr(t, dtype)).max, 0, 7])
        return x + 1, x - 1, x * x, -x, ~x, x // 2, x % 3, (x - 9).abs()

    check(function)


def test_the_default_dtype_decides_for_python_floats():
    def function(t):
        t.set_default_dtype(t.float64)
        try:
            return t.tensor([1.5]), t.arange(3) * 0.5, t.arange(3) / 2, t.arange(3).logsumexp(0)
        finally:
            t.set_default_dtype(t.float32)

    check(function)


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("target", DTYPES)
def test_casts_wrap_and_round(source, target):
    values = [0, 0.5, -0.5, 1, -1, -1.5, -3, 127, 128, -128, -130, 255, 256, 300, -300, 40000] * 5

    def cast(t):
        x = t.tensor(values).to(getattr(t, source))
        dtype = getattr(t, target)
        return x.to(dtype), x[:7].to(dtype), t.empty(len(x), dtype=dtype).copy_(x)

    check(cast, tolerance=0)


def test_an_array_of_bfloat16_wraps_too():
    array = minitorch.tensor([-3.0, 300.0]).bfloat16().numpy()
    assert minitorch.tensor(array, dtype=minitorch.uint8).tolist() == [253, 44]


def test_limits():
    def limits(t):
        floats = map(t.finfo, (t.float16, t.bfloat16, t.float32, float))
        return repr([*floats, t.iinfo(t.uint8), t.iinfo(t.int16), t.iinfo(int).max])

    assert limits(minitorch) == limits(torch)


@pytest.mark.parametrize("flags", [(), (True,), (True, False), (False, True)])
def test_to_takes_copy_by_position(flags):
    check(lambda t, x: [x.to(*to, *flags) is x for to in ([x.dtype], ["cpu", x.dtype], [x])], (2,))
