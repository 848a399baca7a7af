"""Context managers, also usable as decorators, for the calling thread's autograd switches."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from minitorch.core.modes import mode as _mode

Function = TypeVar("Function", bound=Callable[..., Any])


class ModeChange:
    """Sets fields of the thread's mode, and puts them back."""

    def __init__(self, **fields: Any) -> None:
        self._fields = fields
        self._before: list[dict[str, Any]] = []

    def __enter__(self) -> None:
        before = {}
        for name, value in self._fields.items():
            before[name] = getattr(_mode, name)
            setattr(_mode, name, value)
        self._before.append(before)

    def __exit__(self, *exception: object) -> None:
        for name, value in self._before.pop().items():
            setattr(_mode, name, value)

    def __call__(self, function: Function) -> Function:
        fields = self._fields

        def call(*args: Any, **kwargs: Any) -> Any:
            with ModeChange(**fields):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            """The mode holds while the generator runs, and not while it is suspended."""
            steps = function(*args, **kwargs)
            resume, value = steps.send, None
            while True:
                try:
                    with ModeChange(**fields):
                        item = resume(value)
                except StopIteration as end:
                    return end.value
                try:
                    resume, value = steps.send, (yield item)
                except BaseException as error:
                    resume, value = steps.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))


class _BareDecorator(ModeChange):
    """Lets `@no_grad` stand for `@no_grad()`."""

    def __new__(cls, argument: Any = None, **options: Any) -> Any:
        return cls()(argument) if callable(argument) else object.__new__(cls)


class _GradMode(_BareDecorator):
    """Scripts enter these in their inner loops, so they do without ModeChange's generality."""

    _enabled: bool
    _outer: tuple[bool, ...] = ()

    def __init__(self) -> None:
        self._fields = {"grad_enabled": self._enabled}

    def __enter__(self) -> None:
        self._outer += (_mode.grad_enabled,)
        _mode.grad_enabled = self._enabled

    def __exit__(self, *exception: object) -> None:
        _mode.grad_enabled, self._outer = self._outer[-1], self._outer[:-1]


class no_grad(_GradMode):
    """Ops record no history inside."""

    _enabled = False


class enable_grad(_GradMode):
    """Ops record history inside, even under `no_grad`."""

    _enabled = True


class inference_mode(_BareDecorator):
    """Like `no_grad`. Tensors made inside may be used freely afterwards."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__(grad_enabled=not mode, inference=bool(mode))


class set_grad_enabled(ModeChange):
    """Turns recording on or off at once; as a context manager, also turns it back."""

    def __init__(self, mode: bool) -> None:
        super().__init__(grad_enabled=bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self._before:
            super().__enter__()

    def __call__(self, function: Function) -> Function:
        self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether ops on this thread record history."""
    return _mode.grad_enabled


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return _mode.inference
