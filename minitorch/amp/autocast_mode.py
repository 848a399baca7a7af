"""Regions in which products run in 16 bits. The table's `autocast` keys say which ops are cast."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.core import devices, dtypes
from minitorch.core.modes import mode
from minitorch.core.nested import map_tensors
from minitorch.core.tensor import Tensor


class autocast(ModeChange):
    """Inside, products and convolutions run in `dtype` (bfloat16), and losses in float32.

    A context manager and a decorator. For any device but "cpu" it does nothing.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not is_autocast_available(device_type):
            super().__init__()
            return
        dtype = dtype or get_autocast_dtype(device_type)
        if enabled and dtype not in (dtypes.bfloat16, dtypes.float16):
            message = f"autocast is off, for it casts to bfloat16 or float16, and not to {dtype}"
            warnings.warn(message, stacklevel=2)
            enabled = False
        super().__init__(autocast=dtype if enabled else None)

    def __enter__(self) -> "autocast":  # type: ignore[override]
        super().__enter__()
        return self


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` does anything for this kind of device."""
    if not isinstance(device_type, str):
        raise ValueError(
            f"autocast: device_type is a string, such as 'cpu', but got {device_type!r}"
        )
    return devices.device(device_type).type == "cpu"


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread is inside an `autocast` region for this kind of device."""
    return is_autocast_available(device_type) and mode.autocast is not None


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The dtype of the present `autocast` region, or else the device's default."""
    if is_autocast_available(device_type):
        return mode.autocast or dtypes.bfloat16
    return dtypes.float16


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: dtypes.dtype | None = None,
) -> Callable[..., Any]:
    """For a Function's `forward`. With `cast_inputs`, it gets that dtype in place of autocast."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def cast(tensor: Tensor) -> Tensor:
        is_eligible = tensor.is_floating_point() and tensor.dtype is not dtypes.float64
        return tensor.to(cast_inputs) if is_eligible else tensor

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = mode.autocast
        if cast_inputs is not None and is_autocast_enabled(device_type):
            dtype, args = None, map_tensors(cast, args)
            kwargs = {name: map_tensors(cast, value) for name, value in kwargs.items()}
        ctx._dtype, ctx._fwd_used_autocast = dtype, dtype is not None  # PyTorch takes these too
        with ModeChange(autocast=dtype):
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """For a Function's `backward`: it runs under the autocast that its `custom_fwd` ran under."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any) -> Any:
        with ModeChange(autocast=ctx._dtype if ctx._fwd_used_autocast else None):
            return bwd(ctx, *grads)

    return backward
