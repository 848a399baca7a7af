"""Subnormal numbers are kept, unless the user asks for them to be flushed."""

import numpy as np
import pytest
import torch
from native_arrays import threads

import minitorch as mt

TINY = 2.0**-135


def image(t, channels=8):
    return t.rand(4, channels, 12, 12) * TINY


def gradient_through(t, layer, *shape):
    x = t.rand(shape, requires_grad=True)
    y = layer(x)
    y = y[0] if isinstance(y, tuple) else y
    return t.autograd.grad(y, x, t.rand(y.shape) * TINY * 2**7)[0]


def stepped(t, name, **options):
    parameter = (t.rand(40) * TINY).requires_grad_()
    optimizer = getattr(t.optim, name)([parameter], **options)
    for grad in (t.rand(40) * TINY, t.zeros(40), t.zeros(40)):
        parameter.grad = grad
        optimizer.step()
    return parameter


CASES = {
    "matmul": lambda t: (t.rand(150, 200) * TINY) @ t.rand(200, 150),
    "convolution": lambda t: t.conv2d(image(t), t.rand(8, 8, 1, 1)),
    "depthwise": lambda t: t.conv2d(image(t), t.rand(8, 1, 3, 3), groups=8),
    "pooling": lambda t: t.nn.functional.avg_pool2d(image(t), 2),
    "batch_norm": lambda t: t.nn.BatchNorm2d(8).eval()(image(t)).relu(),
    "layer_norm": lambda t: gradient_through(t, t.nn.LayerNorm(20), 5, 20),
    "group_norm": lambda t: gradient_through(t, t.nn.GroupNorm(2, 8), 2, 8, 5, 5),
    "softmax": lambda t: t.tensor([[0.0, -92.0, -95.0]] * 20).softmax(1)[:, 1:],
    "attention": lambda t: t.nn.functional.scaled_dot_product_attention(
        t.rand(1, 1, 8, 8), t.rand(1, 1, 8, 8), t.rand(1, 1, 8, 8) * TINY
    ),
    "lstm": lambda t: gradient_through(t, t.nn.LSTM(8, 8), 3, 2, 8),
    "sgd": lambda t: stepped(t, "SGD", lr=0.5, momentum=0.9),
    "adam": lambda t: stepped(t, "Adam"),
    "rmsprop": lambda t: stepped(t, "RMSprop", momentum=0.9, centered=True),
}


def computed(t, case):
    t.manual_seed(0)
    return CASES[case](t).detach().double().numpy()


@pytest.mark.parametrize("case", CASES)
def test_kernels_keep_them_as_pytorch_does(case):
    expected = computed(torch, case)
    assert expected.any()
    np.testing.assert_allclose(computed(mt, case), expected, 0, 0.01 * np.abs(expected).max())


def test_they_are_flushed_on_every_thread_when_asked_and_only_then():
    left, right = mt.full((300, 300), TINY), mt.ones(300, 300)
    with threads(2):
        try:
            assert mt.set_flush_denormal(True)
            flushed = left @ right, left * 2
        finally:
            assert mt.set_flush_denormal(False)
        assert (left @ right).all()
    assert not any(result.any() for result in flushed)


@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_the_momentum_of_a_dead_unit_decays_to_zero(name, options):
    parameter = mt.ones(20, requires_grad=True)
    optimizer = getattr(mt.optim, name)([parameter], **options)
    for step in range(200):
        parameter.grad = mt.full((20,), 0.0 if step else 1e-30)
        optimizer.step()
    state = optimizer.state[parameter]
    assert not state.get("exp_avg", state.get("momentum_buffer")).any()
