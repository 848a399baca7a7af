"""What a batching rule works with."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.core.requests import Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.planning.op import Op
from minitorch.rules import Result

if TYPE_CHECKING:
    from minitorch.func.batch import Batch

Rule = Callable[..., Any]
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    """For the primitives with these names, less a leading underscore.

    A rule gets a BatchedCall and the arguments of one sample. It returns each result's samples end
    to end, in any shape if the op's own rule knows theirs, or else NotImplemented.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


class BatchedCall:
    """One call of a primitive under `vmap`. Calling it runs that primitive."""

    def __init__(
        self, batch: Batch, op: Op, requests: Requests, results: tuple[Result, ...]
    ) -> None:
        self.batch, self.op, self.requests, self.results = batch, op, requests, results
        self.size, self.values, self.full = batch.size, batch.values, batch.full

    def __call__(self, *args: Any) -> Any:
        return self.op.call(*args, self.requests)

    def result_shape(self) -> Shape:
        """That of the first result's samples, together."""
        result: Any = self.results[0]
        return (self.size, *getattr(result, "spec", result).shape)

    def varies(self, *args: Any) -> bool:
        """Whether any of these differs between the samples."""
        return any(self.values(x) is not None for x in args)

    def claim(self, target: Tensor) -> None:
        """Make sure that each sample has its own memory in a tensor that the op writes to."""
        if not self.varies(target) and not self.batch.is_temporary(target):
            hint = (
                "Use the out-of-place op, or make the target with new_zeros() of a batched tensor."
            )
            if self.op.name == "batch_norm":
                hint = "Call eval() or func.replace_all_batch_norm_modules_() on the model."
            raise RuntimeError(
                f"vmap: an inplace op cannot write the {self.size} samples' values "
                f"into a tensor of shape {list(target._shape)} that is not batched. {hint}"
            )
        self.batch.admit(target)

    def aligned(self, x: Any, rank: int) -> Any:
        """An argument that broadcasts against a batch as it did against `rank` dimensions."""
        values = self.values(x)
        if values is None:
            return x
        missing = rank - x.ndim
        return values.reshape(self.size, *[1] * missing, *x._shape) if missing else values

    def folded(self, x: Tensor) -> Tensor:
        """(samples, N, ...) as (samples * N, ...)."""
        return self.full(x).flatten(0, 1)

    def unfolded(self, values: Tensor) -> Tensor:
        return values.unflatten(0, (self.size, values._shape[0] // (self.size or 1)))

    def side_by_side(self, x: Tensor) -> Tensor:
        """(samples, N, C, ...) as (N, samples * C, ...)."""
        return self.full(x).transpose(0, 1).flatten(1, 2)

    def taken_apart(self, values: Tensor) -> Tensor:
        channels = values._shape[1] // (self.size or 1)
        return values.unflatten(1, (self.size, channels)).transpose(0, 1)
