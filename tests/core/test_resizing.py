"""A plan that the gate has resized does just what one from the planner does."""

import numpy as np
import pytest
from oracle import tensors_of

import minitorch as mt
from minitorch.core import gate
from minitorch.planning import bodies

F = mt.nn.functional

# Each takes x (a, b, c), a matrix (d, c), a vector (c,) and d indices below a.
RESIZED = {
    "formula": lambda x, w, v, i: (x * v + 1).tanh(),
    "broadcast": lambda x, w, v, i: x.unsqueeze(2) - w,
    "mixed": lambda x, w, v, i: (mt.where(x > 0, x.double(), v), i * 3 % 5),
    "in_place": lambda x, w, v, i: x.clone().mul_(v).add_(2),
    "copies": lambda x, w, v, i: (x.contiguous(), x.half(), mt.zeros_like(x).copy_(v)),
    "linear": lambda x, w, v, i: F.linear(x, w, w[:, 0]),
    "narrow_linear": lambda x, w, v, i: F.linear(x.bfloat16(), w.bfloat16()),
    "batched": lambda x, w, v, i: x @ x.mT,
    "index": lambda x, w, v, i: (x[i], x[i.int(), 0]),
    "index_add": lambda x, w, v, i: x.index_add(0, i, x[i]),
    "embedding": lambda x, w, v, i: F.embedding(i[:, None].expand(-1, 2), x[:, 0]),
    "softmax": lambda x, w, v, i: (x.softmax(-1), x.log_softmax(1)),
    "sums": lambda x, w, v, i: (x.sum(1), x.mean(-1, keepdim=True), x.sum((0, 1)), x.cumsum(1)),
    "layer_norm": lambda x, w, v, i: F.layer_norm(x, v.shape, v, v),
    "layer_norm_of_planes": lambda x, w, v, i: F.layer_norm(x, x.shape[1:]),
}
LAYOUTS = {
    "contiguous": lambda new, a, b, c: new(a, b, c),
    "permuted": lambda new, a, b, c: new(c, a, b).permute(1, 2, 0),
    "gaps": lambda new, a, b, c: new(a, b + a % 2, c + 3)[:, :b, :c],
    "steps": lambda new, a, b, c: new(a, 2 * b, 2 * c)[:, ::2, ::2],
    "expanded": lambda new, a, b, c: new(a, 1, c).expand(a, b, c),
    "overlapping": lambda new, a, b, c: new(a, b + c - 1).unfold(1, c, 1),
}


def run(name, layout, a, b, c, d):
    rng = np.random.default_rng(0)

    def new(*shape):
        return mt.tensor(rng.standard_normal(shape), dtype=mt.float32)

    floats = [x.requires_grad_() for x in (LAYOUTS[layout](new, a, b, c), new(d, c), new(c))]
    results = tensors_of(mt, RESIZED[name](*floats, mt.arange(d) % max(a, 1)))
    sum(y.sin().sum() for y in results if y.requires_grad).backward()
    found = [*results, *[x.grad for x in floats if x.grad is not None]]
    return [(y.shape, y.stride(), y.dtype, y.tolist()) for y in found]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", RESIZED)
def test_other_sizes_give_what_a_cold_cache_gives(name, layout):
    """Few sizes, so that they and their products are often equal by chance."""
    sizes = np.random.default_rng(1).choice([1, 2, 3, 4, 6, 12], (20, 4)).tolist()
    sizes += [(5, 7, 9, 11), (13, 17, 40, 33), (2, 3, 6, 5), (4, 5, 7, 3)]
    warm = [run(name, layout, *each) for each in sizes]
    for each, found in zip(sizes, warm, strict=True):
        gate.forget_plans()
        assert found == run(name, layout, *each), each


def test_new_sizes_need_no_planner(monkeypatch):
    choose, planned = bodies.choose, []
    monkeypatch.setattr(bodies, "choose", lambda call: planned.append(call) or choose(call))
    table = mt.ones(9, 8, requires_grad=True)
    for length in range(10, 20):
        tokens, grad = mt.ones(3, length, dtype=mt.int64), mt.ones(3, length, 9)
        planned.clear()
        hidden = F.layer_norm(F.embedding(tokens, table), (8,)).relu()
        mt.autograd.grad(F.linear(hidden, table).softmax(-1) * 2, hidden, grad)
        assert bool(planned) == (length == 10), [call.op.name for call in planned]


def test_sizes_that_do_not_fit_are_still_refused():
    for size in (4, 5):
        F.linear(mt.ones(3, size) + mt.ones(size), mt.ones(2, size))
    with pytest.raises(RuntimeError, match="do not broadcast"):
        mt.ones(3, 6) + mt.ones(7)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        F.linear(mt.ones(3, 6), mt.ones(2, 7))
