"""The part of Module that writes and reads state dicts."""

from __future__ import annotations

import functools
import warnings
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from minitorch.autograd import no_grad
from minitorch.autograd.hooks import RemovableHandle
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.hooks import Hook, HookDict, add_hook
from minitorch.nn.modules.members import ModuleMembers
from minitorch.nn.parameter import Parameter, is_lazy

_EXTRA = "_extra_state"
_COMPILED = "__compiled__"  # a flag, not a hook, so that the pickled model still loads in PyTorch


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


class _ReplacingHook(functools.partial[Any]):
    """A hook on `state_dict` whose result, if it has one, stands for the dict."""


def _without_module(hook: Hook, module: ModuleState, *args: Any) -> None:
    hook(*args)


class ModuleState(ModuleMembers):
    """A state dict maps dotted paths to the parameters and persistent buffers."""

    _version = 1  # of a class's keys; the state dict's `_metadata` records it
    _state_dict_pre_hooks: HookDict
    _state_dict_hooks: HookDict
    _load_state_dict_pre_hooks: HookDict
    _load_state_dict_post_hooks: HookDict

    def get_extra_state(self) -> Any:
        """Override this to put any picklable object into the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Override this to take back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the state is gathered."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)`, which may edit the dict."""
        return add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Before loading, call `hook` with the module and `_load_from_state_dict`'s arguments."""
        return add_hook(self._load_state_dict_pre_hooks, hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """After loading, call `hook(module, incompatible_keys)`, which may edit those lists."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    def _register_state_dict_hook(self, hook: Hook) -> RemovableHandle:
        """The older `register_state_dict_post_hook`, whose hook may also return another dict."""
        return add_hook(self._state_dict_hooks, _ReplacingHook(hook))

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        """The older `register_load_state_dict_pre_hook`, which passes the module only if asked."""
        hook = hook if with_module else functools.partial(_without_module, hook)
        return add_hook(self._load_state_dict_pre_hooks, hook)

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The state, in tensors that share the module's memory; detached unless `keep_vars`."""
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                path = f"{prefix}{name}."
                child.state_dict(destination=destination, prefix=path, keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            result = hook(self, destination, prefix, metadata)
            if isinstance(hook, _ReplacingHook) and result is not None:
                destination = result
        return destination

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _own_state(self).items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not ModuleState.get_extra_state:
            destination[prefix + _EXTRA] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy a state dict's values in, or with `assign` take its tensors themselves.

        Returns the keys that only one side has. With `strict`, there may be none.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict needs a dict, but got a {type(state_dict).__name__}")
        all_metadata = getattr(state_dict, "_metadata", {})
        keys = _IncompatibleKeys([], [])
        errors: list[str] = []

        def load(module: ModuleState, state: dict[str, Any], prefix: str) -> None:
            if _COMPILED in vars(module):
                state, prefix = _as_compiled(state, prefix)
            metadata = dict(all_metadata.get(prefix[:-1], {}))
            if assign:
                metadata["assign_to_params_buffers"] = True
            module._load_from_state_dict(state, prefix, metadata, True, *keys, errors)
            for name, child in module._modules.items():
                if child is not None:
                    path = f"{prefix}{name}."
                    load(child, {k: v for k, v in state.items() if k.startswith(path)}, path)
            for hook in module._load_state_dict_post_hooks.values():
                hook(module, keys)

        load(self, dict(state_dict), "")
        mismatches = [
            f"{kind} key(s) in state_dict: " + ", ".join(f'"{name}"' for name in names) + ". "
            for kind, names in zip(("Missing", "Unexpected"), keys, strict=True)
            if strict and names
        ]
        if mismatches or errors:
            heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([heading, *mismatches, *errors]))
        return keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own entries. Override it to accept the keys of older versions."""
        reports = (missing_keys, unexpected_keys, error_msgs)
        for hook in self._load_state_dict_pre_hooks.values():
            hook(self, state_dict, prefix, local_metadata, strict, *reports)
        assign = local_metadata.get("assign_to_params_buffers", False)
        names = list(_own_state(self))
        if type(self).set_extra_state is not ModuleState.set_extra_state:
            names.append(_EXTRA)
        for name in names:
            key = prefix + name
            if key not in state_dict:
                missing_keys += [key] if strict else []
            elif name == _EXTRA:
                self.set_extra_state(state_dict[key])
            elif fault := _load_tensor(self, name, key, state_dict[key], assign):
                error_msgs.append(fault)
        for key in state_dict if strict else ():
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else names):
                unexpected_keys.append(key)


def _own_state(module: ModuleState) -> dict[str, Tensor]:
    left_out = module._non_persistent_buffers_set
    buffers = [entry for entry in module._buffers.items() if entry[0] not in left_out]
    return {name: t for name, t in (*module._parameters.items(), *buffers) if t is not None}


def mark_compiled(module: ModuleState) -> None:
    """Let `module` also load the keys that PyTorch gives a compiled one."""
    vars(module)[_COMPILED] = True


def _as_compiled(state: dict[str, Any], prefix: str) -> tuple[dict[str, Any], str]:
    """If any key below `prefix` is a compiled model's, all keys in that form, and their prefix."""
    inner = f"{prefix}_orig_mod."
    wrapped = {key: value for key, value in state.items() if key.startswith(inner)}
    if not wrapped:
        return state, prefix
    plain = {inner + k.removeprefix(prefix): v for k, v in state.items() if k not in wrapped}
    return plain | wrapped, inner


def _load_tensor(module: ModuleState, name: str, key: str, value: Any, assign: bool) -> str | None:
    """Returns what is wrong with `value`, if it cannot be loaded."""
    own = module._parameters[name] if name in module._parameters else module._buffers[name]
    if not isinstance(value, Tensor):
        return f"{key} must be a Tensor, but the checkpoint has a {type(value).__name__}."
    if is_lazy(value):
        return None if is_lazy(own) else f"{key} is uninitialized in the checkpoint."
    if is_lazy(own):
        own.materialize(value.shape)
    if own.shape == () and value.shape == (1,):  # how old checkpoints hold scalars
        value = value[0]
    if value.shape != own.shape:
        return (
            f"size mismatch for {key}: the checkpoint has shape {list(value.shape)}, "
            f"but the model has {list(own.shape)}."
        )
    if not assign:
        if value.is_meta and not own.is_meta:
            return f"{key} is on the meta device in the checkpoint, so it has no values to load."
        if own.is_meta and not value.is_meta:
            warnings.warn(
                f"load_state_dict: {key} is on the meta device, so copying into it is a no-op. "
                "Pass assign=True, or call to_empty() first.",
                stacklevel=2,
            )
        with no_grad():
            own.copy_(value)
    elif isinstance(own, Parameter):
        value = value if isinstance(value, Parameter) else Parameter(value, False)
        setattr(module, name, value.requires_grad_(own.requires_grad))
    else:
        setattr(module, name, value)
    return None
