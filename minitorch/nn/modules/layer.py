"""Layers that only hand their options to a function."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, dataclass_transform

from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import per_dimension


def describe(module: Module, *names: str, **defaults: Any) -> str:
    """`name=value` for each of `names`, and for each of `defaults` that has another value."""
    changed = [name for name, default in defaults.items() if getattr(module, name) != default]
    return ", ".join(f"{name}={getattr(module, name)!r}" for name in (*names, *changed))


@dataclass_transform(eq_default=False)
class Layer(Module):
    """Declares a layer as a dataclass declares a record:

        class Softplus(Layer, function=F.softplus):
            beta: float = 1.0
            threshold: float = 20.0

    The annotations are the parameters of `__init__`, which keeps them as attributes and calls
    `_settle`. `forward` passes `function` the attributes that its parameters name, and takes
    the other required ones itself. Both are compiled from one line of source, so they have real
    signatures and cost no more than those written by hand.
    """

    _options: ClassVar[tuple[str, ...]] = ()
    _shown: ClassVar[tuple[str, ...] | None] = None  # the options in the repr, if not all
    _rank: ClassVar[int]  # how many spatial dimensions, in a family of 1d, 2d and 3d layers

    def __init_subclass__(cls, function: Callable[..., Any] | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        options = tuple(inspect.get_annotations(cls))
        if options and cls.__module__.startswith(__package__):  # not for a user's subclass
            cls._options = options
            parameters = [f"{name}={name}" if name in vars(cls) else name for name in options]
            settings = ", ".join(f"{name}={name}" for name in options)
            cls._define("__init__", parameters, f"self._start({settings})", dict(vars(cls)))
        if function is not None:
            known = {"training", *cls._options, *dir(cls)}
            wanted = inspect.signature(function).parameters.values()
            operands = [p.name for p in wanted if p.name not in known and p.default is p.empty]
            passed = [f"{p.name}=self.{p.name}" for p in wanted if p.name in known]
            call = f"function({', '.join(operands + passed)})"
            cls._define("forward", operands, call, {"function": function})

    @classmethod
    def _define(
        cls, name: str, parameters: Iterable[str], result: str, scope: dict[str, Any]
    ) -> None:
        exec(f"def {name}(self, {', '.join(parameters)}): return {result}", scope)
        scope[name].__qualname__ = f"{cls.__name__}.{name}"
        setattr(cls, name, scope[name])

    def _start(self, **options: Any) -> None:
        super().__init__()
        vars(self).update(options)
        self._settle()

    def _settle(self) -> None:
        """Check the options, and bring them into their usual form."""

    def _spread(self, *names: str) -> None:
        """Give these options an entry for each dimension."""
        for name in names:
            setattr(self, name, per_dimension(getattr(self, name), self._rank))

    def extra_repr(self) -> str:
        shown = self._options if self._shown is None else self._shown
        if "inplace" not in shown:
            return describe(self, *shown)
        return describe(self, *(name for name in shown if name != "inplace"), inplace=False)
