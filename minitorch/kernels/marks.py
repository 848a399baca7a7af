"""Decorators by which a kernel tells the dispatcher how it differs from its backend's norm."""

from collections.abc import Callable
from typing import Any, TypeVar

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def on_tensors(kernel: Kernel) -> Kernel:
    """A Strided or CUDA kernel that takes and returns tensors, not arrays: it decides strides."""
    vars(kernel)["on_tensors"] = True
    return kernel


def any_dtype(kernel: Kernel) -> Kernel:
    """A Blocked kernel that is offered more than float32."""
    vars(kernel)["any_dtype"] = True
    return kernel


def any_device(kernel: Kernel) -> Kernel:
    """A CUDA kernel that is offered tensors on the CPU too, and checks their devices itself."""
    vars(kernel)["any_device"] = True
    return kernel
