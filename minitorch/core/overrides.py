"""What a user's class or attribute may replace on a tensor, and what it may not."""

import sys
from collections.abc import Callable
from typing import Any

from minitorch.core.callbacks import callback

_set = object.__setattr__

_OURS = "minitorch."
_PROTOCOLS = ("__torch_function__", "__torch_dispatch__")

# Each op trusts these, so a value of the user's under such a name would give wrong results.
_RESERVED = frozenset((
    "_adopt", "_alias", "_alias_as", "_blocked", "_channels_last", "_existing_dim", "_geometry",
    "_key", "_look", "_order", "_peek", "_require_strided", "_set_layout", "_shape", "_spec",
    "_storage", "_view", "_window", "dtype", "layout",
))  # fmt: skip


@callback
def no_override(*args: Any) -> Any:
    return NotImplemented


@callback
def override(op: Any, args: tuple[Any, ...], keywords: tuple[str, ...]) -> Any:
    for arg in args:
        for item in arg if isinstance(arg, list | tuple) else (arg,):
            refuse_protocols(type(item))


def refuse_protocols(cls: type) -> None:
    """Ops would never call them, and so would silently do something else."""
    for name in _PROTOCOLS:
        if hasattr(cls, name):
            raise NotImplementedError(
                f"{cls.__name__} defines {name}, which minitorch does not support. Call your own "
                "functions in place of the ops that it would change."
            )


def check_subclass(cls: type, base: type) -> None:
    """Refuse a subclass of Tensor that would break it, and keep its instances from doing so."""
    refuse_protocols(cls)
    for name in _RESERVED:
        if name.startswith("_") and getattr(cls, name) is not getattr(base, name):
            raise _name_is_taken(cls, name)
    if cls.__setattr__ is object.__setattr__:  # Tensor has none: it would slow every op
        setattr(cls, "__setattr__", _guarded_setattr)  # noqa: B010


def _guarded_setattr(self: object, name: str, value: Any) -> None:
    if name in _RESERVED and not sys._getframe(1).f_globals.get("__name__", "").startswith(_OURS):
        raise _name_is_taken(type(self), name)
    _set(self, name, value)


def _name_is_taken(cls: type, name: str) -> AttributeError:
    return AttributeError(
        f"{cls.__name__}.{name} cannot be replaced, for the tensor itself needs it. "
        "Choose another name."
    )


class replaceable_property:
    """A property that PyTorch lacks, and that an attribute of the user's therefore hides."""

    def __init__(self, getter: Callable[[Any], Any]) -> None:
        self.getter, self.__doc__ = getter, getter.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self.getter(instance)
