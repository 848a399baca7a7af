"""What every optimizer has: groups of parameters, state for each parameter, and hooks."""

import copy
import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from minitorch import ops
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.autograd.leaves import clear_grads
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor

ParamsT = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
Group = dict[str, Any]
State = dict[str, Any]
Closure = Callable[[], Any]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()  # the default of an option that every group must give


_stepping: set[int] = set()  # the ids of the optimizers that are inside `step`
_global_pre_hooks, _global_post_hooks = Hooks(), Hooks()

Hook = Callable[..., Any]


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for all optimizers. It runs before their own hooks."""
    return _global_pre_hooks.add(hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for all optimizers. It runs after their own hooks."""
    return _global_post_hooks.add(hook)


class _OwnHooks:
    """An optimizer's hooks, made on first use: unpickling, and wrappers, skip `__init__`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, optimizer: Any, owner: type | None = None) -> Hooks:
        return Hooks() if optimizer is None else vars(optimizer).setdefault(self.name, Hooks())


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked(self: "Optimizer", *args: Any, **kwargs: Any) -> Any:
        if id(self) in _stepping:  # a subclass calls its parent's step
            return step(self, *args, **kwargs)
        for hook in (*_global_pre_hooks.values(), *self._optimizer_step_pre_hooks.values()):
            if (replaced := hook(self, (self, *args), kwargs)) is not None:
                (_, *others), kwargs = replaced
                args = tuple(others)
        self._opt_called = True
        _stepping.add(id(self))
        try:
            loss = step(self, *args, **kwargs)
        finally:
            _stepping.discard(id(self))
        for hook in (*self._optimizer_step_post_hooks.values(), *_global_post_hooks.values()):
            hook(self, (self, *args), kwargs)
        return loss

    return hooked


class Optimizer:
    """The base of optimizers. A subclass passes its default options here, and defines `step`."""

    _opt_called = False
    _optimizer_step_pre_hooks = _OwnHooks()
    _optimizer_step_post_hooks = _OwnHooks()
    _optimizer_state_dict_pre_hooks = _OwnHooks()
    _optimizer_state_dict_post_hooks = _OwnHooks()
    _optimizer_load_state_dict_pre_hooks = _OwnHooks()
    _optimizer_load_state_dict_post_hooks = _OwnHooks()

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        name = type(self).__name__
        if isinstance(params, Tensor):
            raise TypeError(f"{name} takes an iterable of tensors or dicts. Pass [tensor].")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        items: list[Any] = list(params)
        if not items:
            raise ValueError(f"{name}: the optimizer got an empty parameter list")
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owner = next(base for base in cls.__mro__ if "step" in vars(base))
        if owner is cls or not issubclass(owner, Optimizer):  # the step may be a mixin's
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def step(self, closure: Closure | None = None) -> Any:
        """Update the parameters. `closure` computes the loss afresh, which is then returned."""
        raise NotImplementedError(f"{type(self).__name__} defines no step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or else fill it with zeros."""
        for group in self.param_groups:
            clear_grads(group["params"], set_to_none)

    def add_param_group(self, param_group: Group) -> None:
        """Optimize more parameters, with the default of each option that the group leaves out."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group is a dict, but got {type(param_group).__name__}")
        names, params = _names_and_tensors(param_group["params"])
        if self.param_groups and bool(names) != ("param_names" in self.param_groups[0]):
            raise ValueError("either every parameter group has names, or none has")
        if not set(params).isdisjoint(parameters_of(self)):
            raise ValueError("some parameters appear in more than one parameter group")
        if len(set(params)) < len(params):
            message = "a group has duplicate parameters, which each step will update repeatedly"
            warnings.warn(message, stacklevel=3)
        for option, default in self.defaults.items():
            if param_group.setdefault(option, default) is required:
                raise ValueError(f"a parameter group gives no value for the option {option}")
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        self.param_groups.append(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The state and the groups, with numbers in place of the parameters."""
        for hook in tuple(self._optimizer_state_dict_pre_hooks.values()):
            hook(self)
        numbers: dict[Tensor, int] = {}
        for number, p in enumerate(parameters_of(self)):
            numbers.setdefault(p, number)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [numbers[p] for p in group["params"]]}
            for group in self.param_groups
        ]
        state = {numbers[k] if isinstance(k, Tensor) else k: v for k, v in self.state.items()}
        state_dict = {"state": state, "param_groups": groups}
        return _edited(self, state_dict, self._optimizer_state_dict_post_hooks)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from a copy of what `state_dict` gave, here or in PyTorch."""
        state_dict = _edited(self, dict(state_dict), self._optimizer_load_state_dict_pre_hooks)
        saved_groups = copy.deepcopy(state_dict["param_groups"])
        saved_sizes = [len(group["params"]) for group in saved_groups]
        sizes = [len(group["params"]) for group in self.param_groups]
        if saved_sizes != sizes:
            raise ValueError(
                f"load_state_dict: the saved parameter groups have sizes {saved_sizes}, "
                f"but this optimizer's have sizes {sizes}"
            )
        numbers = (number for group in saved_groups for number in group["params"])
        params = dict(zip(numbers, parameters_of(self), strict=True))
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _copy_for(params[key], value) if key in params else value
        for saved, group in zip(saved_groups, self.param_groups, strict=True):
            saved["params"] = group["params"]
            if "param_names" in group:
                saved.setdefault("param_names", group["param_names"])
        self.__setstate__({"state": state, "param_groups": saved_groups})
        for hook in tuple(self._optimizer_load_state_dict_post_hooks.values()):
            hook(self)

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step; it may return new ones of both."""
        return self._optimizer_step_pre_hooks.add(hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return self._optimizer_step_post_hooks.add(hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before the state is gathered."""
        return self._optimizer_state_dict_pre_hooks.add(hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)`, which may edit that dict or return another."""
        return self._optimizer_state_dict_post_hooks.add(hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Before loading, call `hook(optimizer, state_dict)`. It may return another dict."""
        return self._optimizer_load_state_dict_pre_hooks.add(hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return self._optimizer_load_state_dict_post_hooks.add(hook, prepend)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])


def _edited(optimizer: Optimizer, state_dict: State, hooks: Hooks) -> State:
    for hook in tuple(hooks.values()):
        replacement = hook(optimizer, state_dict)
        state_dict = state_dict if replacement is None else replacement
    return state_dict


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [p for group in optimizer.param_groups for p in group["params"]]


def _names_and_tensors(params: Any) -> tuple[list[str], list[Tensor]]:
    if isinstance(params, set):
        raise TypeError("parameters need an order that repeats from run to run: pass a list")
    items = [params] if isinstance(params, Tensor) else list(params)
    names = [item[0] for item in items if isinstance(item, tuple)]
    tensors = [item[1] if isinstance(item, tuple) else item for item in items]
    if names and len(names) != len(items):
        raise ValueError("either every parameter of a group has a name, or none has")
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"an optimizer takes tensors, but got a {type(tensor).__name__}")
        if not (tensor.is_leaf or tensor.retains_grad):
            raise ValueError("can't optimize a non-leaf Tensor. Use detach().requires_grad_().")
    return names, tensors


def _copy_for(p: Tensor, value: Any, key: Any = None) -> Any:
    """Saved state like its parameter: on its device, and in the strides that fast steps need."""
    if isinstance(value, dict):
        return {name: _copy_for(p, item, name) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copy_for(p, item) for item in value)
    if not isinstance(value, Tensor):
        return value
    value = value.detach()
    # Running numbers are read at every step, so they stay on the host.
    is_running_number = key in ("step", "mu_product") or (key in ("eta", "mu") and not value.ndim)
    device = "cpu" if is_running_number else p.device
    if key == "step" or not (p.dtype.is_inexact and value.dtype.category == p.dtype.category):
        return value.to(device, copy=True)
    if value.shape == p.shape and value.layout is strided:
        return ops.empty_like(p).copy_(value)
    return value.to(device, p.dtype, copy=True)
