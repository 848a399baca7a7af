"""How one call of a primitive serves a whole batch, in a file for each kind of op."""
# mypy: implicit-reexport

from typing import Any

from minitorch.core import trace
from minitorch.core.nested import as_tuple, map_tensors, tensors_in
from minitorch.core.tensor import Tensor
from minitorch.func.batch_rules import indexing, layers, products, shapes
from minitorch.func.batch_rules.call import RULES, BatchedCall
from minitorch.ops.generated import functions as table
from minitorch.planning import routing

_BY_KIND = {"linalg": products.of_matrices, "pointwise": shapes.pointwise}


def compute(call: BatchedCall, *args: Any) -> Any:
    op = call.op
    rule = _BY_KIND.get(op.kind) or (RULES.get(op.name) if op.is_built_in else None)
    if rule and (found := rule(call, *args)) is not NotImplemented:
        return found
    if op.is_composed:
        return map_tensors(call.full, routing.composite(op)(args, call.requests))
    return loop(call, *args)


def loop(call: BatchedCall, *args: Any) -> Any:
    """One sample at a time."""
    op, operands = call.op, tensors_in(args)
    if not call.size:
        raise RuntimeError(f"vmap: {op.name} runs once for each sample, and so needs at least one")
    cut = {id(x): call.full(x).unbind() for x in operands if call.varies(x)}

    def of_sample(index: int) -> tuple[Any, ...]:
        return as_tuple(
            call(*map_tensors(lambda x: cut[id(x)][index] if id(x) in cut else x, args))
        )

    sizes = tuple([x._shape for x in operands])
    with trace.timing(trace.Event(op.name, "fallback", "vmap_loop", shapes=sizes)):
        samples = list(map(of_sample, range(call.size)))
    if op.returns_mutated:
        return None
    stacked = tuple([_stacked(op.name, results) for results in zip(*samples, strict=True)])
    if op.returns_view:  # but this is a copy, and a write to it would be lost
        tensors_in(stacked)[0]._storage.is_writable = False
    return stacked


def _stacked(op: str, results: tuple[Any, ...]) -> Tensor | None:
    if results[0] is None:
        return None
    if len(sizes := {result._shape for result in results}) > 1:
        raise RuntimeError(f"vmap: {op} gives the samples different shapes: {sorted(sizes)}")
    return table._stack(results, 0)


def draw(call: BatchedCall, *args: Any) -> Any:
    """A random op. Its first argument may be what it fills, or only give the shape."""
    op, randomness = call.op, call.batch.randomness
    if randomness == "error":
        raise RuntimeError(
            f"vmap: called random operation {op.name} while in randomness error mode. Pass "
            "randomness='different' or 'same' to vmap, or draw the numbers outside it."
        )
    if randomness == "different":
        if op.returns_mutated:
            call.claim(args[0])
        if not tensors_in(args):
            return loop(call, *args)
        rank = max(x.ndim for x in tensors_in(args))
        return call(*map_tensors(lambda x: call.aligned(call.batch.wrap(call.full(x)), rank), args))
    first, *others = args
    is_model = op.returns_mutated or op.name == "dropout_mask"
    if call.varies(*tensors_in(others if is_model else args)):
        raise RuntimeError(
            f"vmap: {op.name} cannot draw the same numbers for samples whose parameters differ. "
            "Pass randomness='different'."
        )
    if (values := call.values(first)) is None:
        return map_tensors(call.full, call(*args))
    drawn = call(table._empty_like(values[0], first.dtype, None), *others)
    return values.copy_(drawn) if op.returns_mutated else call.full(drawn).clone()
