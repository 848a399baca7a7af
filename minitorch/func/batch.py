"""The level of `vmap`. A wrapped tensor's one part holds all the samples, along dimension 0."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.core import layouts, specs
from minitorch.core.modes import mode
from minitorch.core.nested import as_tuple
from minitorch.core.requests import Requests
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import Level, Wrapper, batched_like
from minitorch.func import batch_rules, custom
from minitorch.func.batch_rules.call import BatchedCall
from minitorch.planning.op import Op
from minitorch.rules import Result
from minitorch.utils import _pytree as pytree


class Batch(Level):
    is_batch = True

    def __init__(self, size: int, randomness: str = "error") -> None:
        self.size, self.randomness = size, randomness

    def another(self) -> Batch:
        return Batch(self.size, self.randomness)

    def wrap(self, *parts: Tensor) -> Tensor:
        (values,) = parts
        if values.is_sparse:
            raise NotImplementedError(
                "vmap: a batch cannot be sparse, nor have sparse gradients. Call to_dense() first."
            )
        if values.layout is not layouts.strided:
            values = values.to_dense()
        spec = values._spec
        sample = specs.viewed(spec, spec.shape[1:], spec.strides[1:])
        return values._wrapped(sample, Wrapper(self, (values,)))

    def values(self, x: Any) -> Tensor | None:
        """The samples of `x`, or None if it is the same for all."""
        parts = self.parts_of(x) if isinstance(x, Tensor) else None
        return parts[0] if parts else None

    def full(self, x: Tensor) -> Tensor:
        """The samples of `x`. If it is the same for all, they share its memory."""
        values = self.values(x)
        return x.expand(self.size, *x._shape) if values is None else values

    def samples(self, tree: Any, dims: Any) -> Any:
        """Wrap the tensors in those parts of `tree` for which `dims` has a 0, and not None."""

        def wrapped(dim: int | None, part: Any) -> Any:
            return part if dim is None else pytree.tree_map_only(Tensor, self.wrap, part)

        return pytree.tree_map(wrapped, dims, tree)

    def dims(self, tree: Any) -> Any:
        """With `unwrapped`, the arguments from which `samples` gives `tree` back."""
        return pytree.tree_map(lambda x: None if self.values(x) is None else 0, tree)

    def unwrapped(self, tree: Any) -> Any:
        return pytree.tree_map(lambda x: x if self.values(x) is None else self.full(x), tree)

    def map(self, function: Callable[..., Any], args: tuple[Any, ...], dims: Any) -> Any:
        """A `vmap` that lets through what is no tensor."""
        with self:
            return pytree.tree_map_only(Tensor, self.full, function(*self.samples(args, dims)))

    def run(
        self, op: Op, args: tuple[Any, ...], requests: Requests, results: tuple[Result, ...]
    ) -> Any:
        call, targets = BatchedCall(self, op, requests, results), op.targets(args)
        if op.is_random:
            with ModeChange(transforms=self.outer):
                found = batch_rules.draw(call, *args)
        else:
            for target in targets:
                call.claim(target)
            found = batch_rules.compute(call, *args)
        for target in targets:
            self.follow_parts(target)
        if op.returns_mutated:
            return args[0]
        return tuple(map(self._as_promised, as_tuple(found), results)) or None

    def _as_promised(self, values: Tensor | None, result: Result) -> Tensor | None:
        """Each sample has the shape and the strides that it would have had alone."""
        if values is None or result is None:
            return values if values is None else self.wrap(values)
        spec = result if isinstance(result, Spec) else result.spec
        if values._shape[1:] != spec.shape or values._shape[0] != self.size:
            values = values.reshape(self.size, *spec.shape)
        if result is spec and values._spec.strides[1:] != spec.strides:
            steps = zip(spec.shape, spec.strides, values._spec.strides[1:], strict=True)
            if any(size > 1 and wanted != found for size, wanted, found in steps):
                values = self._laid_out(values, spec)
        return self.wrap(values)

    def _laid_out(self, values: Tensor, sample: Spec) -> Tensor:
        geometry = (self.size, *sample.shape), (sample.span, *sample.strides)
        return values.new_empty_strided(*geometry).copy_(values)

    def widened(self, tensor: Tensor) -> Tensor:
        return self.wrap(self._laid_out(tensor, tensor._spec))

    def is_temporary(self, tensor: Tensor) -> bool:
        """Whether the running op made it, so that nobody can tell if it becomes a batch."""
        return tensor._storage.serial > mode.op_began

    def like(self, part: Tensor, fresh: Tensor) -> Tensor:
        if fresh.layout is not layouts.strided:
            return fresh
        values = batched_like(part, self._laid_out(fresh.detach(), fresh._spec))
        return self.wrap(values).requires_grad_(fresh.requires_grad)

    def apply(self, ctx: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return custom.batched(self, ctx, args, kwargs)

    def expire(self, tensor: Tensor) -> None:
        raise RuntimeError(
            "this tensor has escaped from inside a vmap that has finished, as through a list, an "
            "attribute or a hook. Return it from the function instead."
        )
