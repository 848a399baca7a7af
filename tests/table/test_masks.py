"""What a function cuts off stays cut off, even if it is infinite or NaN."""

import numpy as np
import pytest
import torch
from table.formula_samples import CONSTANT, ENTRIES, FLOATING, shapes, spelling

import minitorch

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FUNCTIONS = {
    name: (spelling(name), len(shapes(name, ())))
    for name in FLOATING
    if name not in CONSTANT and ENTRIES[name].derivatives and "cross_entropy" not in name
} | {
    "fmax": (lambda t, a, b: t.fmax(a, b), 2),
    "fmin": (lambda t, a, b: t.fmin(a, b), 2),
    "logit": (lambda t, a: a.logit(0.1), 1),
    "frac": (lambda t, a: a.frac(), 1),
    "relu6": (lambda t, a: t.nn.functional.relu6(a), 1),
    "selu": (lambda t, a: t.nn.functional.selu(a), 1),
    "hardshrink": (lambda t, a: t.nn.functional.hardshrink(a), 1),
}


def gradients(t, function, arrays, incoming, create_graph):
    leaves = [t.tensor(x, requires_grad=True) for x in arrays]
    result = function(t, *leaves)
    found = t.autograd.grad(result, leaves, t.full_like(result, incoming), True, create_graph)
    return np.array([x.detach().numpy() for x in found])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_gradient_is_finite_wherever_pytorchs_is(name):
    function, count = FUNCTIONS[name]
    numbers = [-np.inf, -1e30, -200, -4, -1, -0.2, 0, 0.2, 1, 7, 200, 1e30, np.inf]
    for dtype, create_graph in [("float32", False), ("float32", True), ("float64", False)]:
        arrays = [x.ravel().astype(dtype) for x in np.meshgrid(*[numbers] * count)]
        for incoming in (1, 0, np.inf, np.nan):
            ours = gradients(minitorch, function, arrays, incoming, create_graph)
            theirs = gradients(torch, function, arrays, incoming, False)
            leaks = (np.isfinite(theirs) & ~np.isfinite(ours)).any(0)
            assert not leaks.any(), (dtype, create_graph, incoming, np.array(arrays).T[leaks])
