"""A user's Function under the transforms. Its derivatives are not its forward's, so each shows."""

import pytest
from func.test_transforms import nested, orders
from oracle import check, check_raises

import minitorch


def generated(t):
    class Scaled(t.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(x, weight, power):
            return (x * weight).sin(), x.argmax()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs[:2], output[0])
            ctx.save_for_forward(*inputs[:2], output[0])
            ctx.mark_non_differentiable(output[1])
            ctx.power = inputs[2]

        @staticmethod
        def backward(ctx, grad, _):
            x, weight, y = ctx.saved_tensors
            return grad * weight * y**ctx.power, grad * x, None

        @staticmethod
        def jvp(ctx, of_x, of_weight, _):
            x, weight, y = ctx.saved_tensors
            return of_x * weight * y**ctx.power + of_weight * x, None

    return lambda x, weight: Scaled.apply(x, weight, 2)[0]


def on_numpy(t):
    class Scaled(t.autograd.Function):
        @staticmethod
        def forward(x, weight):
            return t.from_numpy(x.detach().numpy() * weight.detach().numpy())

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            x, weight = ctx.saved_tensors
            return Scaled.apply(grad, weight * 3), Scaled.apply(grad, x)

        @staticmethod
        def jvp(ctx, of_x, of_weight):
            x, weight = ctx.saved_tensors
            return Scaled.apply(of_x, weight * 3) + Scaled.apply(of_weight, x)

        @staticmethod
        def vmap(info, in_dims, *args):
            size = info.batch_size
            pairs = zip(args, in_dims, strict=True)
            full = [x.expand(size, *x.shape) if d is None else x.movedim(d, 0) for x, d in pairs]
            return Scaled.apply(*full).movedim(0, -1), -1

    return lambda x, weight: Scaled.apply(x.sin(), weight)


def has_one_tangent(names):
    """PyTorch runs a `jvp` method with forward mode off, which loses an outer tangent."""
    return sum(name in ("jvp", "jacfwd") for name in names) < 2


ORDERS = [*orders(1), *orders(2), *orders(3, pytest.mark.slow)]


@pytest.mark.parametrize("make", [generated, on_numpy])
@pytest.mark.parametrize("names", [order for order in ORDERS if has_one_tangent(*order.values)])
def test_they_nest_in_any_order(names, make):
    def use(t, x, weight):
        function = make(t)
        return nested(t, names, lambda x: function(x, weight) * function(weight, x))(x)

    check(use, (3,), (3,), dtype="float64")


def square(t, **members):
    methods = {
        "forward": lambda x: x * x,
        "setup_context": lambda ctx, x, y: (ctx.save_for_backward(*x), ctx.save_for_forward(*x)),
        "backward": lambda ctx, grad: 2 * grad * ctx.saved_tensors[0],
    }
    methods = {k: staticmethod(v) if callable(v) else v for k, v in (methods | members).items()}
    return type("Square", (t.autograd.Function,), methods).apply


def test_a_jvp_method_passes_outer_tangents_on():
    function = square(minitorch, jvp=lambda ctx, tangent: 2 * tangent * ctx.saved_tensors[0])
    jacfwd = minitorch.func.jacfwd
    assert jacfwd(jacfwd(function))(minitorch.tensor(3.0)) == 2


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, x: t.vmap(square(t))(x),
        lambda t, x: t.vmap(square(t, generate_vmap_rule=True, vmap=lambda *args: 0))(x),
        lambda t, x: t.vmap(square(t, vmap=lambda info, dims, x: x * x))(x),
        lambda t, x: t.vmap(square(t, vmap=lambda info, dims, x: (x * x, (0, 0))))(x),
        lambda t, x: t.func.jvp(square(t), (x,), (x,)),
        lambda t, x: t.func.jvp(square(t, jvp=lambda ctx, v: v[0]), (x,), (x,)),
        lambda t, x: t.func.jvp(square(t, jvp=lambda ctx, v: (v, v)), (x,), (x,)),
    ],
)
def test_a_missing_or_wrong_rule_raises(misuse):
    check_raises(misuse, (2, 3))


def test_forward_mode_with_a_context_in_forward_and_in_place():
    def use(t, x, v):
        class Exp(t.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.mark_dirty(x.exp_())
                ctx.save_for_backward(x)
                ctx.result = x.clone()
                return x

            @staticmethod
            def backward(ctx, grad):
                return 3 * grad * ctx.saved_tensors[0]

            @staticmethod
            def jvp(ctx, tangent):
                return tangent.mul_(5 * ctx.result)

        forward_ad = t.autograd.forward_ad
        with forward_ad.dual_level():
            y = forward_ad.make_dual(x, v.detach()) * 2
            assert Exp.apply(y) is y
            return y, forward_ad.unpack_dual(y).tangent.detach()

    check(use, (3,), (3,), dtype="float64")
