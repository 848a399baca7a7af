"""`mps` and `xpu`: the answers of a machine without such a device."""

from typing import Any, NoReturn

from minitorch.core.devices import Device


def is_available() -> bool:
    """False: minitorch runs on the CPU and on CUDA."""
    return False


def device_count() -> int:
    """Zero."""
    return 0


def current_accelerator(check_available: bool = False) -> None:
    """None."""


def memory_allocated(device: Device = None) -> int:
    """Zero bytes."""
    return 0


def _nothing_to_do(*args: Any, **kwargs: Any) -> None:
    """Does nothing, for there is no device to act on."""


def _needs_a_device(*args: Any, **kwargs: Any) -> NoReturn:
    """Raises, for there is no device to choose or describe."""
    raise RuntimeError("minitorch has no backend for this device. Use 'cpu' or 'cuda'.")


def set_device(device: Device) -> None:
    """Raises, except for a negative index, which asks for no device."""
    if not (isinstance(device, int) and device < 0):
        _needs_a_device()


is_initialized = is_bf16_supported = is_available
max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated
manual_seed = manual_seed_all = seed = seed_all = _nothing_to_do
synchronize = empty_cache = reset_peak_memory_stats = _nothing_to_do
current_device = current_device_index = _needs_a_device
get_device_name = get_device_capability = get_device_properties = _needs_a_device
set_device_index = set_device
