"""Calling a module with other parameters and buffers than its own."""

from collections import defaultdict
from collections.abc import Mapping, MutableMapping
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn.modules.module import Module

_MISSING: Any = object()


def functional_call(
    module: Module,
    parameters_and_buffers: Mapping[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """`func.functional_call`, with one dict. What the module assigns meanwhile goes into that."""
    given = dict(parameters_and_buffers)
    if tie_weights or strict:
        own: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
        own.update(module.named_buffers(remove_duplicate=False))
        given = _with_ties(given, own) if tie_weights else given
        if strict and given.keys() != own.keys():
            raise RuntimeError(
                f"functional_call: Missing key(s): {sorted(own.keys() - given.keys())}. "
                f"Unexpected key(s): {sorted(given.keys() - own.keys())}."
            )
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    displaced = {}
    try:
        for name, value in given.items():
            if value is not None and not isinstance(value, Tensor):
                raise TypeError(
                    f"functional_call: {name} is a {type(value).__name__}, not a Tensor"
                )
            displaced[name] = _swap(module, name, value)
        return module(*args, **(kwargs or {}))
    finally:
        for name, original in reversed(displaced.items()):
            last = _swap(module, name, original)
            is_new = last is not parameters_and_buffers.get(name, last)
            if is_new and isinstance(parameters_and_buffers, MutableMapping):
                parameters_and_buffers[name] = last


def _with_ties(given: dict[str, Tensor], own: dict[str, Any]) -> dict[str, Tensor]:
    names_of = defaultdict(list)
    for name, tensor in own.items():
        names_of[id(tensor)].append(name)
    for names in names_of.values():
        values = {id(given[name]): given[name] for name in names if name in given}
        if len(values) > 1:
            raise ValueError(
                f"functional_call got multiple values for keys {names}, which are tied. "
                "Pass one, or use tie_weights=False."
            )
        given |= {name: value for value in values.values() for name in names}
    return given


def _swap(root: Module, path: str, value: Any) -> Any:
    """Put `value` at a dotted path, past the checks of assignment, and return what was there."""
    prefix, _, name = path.rpartition(".")
    owner = root.get_submodule(prefix)
    if name in owner._modules:
        raise TypeError(f"functional_call: {path} is a module, not a Tensor")
    home = next((d for d in (owner._parameters, owner._buffers) if name in d), vars(owner))
    previous = home.get(name, _MISSING)
    if value is _MISSING:
        del home[name]
    else:
        home[name] = value
    return previous
