"""`jit`: nothing is compiled. A function is handed back, and a module gets an eager twin."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any, Final, NoReturn, TypeVar

from minitorch.core.tensor import Tensor
from minitorch.nn.modules.hooks import ModuleHooks
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter

__all__ = [
    "Attribute", "Final", "annotate", "export", "freeze", "ignore", "interface", "is_scripting",
    "is_tracing", "load", "optimize_for_inference", "save", "script", "script_if_tracing", "trace",
    "trace_module", "unused",
]  # fmt: skip

T = TypeVar("T")
M = TypeVar("M", bound=Module)

_LEFT_TO_WORKER = (
    "_parameters", "_buffers", "_call_impl",
    *(name for name in vars(ModuleHooks) if name.startswith("register_")),
)  # fmt: skip


def script(obj: T, *args: Any, **kwargs: Any) -> T:
    """A module with its own mode and attributes, on the same tensors. A function stays itself."""
    return _twin(obj, _unchanged, {}) if isinstance(obj, Module) else obj


def trace(func: Any, example_inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
    """`script`, but the module always computes in the mode that it has now."""
    if isinstance(func, MethodType) and func.__name__ == "forward":
        func = func.__self__ if isinstance(func.__self__, Module) else func
    return _in_fixed_mode(script(func)) if isinstance(func, Module) else func


def trace_module(mod: M, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> M:
    """`trace`, for each of the methods that `inputs` names."""
    return _in_fixed_mode(script(_module("trace_module", mod)), inputs)


def freeze(mod: M, preserved_attrs: list[str] | None = None, optimize_numerics: bool = True) -> M:
    """A module that always evaluates, with copies of the tensors that need no gradient."""
    if _module("freeze", mod).training:
        raise RuntimeError("jit.freeze: the module is in training mode. Call eval() on it first.")
    methods = [n for n in preserved_attrs or () if isinstance(getattr(mod, n, None), MethodType)]
    return _in_fixed_mode(_twin(mod, _constant, {}), methods)


def optimize_for_inference(mod: M, other_methods: list[str] | None = None) -> M:
    """`freeze`, in evaluation mode."""
    return freeze(script(_module("optimize_for_inference", mod)).eval(), other_methods)


def _module(op: str, mod: M) -> M:
    if not isinstance(mod, Module):
        raise RuntimeError(f"jit.{op}: expected a module, but got a {type(mod).__name__}")
    return mod


def _unchanged(value: T) -> T:
    """The function itself."""
    return value


def _constant(tensor: Tensor) -> Tensor:
    values = tensor.detach().clone()
    return Parameter(values, requires_grad=False) if isinstance(tensor, Parameter) else values


def _twin(value: Any, convert: Callable[[Tensor], Tensor], memo: dict[int, Any]) -> Any:
    """A copy of the modules and containers in `value`. Other objects may not allow a copy."""
    if id(value) in memo:
        return memo[id(value)]
    twin: Any
    if isinstance(value, Tensor):
        twin = memo[id(value)] = convert(value)
    elif isinstance(value, Module):
        twin = memo[id(value)] = object.__new__(type(value))
        vars(twin).update({key: _twin(item, convert, memo) for key, item in vars(value).items()})
    elif type(value) in (dict, OrderedDict, list):
        twin = memo[id(value)] = copy.copy(value)
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            twin[key] = _twin(item, convert, memo)
    elif type(value) in (tuple, set):
        twin = type(value)(_twin(item, convert, memo) for item in value)
    elif isinstance(value, MethodType) and isinstance(value.__self__, Module):
        twin = MethodType(value.__func__, _twin(value.__self__, convert, memo))
    else:
        twin = value
    return twin


def _in_fixed_mode(worker: M, methods: Iterable[str] = ()) -> M:
    """A front for `worker`: `train` and `eval` stop there, while loading and `to` reach both."""
    memo: dict[int, Any] = {}
    front = _twin(worker, _unchanged, memo)
    for module in worker.modules():
        shared = {name: getattr(module, name) for name in _LEFT_TO_WORKER}
        vars(memo[id(module)]).update(shared, forward=module._call_impl)
    vars(front).update({name: getattr(worker, name) for name in methods if name != "forward"})
    return front


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """A decorator that changes nothing, with or without arguments."""
    return drop if callable(drop) else _unchanged


def annotate(the_type: Any, the_value: T) -> T:
    """The value itself."""
    return the_value


def Attribute(value: T, type: Any) -> T:
    """The value itself, as a scripted module would hold it."""
    return value


def is_scripting() -> bool:
    """False."""
    return False


def _no_archives(*args: Any, **kwargs: Any) -> NoReturn:
    """Raises: TorchScript archives are not supported."""
    raise NotImplementedError(
        "jit.save and jit.load: minitorch has no TorchScript. Use save(model.state_dict(), path)."
    )


export = unused = interface = script_if_tracing = _overload = _overload_method = _unchanged
is_tracing = is_scripting
save = load = _no_archives
