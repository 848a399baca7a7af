"""Every public op of the built package. A build never comes here, so this may import it."""

import importlib
import inspect
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

NAMESPACES = ("", "Tensor", "nn.functional", "nn.grad", "linalg", "sparse", "special")


class Member(NamedTuple):
    """An op under one of its names, or something that a tensor tells about itself."""

    namespace: str
    owner: Any
    name: str
    value: Any

    @property
    def path(self) -> str:
        return f"{self.namespace}.{self.name}".lstrip(".")

    @property
    def function(self) -> Any:
        return self.value.fget if isinstance(self.value, property) else self.value

    @property
    def is_op(self) -> bool:
        """Whether it passes the gate."""
        return isinstance(self.function, importlib.import_module("minitorch._native").core.Function)

    @property
    def is_alias(self) -> bool:
        return self.is_op and self.name != self.function.__name__

    @property
    def description(self) -> str:
        if self.is_alias:
            return f"Another name for `{self.function.__name__}`."
        return " ".join((inspect.getdoc(self.value) or "").partition("\n\n")[0].split())


def members(namespaces: Iterable[str] = NAMESPACES) -> Iterator[Member]:
    """Those that users' tables have added to Tensor are left out."""
    package = importlib.import_module("minitorch")
    for namespace in namespaces:
        is_tensor, path = namespace == "Tensor", f"minitorch.{namespace}".rstrip(".")
        owner = package.Tensor if is_tensor else importlib.import_module(path)
        classes = owner.__mro__[1::-1] if is_tensor else [owner]
        values = {name: value for scope in classes for name, value in vars(scope).items()}
        for name, value in sorted(values.items()):
            member = Member(namespace, owner, name, value)
            if member.is_op:
                if member.function.__wrapped__.__module__.startswith("minitorch."):
                    yield member
            elif is_tensor and not name.startswith("_") and hasattr(owner, name):
                yield member
