"""Tensors that a module registers when they are assigned to it."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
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

    __torch_function__: Any = no_override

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


# What a tensor with no shape can do: move, convert, and take part in a state dict.
_WITHOUT_SHAPE = frozenset((
    "__format__", "__get__", "bfloat16", "copy_", "cpu", "cuda", "double", "float", "get_device",
    "half", "is_complex", "is_floating_point", "to", "type",
))  # fmt: skip


def _too_early(what: str) -> str:
    return (
        f"{what}: an uninitialized parameter or buffer has no shape yet. Call its module on a "
        "sample batch first, or load a state dict into it."
    )


class UninitializedTensorMixin(Tensor):
    """A tensor with a dtype and a device, whose shape comes later. Until then ops on it raise."""

    cls_to_become: type[Tensor]

    def materialize(
        self, shape: Sequence[int], device: Device = None, dtype: DType | None = None
    ) -> None:
        """Take memory of `shape`, with arbitrary values, and become an ordinary tensor."""
        device = self.device if device is None else device
        self.data = ops.empty(shape, device=device, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    @property
    def shape(self) -> NoReturn:  # type: ignore[override]
        """Raises, for there is none yet."""
        raise RuntimeError(_too_early("shape"))

    def numel(self) -> NoReturn:
        """Raises, so that no count of parameters silently leaves this one out."""
        raise ValueError(_too_early("numel"))

    def dim(self) -> NoReturn:
        """Raises, for there is no shape yet."""
        raise ValueError(_too_early("dim"))

    def size(self, dim: int | None = None) -> Any:
        """That of an empty vector."""
        return self._alias().size() if dim is None else self._alias().size(dim)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ not in _WITHOUT_SHAPE:
            error = RuntimeError if func.__name__ == "share_memory_" else ValueError
            raise error(_too_early(func.__name__))
        result = no_override(func, types, args, kwargs)
        # A module converts a parameter's data, but replaces a buffer.
        is_new_buffer = func.__name__ != "__get__" and type(result) is Tensor
        return result._alias_as(cls) if is_new_buffer and cls.cls_to_become is Tensor else result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self.requires_grad, self.device, self.dtype)

    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        return pickling.copy_with(self, self.data.clone(), memo)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter with no shape yet. It keeps its identity, so an optimizer may hold it already."""

    cls_to_become = Parameter

    def __new__(
        cls, requires_grad: bool = True, device: Device = None, dtype: DType | None = None
    ) -> Self:
        return pickling.rebuild_tensor(cls, ops.empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer with no shape yet."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Device = None,
        dtype: DType | None = None,
        persistent: bool = True,
    ) -> Self:
        values = ops.empty(0, device=device, dtype=dtype)
        buffer = pickling.rebuild_tensor(cls, values, requires_grad)
        vars(buffer).update(persistent=persistent, _is_buffer=True)
        return buffer


def is_lazy(param: Any) -> bool:
    """Whether it is a parameter or a buffer that has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)
