"""Automatic differentiation."""

import importlib as _importlib
import typing as _typing

from minitorch.autograd import function, graph, multi_hooks
from minitorch.autograd.anomaly import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from minitorch.autograd.entry import backward, grad
from minitorch.autograd.function import Function
from minitorch.autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from minitorch.autograd.numerical import GradcheckError, gradcheck, gradgradcheck

# It needs the engine, which needs `graph`.
vars(graph)["register_multi_grad_hook"] = multi_hooks.register_multi_grad_hook

__all__ = [
    "Function", "GradcheckError", "backward", "detect_anomaly", "enable_grad", "function", "grad",
    "gradcheck", "gradgradcheck", "graph", "inference_mode", "is_anomaly_enabled",
    "is_grad_enabled", "is_inference_mode_enabled", "no_grad", "set_detect_anomaly",
    "set_grad_enabled",
]  # fmt: skip

if _typing.TYPE_CHECKING:
    from minitorch.autograd import forward_ad, functional
else:

    def __getattr__(name: str) -> object:
        if name not in ("forward_ad", "functional"):  # these build on the ops, and so come later
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
        return _importlib.import_module(f"{__name__}.{name}")
