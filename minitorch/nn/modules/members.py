"""The part of Module that keeps its parameters, buffers and children, and walks them.

A member lives in its registry alone, which is a plain dict. Helpers are functions, not methods:
a subclass may use every name that PyTorch's Module leaves free.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from minitorch import _native
from minitorch.autograd.hooks import Hooks
from minitorch.core.tensor import Tensor
from minitorch.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from minitorch.nn.modules.module import Module

REGISTRIES = ("_parameters", "_buffers", "_modules")
REGISTRATION_HOOKS = {registry: Hooks() for registry in REGISTRIES}  # for every module


class ModuleMembers:
    """Assigning a Parameter, a Buffer or a Module to an attribute registers it."""

    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if (cls.__getattr__, cls.__getattribute__) == (_GETATTR, object.__getattribute__):
            _native.members.look_first_in(cls, REGISTRIES)

    def __getattr__(self, name: str) -> Any:
        attributes = self.__dict__
        for registry in REGISTRIES:
            if name in attributes.get(registry, ()):
                return attributes[registry][name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        if isinstance(value, Parameter):
            _vacate(self, name, "_parameters")
            self.register_parameter(name, value)
        elif name in attributes.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, ModuleMembers):
            _vacate(self, name, "_modules")
            _enter(self, "_modules", name, value)
        elif name in attributes.get("_modules", ()):
            _register(self, "_modules", name, value, ModuleMembers, "an nn.Module")
        elif isinstance(value, Buffer):
            _vacate(self, name, "_buffers")
            _assign_buffer(self, name, cast(Tensor, value), value.persistent)
        elif name in attributes.get("_buffers", ()):
            _assign_buffer(self, name, value, name not in self._non_persistent_buffers_set)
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
        members = (name for registry in REGISTRIES for name in vars(self).get(registry, ()))
        return [name for name in {*super().__dir__(), *members} if not name[0].isdigit()]

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name and stays out of the state dict."""
        if isinstance(param, Parameter) and not param.is_leaf:
            raise ValueError(f"parameter {name!r} must be a leaf; compute it in forward() instead")
        _register(self, "_parameters", name, param, Parameter, "an nn.Parameter")

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained. A persistent one is part of the state dict."""
        _register(self, "_buffers", name, tensor, Tensor, "a Tensor")
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        _register(self, "_modules", name, module, ModuleMembers, "an nn.Module")

    def register_module(self, name: str, module: Module | None) -> None:
        """Another name for `add_module`."""
        self.add_module(name, module)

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

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        if not isinstance(found := getattr(self.get_submodule(path), name), Parameter):
            raise AttributeError(f"{target!r} is none of the parameters of this module")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        if name not in (owner := self.get_submodule(path))._buffers:
            raise AttributeError(f"{target!r} is none of the buffers of this module")
        return getattr(owner, name)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Each direct child once, with its name."""
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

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

    def _named_members(
        self,
        get_members_fn: Callable[[Any], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners: Iterable[tuple[str, Any]] = [(prefix, self)]
        if recurse:
            owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, owner in owners:
            for name, member in get_members_fn(owner):
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield _joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their dotted paths."""
        return self._named_members(
            lambda module: module._parameters.items(),
            prefix=prefix,
            recurse=recurse,
            remove_duplicate=remove_duplicate,
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once, even if it is tied."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their dotted paths."""
        return self._named_members(
            lambda module: module._buffers.items(),
            prefix=prefix,
            recurse=recurse,
            remove_duplicate=remove_duplicate,
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))


_GETATTR = ModuleMembers.__getattr__


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _entries(module: ModuleMembers, registry: str, name: str) -> dict[str, Any]:
    if registry not in vars(module):
        raise AttributeError(
            f"cannot assign {name!r} before Module.__init__() call: "
            f"start {type(module).__name__}.__init__ with super().__init__()"
        )
    return vars(module)[registry]


def _vacate(module: ModuleMembers, name: str, destination: str) -> None:
    """Remove whatever else goes by `name`."""
    if name not in _entries(module, destination, name):
        for registry in REGISTRIES:
            vars(module)[registry].pop(name, None)
        module._non_persistent_buffers_set.discard(name)
    vars(module).pop(name, None)


def _register(
    module: ModuleMembers, registry: str, name: str, value: Any, kind: type, expected: str
) -> None:
    entries = _entries(module, registry, name)
    if not isinstance(name, str):
        raise TypeError(f"a member's name must be a string, but got {type(name).__name__}")
    if not name or "." in name:
        raise KeyError(f"a member's name can't be empty or contain '.', but got {name!r}")
    if name not in entries and hasattr(module, name):
        raise KeyError(f"attribute {name!r} already exists")
    if value is not None and not isinstance(value, kind):
        raise TypeError(
            f"cannot assign a {type(value).__name__} as {name!r} of {type(module).__name__}: "
            f"it must be {expected} or None"
        )
    _enter(module, registry, name, value)


def _enter(module: ModuleMembers, registry: str, name: str, value: Any) -> None:
    if value is not None or registry != "_parameters":
        for hook in tuple(REGISTRATION_HOOKS[registry].values()):
            replacement = hook(module, name, value)
            value = value if replacement is None else replacement
    vars(module)[registry][name] = value


def _assign_buffer(module: ModuleMembers, name: str, value: Tensor, persistent: bool) -> None:
    if persistent:  # an override of `register_buffer` may be older than its third argument
        module.register_buffer(name, value)
    else:
        module.register_buffer(name, value, False)
