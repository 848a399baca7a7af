"""`jit`: scripting and tracing hand back the Python object, which runs eagerly."""

from typing import Any, Final, NoReturn, TypeVar

__all__ = [
    "Final", "annotate", "export", "freeze", "ignore", "is_scripting", "is_tracing", "load",
    "optimize_for_inference", "save", "script", "trace", "trace_module", "unused",
]  # fmt: skip

T = TypeVar("T")


def script(obj: T, *args: Any, **kwargs: Any) -> T:
    """The module or function itself."""
    return obj


def trace(func: T, example_inputs: Any = None, *args: Any, **kwargs: Any) -> T:
    """The module or function itself."""
    return func


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """A decorator that changes nothing, with or without arguments."""
    return drop if callable(drop) else script


def annotate(the_type: Any, the_value: T) -> T:
    """The value itself."""
    return the_value


def is_scripting() -> bool:
    """False."""
    return False


def _no_archives(*args: Any, **kwargs: Any) -> NoReturn:
    """Raises: TorchScript archives are not supported."""
    raise NotImplementedError(
        "jit.save and jit.load: minitorch has no TorchScript. Use save(model.state_dict(), path)."
    )


export = unused = freeze = optimize_for_inference = trace_module = script
is_tracing = is_scripting
save = load = _no_archives
