"""What a user's class or attribute may replace on a tensor, and what it may not."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

_set = object.__setattr__

_OURS = "minitorch."
_INSIDE_OPS = tuple(
    _OURS + name
    for name in ("kernels.", "linalg", "nn.functional.", "ops.", "planning.", "sparse", "special")
)
# These are the subclass's business, whoever calls them.
_PROTOCOLS = ("__copy__", "__deepcopy__", "__format__", "__getstate__", "__reduce_ex__", "__repr__")

# Each op trusts these, so a value of the user's under such a name would give wrong results.
_RESERVED = frozenset((
    "_adopt", "_alias", "_alias_as", "_blocked", "_channels_last", "_existing_dim", "_geometry",
    "_key", "_order", "_plain_array", "_plain_values", "_require_strided", "_set_layout", "_shape",
    "_spec", "_storage", "_view", "_window", "_wrapped", "_wrapper", "dtype", "layout",
))  # fmt: skip


def refuse_dispatch(cls: type) -> None:
    """Ops would never call it. Libraries may define such a class, but it can have no instances."""
    if hasattr(cls, "__torch_dispatch__"):
        raise NotImplementedError(
            f"{cls.__name__} defines __torch_dispatch__, which minitorch does not support. "
            "Define __torch_function__ instead."
        )


def check_subclass(cls: type, base: type) -> None:
    """Refuse a subclass of Tensor that would break it, and keep its instances from doing so."""
    if hasattr(cls, "__torch_dispatch__"):  # it will have no instances
        return
    for name in _RESERVED:
        if name.startswith("_") and getattr(cls, name) is not getattr(base, name):
            raise _name_is_taken(cls, name)
    if cls.__setattr__ is object.__setattr__:  # Tensor has none: it would slow every op
        setattr(cls, "__setattr__", _guarded_setattr)  # noqa: B010
    for name in {
        name for scope in cls.__mro__ if scope not in base.__mro__ for name in vars(scope)
    }:
        theirs, ours = (inspect.getattr_static(owner, name, None) for owner in (cls, base))
        is_member = hasattr(ours, "__get__") and hasattr(theirs, "__get__") and ours is not theirs
        is_used = hasattr(ours, "is_overridable") or name[0] != "_" or name == "__len__"
        is_settled = name in _PROTOCOLS or isinstance(theirs, _HiddenFromOps)
        if is_member and is_used and not is_settled:
            setattr(cls, name, _hidden_from_ops(theirs, ours))


class _HiddenFromOps:
    """A subclass's own version of a method or property. Inside an op, that of Tensor stands.

    A composed op is replayed for any tensor with the same spec, so no class may change its calls.
    """

    def __init__(self, theirs: Any, ours: Any) -> None:
        self.theirs, self.ours = theirs, ours

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        is_in_op = str(sys._getframe(1).f_globals.get("__name__")).startswith(_INSIDE_OPS)
        return (self.ours if is_in_op else self.theirs).__get__(instance, owner)


class _HiddenProperty(_HiddenFromOps):
    def __set__(self, instance: Any, value: Any) -> None:
        self.theirs.__set__(instance, value)

    def __delete__(self, instance: Any) -> None:
        self.theirs.__delete__(instance)


def _hidden_from_ops(theirs: Any, ours: Any) -> _HiddenFromOps:
    return (_HiddenProperty if hasattr(theirs, "__set__") else _HiddenFromOps)(theirs, ours)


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
        self.getter, self.__name__, self.__doc__ = getter, getter.__name__, getter.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self.getter(instance)
