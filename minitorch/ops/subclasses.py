"""Tensors of a user's own class."""

from typing import Any, TypeVar

from minitorch.core import dtypes
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import construct

Subclass = TypeVar("Subclass", bound=Tensor)


def _require_subclass(op: str, cls: Any) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(f"{op}: expected Tensor or a subclass of it, but got {cls!r}")


def _recast(fresh: Tensor, cls: type[Subclass]) -> Subclass:
    """A tensor that nobody else holds, in another class and with the same history."""
    result = fresh._alias_as(cls)
    result._edge, result._base = fresh._current_edge, fresh._base
    if fresh._base is not None:
        result._view_history = fresh._view_history
    return result


@declare("method", pure=False, overridable=False)
def as_subclass(self: Tensor, cls: type[Subclass]) -> Subclass:
    """A view of the whole tensor that is an instance of `cls`. Gradients flow through it."""
    _require_subclass("as_subclass", cls)
    return _recast(self.expand_as(self) if self.layout is strided else self.clone(), cls)


def _make_subclass(cls: type[Subclass], data: Tensor, require_grad: bool = False) -> Subclass:
    """A leaf on the memory of `data` that is an instance of `cls`."""
    _require_subclass("_make_subclass", cls)
    return (
        arguments.tensor("_make_subclass", "data", data)._alias_as(cls).requires_grad_(require_grad)
    )


def _new(cls: type[Tensor], *args: Any, device: Any = None) -> Tensor:
    given = args[0].dtype if args and isinstance(args[0], Tensor) else dtypes.get_default_dtype()
    return _recast(construct(given, *args, device=device), cls)


setattr(Tensor, "__new__", staticmethod(_new))  # noqa: B010
setattr(Tensor, "_make_subclass", staticmethod(_make_subclass))  # noqa: B010
