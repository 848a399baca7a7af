"""The part of Module that keeps its parameters, buffers and children, and walks them."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, cast

from minitorch.core.tensor import Tensor
from minitorch.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from minitorch.nn.modules.module import Module

REGISTRIES = ("_parameters", "_buffers", "_modules")


class Registry(dict[str, Any]):
    """A dict whose entries are also instance attributes of its module.

    So `self.weight` is an ordinary lookup, many times quicker than a trip through `__getattr__`,
    and code that edits `_parameters` or `_modules` directly still has its effect.
    """

    __slots__ = ("_owner",)

    def __init__(self, owner: ModuleMembers, entries: Mapping[str, Any]) -> None:
        self._owner = weakref.ref(owner)  # a cycle would keep the weights until the next collection
        self.update(entries)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        if (owner := self._owner()) is not None:
            vars(owner)[name] = value

    def __delitem__(self, name: str) -> None:
        value = super().pop(name)
        if (owner := self._owner()) is not None and vars(owner).get(name) is value:
            vars(owner).pop(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    # dict's own versions would bypass the two methods above.
    update: Any = MutableMapping.update
    setdefault: Any = MutableMapping.setdefault

    def pop(self, name: str, *default: Any) -> Any:
        if name not in self:
            return super().pop(name, *default)
        value = self[name]
        del self[name]
        return value

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        name = list(self)[-1 if last else 0]
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class ModuleMembers:
    """Assigning a Parameter, a Buffer or a Module to an attribute registers it."""

    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    def __getattr__(self, name: str) -> Any:
        for registry in REGISTRIES:
            if name in vars(self).get(registry, ()):
                return vars(self)[registry][name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        if name in REGISTRIES:
            for stale in attributes.get(name, ()):
                attributes.pop(stale, None)
            attributes[name] = Registry(self, value)
        elif isinstance(value, Parameter):
            self._vacate(name, "_parameters")
            self.register_parameter(name, value)
        elif name in attributes.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, ModuleMembers):
            self._vacate(name, "_modules")
            self._modules[name] = value
        elif name in attributes.get("_modules", ()):
            self.add_module(name, value)
        elif isinstance(value, Buffer):
            self._vacate(name, "_buffers")
            self.register_buffer(name, cast(Tensor, value), value.persistent)
        elif name in attributes.get("_buffers", ()):
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for registry in REGISTRIES:
            if name in vars(self).get(registry, ()):
                del vars(self)[registry][name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name[0].isdigit()]

    def _registry(self, registry: str, name: str) -> dict[str, Any]:
        if registry not in vars(self):
            raise AttributeError(
                f"cannot assign {name!r} before Module.__init__() call: "
                f"start {type(self).__name__}.__init__ with super().__init__()"
            )
        return vars(self)[registry]

    def _vacate(self, name: str, destination: str) -> None:
        """Remove whatever else goes by `name`."""
        if name not in self._registry(destination, name) and name in vars(self):
            ModuleMembers.__delattr__(self, name)

    def _register(self, registry: str, name: str, value: Any, kind: type, expected: str) -> None:
        entries = self._registry(registry, name)
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, but got {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"a member's name can't be empty or contain '.', but got {name!r}")
        if name not in entries and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"cannot assign a {type(value).__name__} as {name!r} of {type(self).__name__}: "
                f"it must be {expected} or None"
            )
        entries[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name and stays out of the state dict."""
        if isinstance(param, Parameter) and not param.is_leaf:
            raise ValueError(f"parameter {name!r} must be a leaf; compute it in forward() instead")
        self._register("_parameters", name, param, Parameter, "an nn.Parameter")

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained. A persistent one is part of the state dict."""
        self._register("_buffers", name, tensor, Tensor, "a Tensor")
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._register("_modules", name, module, ModuleMembers, "an nn.Module")

    register_module = add_module

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path, such as "encoder.layers.0"."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, ModuleMembers):
                raise AttributeError(f"{name!r} in {target!r} is not an nn.Module")
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted path. With `strict`, one must be there already."""
        if not target or not isinstance(module, ModuleMembers):
            raise ValueError(f"set_submodule needs a path and an nn.Module, but got {target!r}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def _member_at(self, target: str, registry: str) -> Any:
        path, _, name = target.rpartition(".")
        entries = getattr(self.get_submodule(path), registry)
        if name not in entries:
            raise AttributeError(f"{target!r} is none of the {registry[1:]} of this module")
        return entries[name]

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._member_at(target, "_parameters")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return self._member_at(target, "_buffers")

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Each direct child once, with its name."""
        return self._named("_modules", "", recurse=False, remove_duplicate=True)

    def children(self) -> Iterator[Module]:
        """Each direct child once."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first, with their dotted paths."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, cast("Module", self)
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """This module and all below it, each once."""
        return (module for _, module in self.named_modules())

    def _named(
        self, registry: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            for name, member in getattr(owner, registry).items():
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield _joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their dotted paths."""
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once, even if it is tied."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their dotted paths."""
        return self._named("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))
