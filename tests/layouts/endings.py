"""How a random program ends: backward, perhaps a second derivative, and an optimizer's steps."""

import numpy as np
import torch
from layouts.program import TOLERANCES, Refused, check_padding, largest, read
from layouts.steps import detach, embed
from oracle import dtype_name, values

import minitorch as mt

# With a small `eps`, the underflow of a square in float16 would decide a step.
OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.5}),
    ("SGD", {"momentum": 0.5, "nesterov": True, "maximize": True}),
    ("SGD", {"momentum": 0.5, "dampening": 0.25, "weight_decay": 0.25}),
    ("Adagrad", {"lr_decay": 0.5, "eps": 0.25}),
    ("SparseAdam", {"eps": 0.25}),
    ("Adam", {"amsgrad": True, "eps": 0.25}),
    ("AdamW", {"eps": 0.25}),
    ("Adadelta", {"eps": 0.25}),
    ("Adamax", {"eps": 0.25}),
    ("NAdam", {"eps": 0.25}),
    ("RAdam", {"eps": 0.25}),
    ("RMSprop", {"centered": True, "momentum": 0.5, "eps": 0.25}),
]
TAKE_SPARSE = ("SGD", "Adagrad", "SparseAdam")


def as_array(grad, like):
    """A gradient that never came is zero."""
    return np.zeros(like.shape) if grad is None else read(grad)


def compare_gradients(p, triples):
    """Each is (value, our gradient, PyTorch's). Terms cancel, so the largest sets a floor."""
    expected = [as_array(theirs, x) for x, _, theirs in triples]
    if not all(np.isfinite(array).all() for array in expected):
        raise Refused
    bound = 5 * max(TOLERANCES[dtype] for dtype in [*p.floats, "float32"])
    floor = max(largest(*expected) / 10, 1)
    for (x, ours, _), array in zip(triples, expected, strict=True):
        if ours is not None:
            assert (ours.shape, dtype_name(ours)) == (x.shape, x.dtype), f"gradient of {x}"
            assert ours.is_opaque == x.ours.is_opaque or ours.is_sparse, f"gradient of {x}"
            check_padding(ours)
            p.compared_gradients += 1
        scale = max(largest(array), floor)
        np.testing.assert_allclose(as_array(ours, x), array, 0, bound * scale, err_msg=f"of {x}")


def both(p, what, function):
    """`function(lib, side)`, where `side` gives a value's tensor."""
    p.listing.append(what)
    expected = p.ask_pytorch(lambda t: function(t, lambda x: x.theirs), [], 0)
    with p.ours_running():
        return function(mt, lambda x: x.ours), expected


def seed_for(p, x):
    """A gradient for it, in any layout."""
    return detach(p, p.new(x.shape, x.dtype))


def differentiate(p):
    if p.chance(0.15):  # nothing later makes this table's gradient dense
        embed(p, p.leaf((9, 4), layout="strided"))
    tracked = [x for x in p.values if x.ours.requires_grad and x not in p.leaves and x.ours.numel()]
    roots = tracked[-2:] + p.random.sample(tracked, min(len(tracked), 4))
    leaves = list(p.leaves)
    if not roots:
        raise Refused
    seeds = [seed_for(p, x) for x in roots]
    how = p.choice(["backward", "backward", "accumulate", "some", "twice", "twice"])
    what = f"{how}: {[f'{x.name} by {seed.name}' for x, seed in zip(roots, seeds, strict=True)]}"
    if how in ("backward", "accumulate"):

        def backward(t, side):
            for last in [False, True][how == "backward" :]:
                # PyTorch may take a seed for a leaf's gradient, and then add to it.
                given = [side(x) if t is mt else side(x).clone() for x in seeds]
                t.autograd.backward([*map(side, roots)], given, not last)

        both(p, what, backward)
        compare_gradients(p, [(x, x.ours.grad, x.theirs.grad) for x in leaves] + watched(p))
        p.check_all_values()
        optimize(p, [x for x in leaves if x.ours.grad is not None])
        return

    inputs = leaves if how == "twice" else p.random.sample(leaves, (len(leaves) + 1) // 2)

    def grad(t, side, outputs, seeds, create_graph):
        tensors = [[*map(side, group)] for group in (outputs, inputs, seeds)]
        return t.autograd.grad(*tensors, create_graph=create_graph, allow_unused=True)

    found = both(p, what, lambda t, side: grad(t, side, roots, seeds, how == "twice"))
    compare_gradients(p, list(zip(inputs, *found, strict=True)))
    p.check_all_values()
    if how == "twice":
        for handle in p.hooks:  # which of them a second pass meets depends on each formula
            handle.remove()
        pairs = [pair for pair in zip(*found, strict=True) if all(g is not None for g in pair)]
        firsts = [p.keep(*pair) for pair in pairs]
        directions = [seed_for(p, x) for x in firsts]

        def second(t, side):
            pairs = [
                (x, d) for x, d in zip(firsts, directions, strict=True) if side(x).requires_grad
            ]
            return (
                grad(t, side, *zip(*pairs, strict=True), False) if pairs else [None] * len(inputs)
            )

        found = both(p, f"second: {[d.name for d in directions]}", second)
        compare_gradients(p, list(zip(inputs, *found, strict=True)))


def watched(p):
    """What hooks have kept, and retained gradients."""
    triples = []
    for x, seen in p.watched:
        if x.ours.retains_grad:
            triples.append((x, x.ours.grad, x.theirs.grad))
        else:
            triples.append((x, *(grads[-1] if grads else None for grads in seen)))
    return triples


def optimize(p, leaves):
    name, options = p.choice(OPTIMIZERS)
    if any(x.ours.grad.is_sparse and not x.ours.is_sparse for x in leaves) and p.chance(0.8):
        name = p.choice(TAKE_SPARSE)
        options = p.choice([options for other, options in OPTIMIZERS if other == name])
    if name == "SparseAdam":
        leaves = [x for x in leaves if x.ours.grad.is_sparse and not x.ours.is_sparse]
    elif name != "SGD":
        leaves = [x for x in leaves if not x.ours.is_sparse]
    for x in leaves:
        if x.ours.is_sparse:  # it moves only at its entries
            x.ours.grad = x.ours.grad.sparse_mask(x.ours)
        grad = x.ours.grad
        if name not in TAKE_SPARSE or "weight_decay" in options:
            x.ours.grad = grad.to_dense()
        x.theirs.grad = torch.tensor(read(grad)).to(x.theirs.dtype)
        if name == "SparseAdam":
            index = torch.tensor(grad.coalesce().indices().numpy())
            x.theirs.grad = torch.sparse_coo_tensor(index, x.theirs.grad[tuple(index)], x.shape)
    leaves = [x for x in leaves if x.ours.numel() and largest(values(x.theirs.grad)) < 100]
    clips = name != "SparseAdam" and p.chance(0.3)

    def train(t, side):
        parameters = [*map(side, leaves)]
        if clips:
            t.nn.utils.clip_grad_norm_(parameters, 2.0)
        optimizer = getattr(t.optim, name)(parameters, lr=0.125, **options)
        optimizer.step()
        optimizer.step()

    both(p, f"{name}({[str(x) for x in leaves]}, {options}), {clips=}", train)
    for x in leaves:
        p.listing.append(f"check {x}, with a gradient of layout {x.ours.grad.layout}")
        p.compare(x.ours, x.theirs, leaves if clips else [], largest(values(x.theirs.grad)))
    p.check_all_values()
