"""Tensors that a module registers when they are assigned to it."""

from typing import Any, Self

from minitorch import ops
from minitorch.core.layouts import strided
from minitorch.core.storage import unblock
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import has_handler, no_override, without_overrides
from minitorch.ops import arguments, pickling


class _ParameterType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if issubclass(type(instance), cls):
            return True
        return cls is Parameter and isinstance(instance, Tensor) and hasattr(instance, "_is_param")


class Parameter(Tensor, metaclass=_ParameterType):
    """A leaf on the memory of `data`, which `Module.parameters()` lists. Ops on it give tensors.

    If the class of `data` has a `__torch_function__`, the result keeps that class, with a mark.
    """

    __torch_function__ = no_override

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        data = ops.empty(0) if data is None else arguments.tensor("Parameter", "data", data)
        if data.layout is strided:
            unblock(data._storage)  # parameters stay plain
        if has_handler(type(data)):
            return _marked(data, requires_grad)
        return pickling.rebuild_tensor(cls, data, requires_grad)

    @without_overrides
    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        """Its own values alone: no gradient, and nothing else that lies in its storage."""
        return pickling.copy_with(self, self.detach().clone(), memo)

    @without_overrides
    def __repr__(self) -> str:
        values = self.detach().requires_grad_(self.requires_grad)
        return f"Parameter containing:\n{values!r}"


def _marked(data: Tensor, requires_grad: bool) -> Any:
    leaf = data.detach()
    if type(leaf) is not type(data):
        raise RuntimeError(
            f"Parameter: detach() of a {type(data).__name__} must give that class again, but gave "
            f"{type(leaf).__name__}. Handle Tensor.detach in its __torch_function__."
        )
    leaf.requires_grad, vars(leaf)["_is_param"] = requires_grad, True
    return leaf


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
