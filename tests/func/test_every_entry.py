"""Each entry's sample under the transforms, against a loop over plain autograd."""

import pytest
from oracle import make_operands, tensors_of
from table import formula_samples
from table.test_primitives import IMAGE, SAMPLES

import minitorch
from minitorch.func import grad, jvp, vjp, vmap
from minitorch.testing import assert_close

# Their shapes depend on values, or they read a storage at an offset of their own.
NOT_MAPPED = {"_nonzero", "_as_strided"}


def of_one_operand(name):
    count = len(formula_samples.shapes(name, ()))
    call = formula_samples.spelling(name)
    return lambda t, x: call(t, *[x[:, i].sigmoid() for i in range(count)])


CASES = SAMPLES | {name: of_one_operand(name) for name in formula_samples.FLOATING}


def cases(excluded=()):
    """The formulas share one rule, so a few stand for all in the quick run."""
    is_quick = {*SAMPLES, "sub", "pow", "relu", "_where", "lt"}.__contains__
    names = [name for name in CASES if name not in excluded]
    return [
        name if is_quick(name) else pytest.param(name, marks=pytest.mark.slow) for name in names
    ]


each_dtype = pytest.mark.parametrize(
    "dtype", ["float64", pytest.param("float32", marks=pytest.mark.slow)]
)


def functions(names):
    def outputs(x):
        minitorch.manual_seed(0)
        found = tensors_of(minitorch, CASES[names](minitorch, x))
        return [minitorch.view_as_real(y) if y.is_complex() else y for y in found]

    return outputs, lambda x: sum(y.sin().sum() for y in outputs(x)) + x.sin().sum()


def plain_gradient(function, x, create_graph=False):
    x = x if x.requires_grad else x.detach().requires_grad_()
    return minitorch.autograd.grad(function(x), x, create_graph=create_graph)[0]


def same(found, expected):
    bound = 1e-3 if expected.dtype is minitorch.float32 else 1e-8
    scale = max(1, expected.detach().double().abs().max().item())
    assert_close(found, expected, rtol=0, atol=bound * scale)


@each_dtype
@pytest.mark.parametrize("names", cases(NOT_MAPPED))
def test_vmap(names, dtype):
    outputs, loss = functions(names)
    (xs,) = make_operands(minitorch, [(3, *IMAGE)], dtype, grad=False)
    expected = map(minitorch.stack, zip(*map(outputs, xs), strict=True))
    for found, wanted in zip(vmap(outputs, randomness="same")(xs), expected, strict=True):
        same(found, wanted)
    gradients = minitorch.stack([plain_gradient(loss, x) for x in xs])
    same(vmap(grad(loss), randomness="same")(xs), gradients)
    last = xs.movedim(0, -1).contiguous()
    from_outside = plain_gradient(lambda x: vmap(loss, -1, randomness="same")(x).sum(), last)
    same(from_outside.movedim(-1, 0), gradients)


@each_dtype
@pytest.mark.parametrize("names", cases())
def test_tangents_and_batched_cotangents(names, dtype):
    loss = functions(names)[1]
    x, directions = make_operands(minitorch, [IMAGE, (2, *IMAGE)], dtype)
    gradient = plain_gradient(loss, x, create_graph=True)
    curvatures = minitorch.stack(
        [minitorch.autograd.grad(gradient, x, v, retain_graph=True)[0] for v in directions]
    )
    x, directions = x.detach(), directions.detach()

    def along_each(function):
        return vmap(lambda v: jvp(function, (x,), (v,))[1], randomness="same")(directions)

    same(along_each(loss), (gradient * directions).flatten(1).sum(1))
    same(along_each(grad(loss)), curvatures)
    same(grad(lambda x: jvp(loss, (x,), (directions[0],))[1])(x), curvatures[0])
    same(vmap(vjp(grad(loss), x)[1])(directions)[0], curvatures)
