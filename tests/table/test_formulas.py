"""Every elementwise entry of the table, in every form that it has, against PyTorch."""

import itertools
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from oracle import check, through_convolution
from table.formula_samples import (
    CONSTANT,
    ENTRIES,
    FLOATING,
    PUBLIC,
    inside_every_domain,
    shapes,
    spelling,
)

import minitorch


@pytest.mark.parametrize("name", FLOATING)
def test_float32(isa, name):
    function, grad = spelling(name), name not in CONSTANT
    check(function, *shapes(name, (5, 37)), grad=grad)
    check(function, *shapes(name, (3, 4, 5), (4, 1)), grad=grad)
    check(lambda t, a, *rest: function(t, a.t(), *rest), *shapes(name, (70, 33), (70,)), grad=grad)

    def blocked(t, a, *rest):
        return through_convolution(t, function(t, through_convolution(t, a), *rest).float())

    positive = [x.astype(np.float32) for x in inside_every_domain(name, (2, 17, 3, 3), (17, 1, 1))]
    check(blocked, *positive, grad=grad)


@pytest.mark.parametrize("name", FLOATING)
def test_other_floats_and_second_derivatives(name):
    function, grad = spelling(name), name not in CONSTANT
    tolerance = 1e-7 if name == "hardsigmoid" else None  # PyTorch's 1 / 6 is a float32
    check(function, *shapes(name, (4, 6), (6,)), dtype="float64", grad=grad, tolerance=tolerance)
    check(function, *shapes(name, ()), grad=grad)
    check(function, *shapes(name, (0, 3), (3,)), grad=False)
    operands = inside_every_domain(name, (2, 3), (3,))
    for dtype in ("float16", "bfloat16"):
        check(
            lambda t, *xs, d=dtype: function(t, *(x.to(getattr(t, d)) for x in xs)),
            *operands,
            grad=False,
        )

    leaves = [minitorch.tensor(x, requires_grad=True) for x in operands]
    if name == "_binary_cross_entropy_with_logits":
        leaves[2].requires_grad_(False)
    if function(minitorch, *leaves).requires_grad:
        assert minitorch.autograd.gradgradcheck(lambda *xs: function(minitorch, *xs), leaves)


@pytest.mark.parametrize("name", [name for name in PUBLIC if name in FLOATING])
def test_special_values(isa, name):
    special = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-30, 80, -100, np.inf, -np.inf, np.nan])
    operands = [x.ravel() for x in np.meshgrid(*[special] * len(shapes(name, ())))]
    ours, theirs = (
        spelling(name)(t, *map(t.from_numpy, operands)).numpy() for t in (minitorch, torch)
    )
    # Where infinities or overflow meet, the order of a formula's steps decides between inf and NaN.
    comparable = np.isfinite(operands).all(0) if len(operands) > 2 else ...
    np.testing.assert_allclose(ours[comparable], theirs[comparable], rtol=2e-5, atol=1e-6)


def whole_numbers(name, dtype):
    return [(x * 5 + 1).astype(dtype) for x in inside_every_domain(name, (3, 4), (4,))]


def pytorch_takes(name, dtype):
    try:
        spelling(name)(torch, *map(torch.from_numpy, whole_numbers(name, dtype)))
    except (RuntimeError, TypeError):
        return False
    return True


INTEGRAL = itertools.product(PUBLIC, ["int64", "int16", "uint8", "bool"])


@pytest.mark.parametrize(("name", "dtype"), [case for case in INTEGRAL if pytorch_takes(*case)])
def test_integers(name, dtype):
    check(spelling(name), *whole_numbers(name, dtype))


def test_negative_integer_exponents():
    check(lambda t, a, b: a**b, np.int8([[-1], [1], [0], [2]]), np.int8([-128, -3, -2, 0]))


@pytest.mark.parametrize("name", [name for name in PUBLIC if not ENTRIES[name].python_module])
def test_every_variant_gives_the_functions_result(name):
    entry = ENTRIES[name]
    dtype = minitorch.int32 if entry.dtypes == "integral" else minitorch.float32
    first, *rest = (minitorch.tensor(x * 9, dtype=dtype) for x in inside_every_domain(name, (3, 4)))
    expected = getattr(minitorch, name)(first, *rest)
    results = [getattr(first, name)(*rest)]
    if "out" in entry.variants:
        results.append(minitorch.empty(0, dtype=expected.dtype))
        assert getattr(minitorch, name)(first, *rest, out=results[-1]) is results[-1]
    if "inplace" in entry.variants:
        results.append(first.clone())
        assert getattr(results[-1], f"{name}_")(*rest) is results[-1]
    for result in results:
        np.testing.assert_array_equal(result.to(expected.dtype).numpy(), expected.numpy())


@pytest.mark.parametrize("op", ["add", "sub", "mul", "truediv", "pow"])
def test_the_tensor_is_the_first_input_of_a_reflected_op(op):
    x = minitorch.ones(2, requires_grad=True)
    assert getattr(x, f"__r{op}__")(2).grad_fn.next_functions[0][0].variable is x


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("ops.pointwise", "atanh"),
        ("ops.pointwise", "erfc"),
        ("nn.functional.activations", "softsign"),
        ("nn.functional.activations", "tanhshrink"),
    ],
)
def test_a_stored_function_is_found(module, name):
    function = pickle.loads(f"cminitorch.{module}\n{name}\n.".encode())
    check(lambda t, x: (function if t is minitorch else partial(spelling(name), t))(x / 9), (5,))
