"""Building a module without initialising it."""

import inspect
from typing import Any, TypeVar

from minitorch.nn.modules.module import Module

AnyModule = TypeVar("AnyModule", bound=Module)


def skip_init(module_cls: type[AnyModule], *args: Any, **kwargs: Any) -> AnyModule:
    """`module_cls(*args, **kwargs)`, with parameters and buffers that hold arbitrary values.

    It is built on the meta device, so no random numbers are drawn.
    """
    if not (isinstance(module_cls, type) and issubclass(module_cls, Module)):
        raise RuntimeError(f"skip_init: expected a Module class, but got {module_cls!r}")
    parameters = inspect.signature(module_cls).parameters.values()
    if not any(each.name == "device" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise RuntimeError(
            f"skip_init: {module_cls.__name__} must support a 'device' argument. Otherwise, build "
            "it inside `with device('meta')` and call to_empty()."
        )
    device = kwargs.pop("device", None)
    module = module_cls(*args, **kwargs, device="meta")
    return module.to_empty(device="cpu" if device is None else device)
