"""The level of forward-mode differentiation. A wrapped tensor's parts are a primal and a tangent.

A tangent lies in memory as its primal does, so that a view of one has a twin on the other.
"""

from __future__ import annotations

from typing import Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.core import layouts, specs
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import Level, Wrapper, level_of
from minitorch.func import custom, tangent_rules
from minitorch.ops.generated import functions as table
from minitorch.planning import routing
from minitorch.planning.op import Op
from minitorch.rules import Result


class Dual(Level):
    def wrap(self, *parts: Tensor) -> Tensor:
        return parts[0]._wrapped(parts[0]._spec, Wrapper(self, parts))

    def make(self, op: str, primal: Tensor, tangent: Tensor) -> Tensor:
        """A tensor with the history of `primal`, and this tangent."""
        if primal._shape != tangent._shape:
            raise RuntimeError(
                f"{op}: the tangent has shape {list(tangent._shape)}, but its primal has "
                f"{list(primal._shape)}"
            )
        if self.parts_of(primal) or self.parts_of(tangent):
            raise RuntimeError(f"{op}: the primal and its tangent must not have tangents already")
        self.check_is_highest(op, primal, tangent)
        dual = self.paired(primal, tangent, is_fresh=True)
        dual._edge = primal._current_edge
        return dual

    def check_is_highest(self, op: str, *tensors: Tensor) -> None:
        if any(level and level.number > self.number for level in map(level_of, tensors)):
            raise RuntimeError(f"{op}: inside a vmap or a jvp, open the dual level inside it too")

    def paired(self, primal: Tensor, tangent: Tensor, is_fresh: bool) -> Tensor:
        """The tangent is copied unless it `is_fresh` and already lies as it should."""
        if primal.layout is not layouts.strided:
            raise NotImplementedError(
                f"forward-mode AD needs strided tensors, not {primal.layout}. Use to_dense() first."
            )
        spec, found = primal._spec, tangent._spec
        are_dense = spec.is_contiguous and found.is_contiguous
        is_alike = found is spec or (
            are_dense
            and (found.key, found.dtype, found.shape) == (spec.key, spec.dtype, spec.shape)
        )
        if not (is_fresh and is_alike):
            tangent = _laid_out(tangent, specs.like(spec, order=specs.order_of(spec)))
        return self.wrap(primal, tangent)

    def primal(self, x: Any) -> Any:
        parts = self.parts_of(x) if isinstance(x, Tensor) else None
        return parts[0] if parts else x

    def tangent(self, x: Any) -> Tensor | None:
        parts = self.parts_of(x) if isinstance(x, Tensor) else None
        return parts[1] if parts else None

    def run(
        self, op: Op, args: tuple[Any, ...], requests: Requests, results: tuple[Result, ...]
    ) -> Any:
        if op.unfused:
            return op.unfused(*args, requests)
        if op.is_composed:
            return routing.composite(op)(args, requests)
        primals = map_tensors(self.primal, args)
        tangents = {
            position: map_tensors(self.tangent, args[position])
            for position in (op.backward.inputs if op.backward else ())
            if any(map(self.parts_of, tensors_in(args[position])))
        }
        if op.mutated and not requests:
            raise NotImplementedError(f"{op.name} has no derivative, but an operand has a tangent")
        if not tangents or (op.returns_mutated and not args[0].dtype.is_inexact):
            found = op.call(*primals, requests)
            return args[0] if op.returns_mutated else found
        if op.returns_mutated and tangent_rules.writes_linearly(op):
            return self._write(op, args, requests)
        found, pushed = tangent_rules.push(op, primals, tangents, requests)
        if op.returns_view and found[0]._storage is primals[0]._storage:
            return self.wrap(found[0], pushed[0])
        taken = {x._storage for x in tensors_in(tuple(tangents.values()))}
        duals = tuple([self.result(*pair, taken) for pair in zip(found, pushed, strict=True)])
        if op.returns_mutated:  # the op has written to a copy
            return self._write(table.COPY__OP, (args[0], duals[0], False), requests)
        return duals

    def result(self, primal: Any, tangent: Tensor | None, taken: set[Any]) -> Any:
        """`taken` has the other tangents' storages, which a later write must not reach."""
        if tangent is None or primal is None or not primal.dtype.is_inexact:
            return primal
        is_fresh = tangent._storage not in taken
        taken.add(tangent._storage)
        return self.paired(primal, tangent, is_fresh)

    def _write(self, op: Op, args: tuple[Any, ...], requests: Requests) -> Tensor:
        self.admit(args[0])
        op.call(*map_tensors(self.primal, args), requests)
        with _tangents_as_temporaries():
            tangent_rules.write(op, args, self.tangent, requests)
        self.follow_parts(args[0])
        return args[0]

    def set_tangent(self, target: Tensor, tangent: Tensor | None) -> Tensor:
        self.admit(target)
        own = target._wrapper.parts[1]
        if tangent is not own:
            with _tangents_as_temporaries():
                own.zero_() if tangent is None else own.copy_(tangent)
        return target

    def widened(self, tensor: Tensor) -> Tensor:
        zeros = tensor.new_empty_strided(tensor._shape, tensor.stride()).zero_()
        return self.wrap(tensor, zeros)

    def apply(self, ctx: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return custom.with_tangents(self, ctx, args, kwargs)

    def expire(self, tensor: Tensor) -> None:
        tensor._adopt(tensor._wrapper.parts[0])


def _tangents_as_temporaries() -> ModeChange:
    """So that a vmap around this level may make them batches, as `jacfwd` needs."""
    return ModeChange(op_began=0)


def _laid_out(tangent: Tensor, spec: Spec) -> Tensor:
    fresh = tangent.new_empty_strided(
        spec.shape, spec.strides, dtype=spec.dtype, device=spec.device
    )
    return fresh.copy_(tangent if spec.dtype.is_complex else tangent.real)
