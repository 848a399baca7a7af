import pytest
from oracle import check, check_raises

import minitorch as mt


def define(t, forward, backward, **others):
    members = {"forward": forward, "backward": backward, **others}
    return type(
        "Custom", (t.autograd.Function,), {k: staticmethod(v) for k, v in members.items()}
    ).apply


def scaled_exp(t):
    def forward(ctx, x, scale, w):
        y = x.exp()
        ctx.save_for_backward(y, w)
        ctx.scale = scale
        return y, y * w * scale, x.argmax()

    def backward(ctx, first, second, _):
        y, w = ctx.saved_tensors
        assert ctx.needs_input_grad == (True, False, True)
        return first * y + second * y * w * ctx.scale, None, second * y * ctx.scale

    return define(t, forward, backward)


def test_several_outputs_and_second_derivatives():
    check(lambda t, x, w: scaled_exp(t)(x, 2.0, w), (2, 3), (3,), twice=True)


def test_an_unused_outputs_gradient_is_zeros():
    check(lambda t, x, w: scaled_exp(t)(x, 2.0, w)[1], (2, 3), (3,))


def test_returning_the_input_leaves_its_history_alone():
    check(lambda t, x: define(t, lambda ctx, x: x, lambda ctx, grad: -grad)(x) + x * 3, (3,))


def test_mark_dirty_on_a_view():
    def double(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    def run(t, x):
        y = x.clone()
        define(t, double, lambda ctx, grad: 2 * grad)(y[1])
        return y

    check(run, (2, 3))


def test_mark_non_differentiable():
    def forward(ctx, x):
        sign = x.sign()
        ctx.mark_non_differentiable(sign)
        return x.abs(), sign

    check(lambda t, x: define(t, forward, lambda ctx, grad, _: grad)(x), (3,))


def test_setup_context():
    def run(t, x):
        def setup(ctx, inputs, output):
            ctx.save_for_backward(inputs[0])

        def backward(ctx, grad):
            return 2 * grad * ctx.saved_tensors[0]

        return define(t, lambda x: x * x, backward, setup_context=setup)(x)

    check(run, (3,), twice=True)


@pytest.mark.parametrize(
    "backward", [lambda ctx, g: (g, g), lambda ctx, g: g[:2], lambda ctx, g: 1 / 0]
)
def test_a_wrong_backward_raises(backward):
    check_raises(
        lambda t, x: define(t, lambda ctx, x: x * 1, backward)(x).sum().backward(), (3,), grad=True
    )


def test_once_differentiable():
    backward = mt.autograd.function.once_differentiable(lambda ctx, grad: grad * 2)
    x = mt.ones(2, requires_grad=True)
    y = define(mt, lambda ctx, x: x * 2, backward)(x)
    (grad,) = mt.autograd.grad(y.square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        grad.sum().backward()


def test_gradcheck_tells_right_from_wrong():
    x, w = (mt.randn(3, dtype=mt.float64, requires_grad=True) for _ in range(2))
    assert mt.autograd.gradcheck(scaled_exp(mt), (x, 2.0, w))
    assert mt.autograd.gradgradcheck(scaled_exp(mt), (x, 2.0, w))
    wrong = define(mt, lambda ctx, x: x * 2, lambda ctx, grad: grad)
    assert not mt.autograd.gradcheck(wrong, x, raise_exception=False)
    with pytest.raises(mt.autograd.GradcheckError, match="Jacobian mismatch"):
        mt.autograd.gradcheck(wrong, x)


@pytest.mark.parametrize("written", [0, 1])
def test_writing_to_an_output_that_is_a_view_of_the_input_raises(written):
    def run(t, x):
        y = x * 1
        pair = y, define(t, lambda ctx, x: x.view_as(x), lambda ctx, grad: -grad)(y)
        pair[written].mul_(2)
        pair[1].sum().backward()

    check_raises(run, (3,), grad=True)
