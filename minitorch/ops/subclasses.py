"""Tensors of a user's own class."""

from collections.abc import Sequence
from typing import Any, NoReturn

from minitorch.core import dtypes, overrides
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import call_plainly, is_pytorchs, without_overrides
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import construct
from minitorch.ops.generated import functions as table
from minitorch.ops.pickling import Subclass, rebuild_tensor


def _require_subclass(op: str, cls: Any) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(f"{op}: expected Tensor or a subclass of it, but got {cls!r}")


def _recast(fresh: Tensor, cls: type[Subclass]) -> Subclass:
    """A tensor that nobody else holds, in another class and with the same history."""
    overrides.refuse_dispatch(cls)
    result = fresh._alias_as(cls)
    result._edge, result._base = fresh._current_edge, fresh._base
    if fresh._base is not None:
        result._view_history = fresh._view_history
    return result


_copied = without_overrides(table.clone)


def _in_class(tensor: Tensor, cls: type[Subclass]) -> Subclass:
    """An opaque or sparse tensor has no views."""
    return _recast(table._alias(tensor) if tensor.layout is strided else _copied(tensor), cls)


@declare("method", pure=False, overridable=False)
def as_subclass(self: Tensor, cls: type[Subclass]) -> Subclass:
    """A view of the whole tensor that is an instance of `cls`. Gradients flow through it."""
    _require_subclass("as_subclass", cls)
    return _in_class(self, cls)


def _make_subclass(cls: type[Subclass], data: Tensor, require_grad: bool = False) -> Subclass:
    """A leaf on the memory of `data` that is an instance of `cls`."""
    _require_subclass("_make_subclass", cls)
    return rebuild_tensor(cls, arguments.tensor("_make_subclass", "data", data), require_grad)


def _make_wrapper_subclass(cls: type[Tensor], *args: Any, **kwargs: Any) -> NoReturn:
    """Not supported: such a tensor has no values of its own, and needs `__torch_dispatch__`."""
    overrides.refuse_dispatch(cls)
    raise NotImplementedError("_make_wrapper_subclass is not supported. Use _make_subclass.")


@without_overrides
def _new(cls: type[Tensor], *args: Any, device: Any = None) -> Tensor:
    given = args[0].dtype if args and isinstance(args[0], Tensor) else dtypes.get_default_dtype()
    return _recast(construct(given, *args, device=device), cls)


def _torch_function(
    cls: type[Tensor],
    func: Any,
    types: Sequence[type],
    args: Sequence[Any] = (),
    kwargs: Any = None,
) -> Any:
    """Run the op, and give its results this class. A class that is not related is left to try."""
    is_related = types == (cls,) or all(issubclass(cls, other) for other in types)
    if not is_related or is_pytorchs(func):
        return NotImplemented
    return _converted(call_plainly(func, args, kwargs or {}), cls)


def _converted(result: Any, cls: type[Tensor]) -> Any:
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else _in_class(result, cls)
    if isinstance(result, tuple):
        return tuple.__new__(type(result), [_converted(item, cls) for item in result])
    return [_converted(item, cls) for item in result] if type(result) is list else result


setattr(Tensor, "__new__", staticmethod(_new))  # noqa: B010
setattr(Tensor, "__torch_function__", classmethod(_torch_function))  # noqa: B010
setattr(Tensor, "_make_subclass", staticmethod(_make_subclass))  # noqa: B010
setattr(Tensor, "_make_wrapper_subclass", staticmethod(_make_wrapper_subclass))  # noqa: B010
