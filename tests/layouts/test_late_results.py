"""Norms and formulas of blocked data wait for the next op, which must show in speed alone."""

import random
import threading

import numpy as np
import pytest
import torch
from layouts.program import read
from oracle import through_convolution

import minitorch as mt
from minitorch import _native

SHAPE = (3, 20, 5, 4)


def blocked(lib=mt, seed=0):
    """A leaf, and a blocked tensor that is made from it."""
    leaf = lib.tensor(np.random.default_rng(seed).standard_normal(SHAPE, np.float32))
    return leaf.requires_grad_(), through_convolution(lib, leaf)


def norm(lib, x):
    return lib.nn.functional.batch_norm(x, None, None, training=True)


@pytest.fixture(autouse=True)
def even_small_steps_wait():
    before = _native.core.set_chain_limits(0, 256)
    yield
    _native.core.set_chain_limits(*before)


WRITES = {
    "formula": lambda x: x.mul_(-2),
    "broadcast formula": lambda x: x.sub_(x.new_ones(20, 1, 1)),
    "sum with itself": lambda x: x.add_(x),
    "copy": lambda x: x.copy_(x.neg()),
    "fill": lambda x: x.fill_(-1),
    "plain kernel": lambda x: x.tril_(),
    "index": lambda x: x[1].neg_(),
    "numpy": lambda x: x.numpy().fill(2),
}


@pytest.mark.parametrize("written", range(4), ids=["input", "addend", "sum", "activation"])
@pytest.mark.parametrize("write", WRITES)
def test_a_write_that_autograd_does_not_see_changes_what_it_does_in_pytorch(write, written):
    def run(lib):
        (_, x), (leaf, skip) = blocked(lib), blocked(lib, 1)
        total = norm(lib, x.detach()) + skip
        tensors = [x, skip, total, total.relu()]
        loss = through_convolution(lib, tensors[3]).sum()
        WRITES[write](tensors[written].data)
        loss.backward()
        return [read(tensor) for tensor in (*tensors, leaf.grad)]

    np.testing.assert_allclose(run(mt), run(torch), atol=1e-5)


@pytest.mark.parametrize("write", sorted(WRITES.keys() - {"index", "numpy"}))
def test_a_write_to_an_opaque_input_leaves_the_norm_alone(write):
    x = blocked()[0].detach().to_opaque("nChw16c")
    expected, y = read(norm(mt, x)), norm(mt, x)
    WRITES[write](x)
    assert np.array_equal(read(y), expected)


def test_the_norm_keeps_the_parameters_that_it_was_given():
    layer, x = mt.nn.BatchNorm2d(20).eval(), blocked()[1]
    expected, y = read(layer(x)), layer(x)
    for tensor in layer.state_dict().values():
        tensor.fill_(3)
    assert np.array_equal(read(y), expected)


def test_relu_still_notices_a_write_to_its_result():
    y = blocked()[1].relu()
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation: ReluBackward0"):
        y.backward(through_convolution(mt, mt.ones(SHAPE)))


def test_a_refused_write_loses_nothing():
    x = blocked()[1].detach()
    expected, y = read(norm(mt, x)), norm(mt, x)
    with pytest.raises((OverflowError, RuntimeError)):
        y.add_(x, alpha=10**400)
    assert np.array_equal(read(y), expected)


def test_threads_may_share_a_late_result():
    x = through_convolution(mt, mt.randn(8, 32, 32, 32))
    expected = read(norm(mt, x))
    for _ in range(10):
        y, found = norm(mt, x), []
        readers = [
            threading.Thread(target=lambda y=y, found=found: found.append(read(y)))
            for _ in range(3)
        ]
        for reader in readers:
            reader.start()
        x.neg_(), x.neg_()
        for reader in readers:
            reader.join()
        assert [np.array_equal(one, expected) for one in found] == [True] * 3


STEPS = [
    *[lambda t, a, b: norm(t, a)] * 4,
    *[lambda t, a, b: a.relu()] * 3,
    lambda t, a, b: norm(t, a).relu_(),
    lambda t, a, b: norm(t, a).add_(b),
    lambda t, a, b: (a * 1).add_(norm(t, b)).relu_(),
    lambda t, a, b: t.nn.functional.group_norm(a, 4),
    lambda t, a, b: t.nn.functional.silu(a),
    lambda t, a, b: t.nn.functional.relu6(a),
    lambda t, a, b: a + b,
    lambda t, a, b: a.sub(b, alpha=0.5),
    lambda t, a, b: a * b.tanh(),
    lambda t, a, b: through_convolution(t, a),
]


def random_program(lib, seed):
    """Every gradient that it computes or shows to a hook, and then every value."""
    draw, seen = random.Random(seed), []
    leaves, tensors = map(list, zip(*(blocked(lib, seed + i) for i in range(2)), strict=True))
    for _ in range(draw.randint(3, 9)):
        tensors.append(draw.choice(STEPS)(lib, draw.choice(tensors[-2:]), draw.choice(tensors)))
        if draw.random() < 0.15:
            tensors[-1].register_hook(seen.append)
    ends = [tensors[-1], draw.choice(tensors)]
    loss = sum((end * blocked(lib, 99 + i)[1].detach()).sum() for i, end in enumerate(ends))
    if draw.random() < 0.25:
        grads = lib.autograd.grad(loss, leaves, create_graph=True, allow_unused=True)
        loss = loss + sum(grad.square().mean() for grad in grads if grad is not None)
    for _ in range(draw.randint(1, 2)):
        loss.backward(retain_graph=True)
    grads = [leaf.grad for leaf in leaves if leaf.grad is not None]
    return [read(tensor) for tensor in (*grads, *tensors)], [read(grad) for grad in seen]


@pytest.mark.parametrize("seed", range(150))
def test_random_programs_that_nobody_watches(seed):
    """The programs of test_random_programs.py read each result at once, so nothing waits there."""
    for found, expected in zip(random_program(mt, seed), random_program(torch, seed), strict=True):
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, 0, 2e-4 * max(np.abs(theirs).max(), 1))
