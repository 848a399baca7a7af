"""Runs an op that has no sparse kernel for these operands on dense copies, and says so."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests, without_targets
from minitorch.core.tensor import Tensor
from minitorch.kernels.protocol import Route
from minitorch.kernels.sparse import coo, structure
from minitorch.planning.routing import traced

if TYPE_CHECKING:
    from minitorch.planning.op import Op

_PACKAGE = str(Path(__file__).parents[1])
_warned: set[tuple[str, ...]] = set()


class StorageFallbackWarning(UserWarning):
    """An op ran on dense copies of its sparse operands."""


def _assign(target: Tensor, source: Tensor) -> None:
    structure.copy_(target, source, False)


def through_dense(
    op: Op,
    densified: Callable[[Tensor], Tensor] = coo.densified,
    assign: Callable[[Tensor, Tensor], None] = _assign,
) -> Route:
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        _warn_once(op.name, [tensor.layout.name for tensor in tensors_in(args)])
        dense = map_tensors(densified, args)
        results = op.compute(*dense, without_targets(requests))
        for target, written in op.written(args, dense):
            assign(target, written)
        if op.returns_view and results._spec.may_overlap:  # with no base, history could not tell
            return results.detach().clone()
        return results

    return traced(op, "fallback", "densify", route)


def _warn_once(op: str, layouts: list[str]) -> None:
    if (op, *layouts) in _warned:
        return
    _warned.add((op, *layouts))
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):  # blame the user's line
        frame, level = frame.f_back, level + 1
    warnings.warn(
        f"{op} has no sparse kernel for ({', '.join(layouts)}), so it ran on dense copies. "
        "Call to_dense() first to say that this is meant.",
        StorageFallbackWarning,
        stacklevel=level,
    )


def refuse_filling(op: str, target: Tensor, result: Tensor) -> None:
    """A step written by hand must not give a sparse parameter, or its `.data`, new entries."""
    if target.layout.is_sparse and not result.layout.is_sparse:
        is_data = target._version_counter is not target._storage
        if is_data or (target.requires_grad and target.is_leaf):
            raise RuntimeError(
                f"{op}: the result is dense, and would fill in the zeros of a sparse parameter. "
                "Keep a dense operand to its entries with operand.sparse_mask(parameter)."
            )
