"""Tensors that a module registers when they are assigned to it."""

from typing import Any, Self

from minitorch import ops
from minitorch.core.layouts import strided
from minitorch.core.storage import unblock
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, pickling


class Parameter(Tensor):
    """A leaf on the memory of `data`, which `Module.parameters()` lists."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        data = ops.empty(0) if data is None else arguments.tensor("Parameter", "data", data)
        if data.layout is strided:
            unblock(data._storage)  # parameters stay plain
        return data._alias_as(cls).requires_grad_(requires_grad)

    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        """Its own values alone: no gradient, and nothing else that lies in its storage."""
        return pickling.copy_with(self, self.detach().clone(), memo)

    def __repr__(self) -> str:
        values = self.detach().requires_grad_(self.requires_grad)
        return f"Parameter containing:\n{values!r}"


class _BufferType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and "_is_buffer" in vars(instance)


class Buffer(metaclass=_BufferType):
    """A plain tensor on the memory of `data`, marked so that assigning it registers a buffer."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Tensor:  # type: ignore[misc]
        data = ops.empty(0) if data is None else arguments.tensor("Buffer", "data", data)
        buffer = data.detach().requires_grad_(data.requires_grad)
        vars(buffer).update(persistent=persistent, _is_buffer=True)
        return buffer
