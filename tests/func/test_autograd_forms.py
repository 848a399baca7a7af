"""autograd.functional, forward_ad, batched gradients and gradcheck's other ways."""

import pytest
from oracle import check, check_raises

import minitorch
from minitorch.autograd import forward_ad


def two(a, b):
    return (a * b[0]).exp(), a.sum().square()


def one(a, b):
    return (a[:2] * b).sin().sum()


def F(t):
    return t.autograd.functional


FUNCTIONAL = {
    "vjp": lambda t, a, b, **o: F(t).vjp(two, (a, b), (a.cos(), b[0]), **o),
    "vjp of a number": lambda t, a, b, **o: F(t).vjp(lambda x: one(x, b), a, **o),
    "jvp": lambda t, a, b, **o: F(t).jvp(two, (a, b), (a.cos(), b), **o),
    "vhp": lambda t, a, b, **o: F(t).vhp(one, (a, b), (a.cos(), b), **o),
    "hvp": lambda t, a, b, **o: F(t).hvp(one, (a, b), (a.cos(), b), **o),
    "jacobian": lambda t, a, b, **o: F(t).jacobian(two, (a, b), **o),
    "jacobian of one": lambda t, a, b, **o: F(t).jacobian(lambda x: x.outer(b * x[0]), a, **o),
    "vectorized": lambda t, a, b, **o: F(t).jacobian(two, (a, b), vectorize=True, **o),
    "hessian": lambda t, a, b, **o: F(t).hessian(one, (a, b), **o),
    "vectorized hessian": lambda t, a, b, **o: F(t).hessian(one, (a, b), vectorize=True, **o),
    "under no_grad": lambda t, a, b, **o: t.no_grad()(F(t).hessian)(lambda x: one(x, b), a),
}


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("name", FUNCTIONAL)
def test_functional(name, create_graph):
    def use(t, a, b):
        return FUNCTIONAL[name](t, a, b, create_graph=create_graph)

    check(use, (3,), (2,), dtype="float64")


def test_the_forward_strategy():
    def use(t, a, b):
        jacobian = F(t).jacobian(two, (a, b), vectorize=True, strategy="forward-mode")
        options = {"vectorize": True, "outer_jacobian_strategy": "forward-mode"}
        return jacobian, F(t).hessian(one, (a, b), **options)

    check(lambda t, a, b: t.utils._pytree.tree_map(t.detach, use(t, a, b)), (3,), (2,), grad=False)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, x: F(t).vjp(t.sin, x),
        lambda t, x: F(t).vjp(t.sin, x, x[:1]),
        lambda t, x: F(t).jvp(t.sin, [x], x),
        lambda t, x: F(t).jacobian(lambda y: 1.0, x),
        lambda t, x: F(t).jacobian(lambda y, z: y * 2, (x, x), strict=True),
        lambda t, x: F(t).jacobian(t.sin, x, strict=True, vectorize=True),
        lambda t, x: F(t).jacobian(t.sin, x, strategy="forward-mode"),
        lambda t, x: F(t).hessian(t.sin, x),
        lambda t, x: F(t).hessian(t.sum, x, strict=True),
        lambda t, x: t.autograd.forward_ad.make_dual(x, x),
        lambda t, x: t.autograd.grad(x.requires_grad_() * 2, x, x, is_grads_batched=True),
    ],
)
def test_misuse_raises_as_in_pytorch(misuse):
    check_raises(misuse, (3,))


def test_batched_gradients():
    def use(t, a, b, seeds):
        options = {"is_grads_batched": True, "allow_unused": True, "create_graph": True}
        return t.autograd.grad([a.exp(), a * a], [a, b], [seeds, seeds * 2], **options)

    check(use, (3,), (2,), (4, 3))


def test_dual_tensors_keep_their_history_and_lose_their_tangents_with_the_level():
    def use(t, x, v, w):
        forward_ad, total = t.autograd.forward_ad, t.zeros(2, 3)
        with forward_ad.dual_level():
            row = total[1]
            dual = forward_ad.make_dual(x, v)
            total += (dual * w).tanh()
            (gradient,) = t.autograd.grad(total.square().sum(), dual, create_graph=True)
            inside = [forward_ad.unpack_dual(y) for y in (row, gradient, w, dual.detach())]
        with forward_ad.dual_level():
            return inside, total * 2, forward_ad.unpack_dual(total).tangent

    check(use, (3,), (3,), (2, 3))


def test_an_op_without_a_derivative_drops_no_tangent():
    x = minitorch.rand(3) + 2
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        with pytest.raises(NotImplementedError, match="derivative"):
            minitorch.special.zeta(dual, x)
        with pytest.raises(TypeError, match="number"):
            minitorch.full((2,), dual[0])
        with pytest.raises(NotImplementedError, match="strided"):
            dual.to_sparse()


def test_gradcheck_tests_each_way_apart():
    class Doubled(minitorch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: grad * 2)
        jvp = staticmethod(lambda ctx, tangent: tangent * 3)

    gradcheck = minitorch.autograd.gradcheck
    x = minitorch.linspace(1, 2, 3, dtype=minitorch.float64, requires_grad=True)
    assert gradcheck(Doubled.apply, x, check_batched_grad=True)
    with pytest.raises(minitorch.autograd.GradcheckError, match="by forward mode"):
        gradcheck(Doubled.apply, x, check_forward_ad=True)
    ways = {
        "check_forward_ad": True,
        "check_batched_grad": True,
        "check_batched_forward_grad": True,
    }
    z = (x * (1 + 2j)).detach().requires_grad_()
    assert gradcheck(lambda z, x: (z * x).exp().conj() * z.abs(), (z, x), **ways)
    assert minitorch.autograd.gradgradcheck(lambda x: x.softmax(0), x, check_fwd_over_rev=True)
