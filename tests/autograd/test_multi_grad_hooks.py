"""Hooks on several tensors at once, and saving tensors on the CPU."""

import pytest
from oracle import check, check_raises

import minitorch as mt


@pytest.mark.parametrize("mode", ["all", "any"])
def test_a_hook_runs_once_in_each_pass_and_as_early_as_it_can(mode):
    def calls(t, a, b, unused):
        log, c = [], a * 2
        d = c * b
        a.register_hook(lambda grad: log.append("a"))
        handle = t.autograd.graph.register_multi_grad_hook((c, d, unused), log.append, mode=mode)
        d.exp().sum().backward(retain_graph=True)
        c.sum().backward(retain_graph=True)
        d.sum().backward(inputs=[b], retain_graph=True)
        handle.remove()
        t.autograd.grad(d.sum(), b)
        return [list(entry) if isinstance(entry, list | tuple) else entry for entry in log]

    check(calls, (3,), (3,), (3,))


def test_a_gradient_that_never_comes_does_not_hold_up_the_hook():
    class First(mt.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: a.clone())
        backward = staticmethod(lambda ctx, grad: (grad, None))

    a, b, log = mt.ones((), requires_grad=True), mt.ones((), requires_grad=True), []
    mt.autograd.graph.register_multi_grad_hook((a, b), log.append)
    First.apply(a, b).backward()
    assert log == [[1, None]]


def test_an_unknown_mode_raises():
    check_raises(lambda t, x: t.autograd.graph.register_multi_grad_hook([x], print, mode="x"), (1,))


@pytest.mark.parametrize("pin_memory", [False, True])
def test_save_on_cpu(pin_memory):
    def saved(t, x):
        with t.autograd.graph.save_on_cpu(pin_memory):
            return (x * x).exp()

    check(saved, (3,), twice=True)
