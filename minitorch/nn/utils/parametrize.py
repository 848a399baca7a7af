"""Tensors of a module that are computed from others whenever they are read."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from minitorch.autograd import no_grad
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.container import ModuleDict, ModuleList
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter

M = TypeVar("M", bound=Module)

_cache: ContextVar[dict[Module, Tensor] | None] = ContextVar("cache", default=None)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Within this block, compute each parametrized tensor only once."""
    token = _cache.set({} if _cache.get() is None else _cache.get())
    try:
        yield
    finally:
        _cache.reset(token)


def _require_alike(value: Any, like: Tensor) -> None:
    if not isinstance(value, Tensor) or (value.shape, value.dtype) != (like.shape, like.dtype):
        raise ValueError(
            f"a parametrization must give a {like.dtype} tensor of shape {list(like.shape)}, "
            "like the one that it replaces. If the change is meant, pass unsafe=True."
        )


class ParametrizationList(ModuleList):
    """The modules that compute a tensor from `original`, or from `original0`, `original1`..."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        self.unsafe = unsafe
        like, sources = original.detach(), _first_originals(self, original)
        self.is_tensor = isinstance(sources, Tensor)
        self.ntensors = 1 if self.is_tensor else len(sources)
        if self.is_tensor:
            original.data = sources  # it keeps its identity, which an optimizer may hold
            _register(self, "original", original)
        else:
            for name, source in zip(_names(self), sources, strict=True):
                trained = isinstance(original, Parameter)
                source = Parameter(source, original.requires_grad) if trained else source
                _register(self, name, source)
        if not unsafe:
            _require_alike(self(), like)

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that they give `value`."""
        if lacking := [type(step).__name__ for step in self if not hasattr(step, "right_inverse")]:
            raise RuntimeError(
                f"cannot assign to a parametrized tensor: {lacking[0]} has no right_inverse. "
                "Define one, or write to the original."
            )
        sources: Any = value
        with no_grad():
            for module in reversed(list(self)):
                sources = module.right_inverse(sources)
        for name, source in zip(
            _names(self), [sources] if self.is_tensor else sources, strict=True
        ):
            getattr(self, name).data = source

    def forward(self) -> Tensor:
        first, *others = self
        value = first(*(getattr(self, name) for name in _names(self)))
        for module in others:
            value = module(value)
        return value


def _names(steps: ParametrizationList) -> list[str]:
    return ["original"] if steps.is_tensor else [f"original{i}" for i in range(steps.ntensors)]


@no_grad()
def _first_originals(steps: ParametrizationList, value: Any) -> Any:
    """A module that implements no `right_inverse` counts as the identity here."""
    for module in reversed(list(steps)):
        if hasattr(module, "right_inverse"):
            with contextlib.suppress(NotImplementedError):
                value = module.right_inverse(value)
    return value


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _computed_attribute(name: str) -> property:
    def get(module: Module) -> Tensor:
        steps, cache = module.parametrizations[name], _cache.get()
        if cache is None:
            return steps()
        if steps not in cache:
            cache[steps] = steps()
        return cache[steps]

    return property(get, lambda module, value: module.parametrizations[name].right_inverse(value))


class _Parametrized:
    """Mixed into the class of a module while it has parametrizations."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise RuntimeError("a parametrized module cannot be pickled. Save its state_dict().")

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        memo[id(self)] = twin = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))  # type: ignore[attr-defined]
        return twin


def _update_class(module: Module) -> None:
    """Properties live on classes, so the module gets a class of its own."""
    plain = type_before_parametrizations(module)
    properties = {name: _computed_attribute(name) for name in module.parametrizations}
    if properties:
        module.__class__ = type(f"Parametrized{plain.__name__}", (plain, _Parametrized), properties)
    else:
        del module.parametrizations
        module.__class__ = plain


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was built as."""
    return type(module).__bases__[0] if isinstance(module, _Parametrized) else type(module)


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor, or with None any, has a parametrization."""
    if not isinstance(module, _Parametrized):
        return False
    return tensor_name is None or tensor_name in module.parametrizations


def register_parametrization(
    module: M, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> M:
    """From now on, reading the tensor gives `parametrization` of what it gave before.

    Assigning to it goes through the parametrization's `right_inverse`.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            current = getattr(module, tensor_name)
            _require_alike(parametrization(current), current)
        module.parametrizations[tensor_name].append(parametrization)
        return module
    original = {**module._parameters, **module._buffers}.get(tensor_name)
    if original is None:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {tensor_name!r}")
    steps = ParametrizationList([parametrization], original, unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = steps
    _update_class(module)
    return module


def remove_parametrizations(module: M, tensor_name: str, leave_parametrized: bool = True) -> M:
    """Make it a plain tensor again: with its computed value, or else with the original one."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{tensor_name!r} of this {type(module).__name__} is not parametrized")
    steps = module.parametrizations[tensor_name]
    if steps.is_tensor:
        tensor = steps.original
        if leave_parametrized:
            tensor.data = steps()
    elif leave_parametrized:
        tensor = steps()
        tensor = Parameter(tensor) if tensor.requires_grad else tensor
    else:
        raise ValueError(f"{tensor_name!r} has several originals; pass leave_parametrized=True")
    del module.parametrizations[tensor_name]
    _update_class(module)
    _register(module, tensor_name, tensor)
    return module
