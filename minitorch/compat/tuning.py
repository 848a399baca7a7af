"""Top-level settings that tune what minitorch does not have.

None of them changes a result. A setting is remembered, so that its getter agrees with it.
"""

import importlib
from types import ModuleType

from minitorch.compat import accelerator
from minitorch.core import devices
from minitorch.core.modes import mode as thread_mode

__all__ = [
    "are_deterministic_algorithms_enabled", "get_default_device", "get_deterministic_debug_mode",
    "get_device_module", "get_float32_matmul_precision", "get_num_interop_threads",
    "is_deterministic_algorithms_warn_only_enabled", "set_default_device",
    "set_float32_matmul_precision", "set_num_interop_threads", "use_deterministic_algorithms",
]  # fmt: skip

_deterministic = _warn_only = False
_matmul_precision = "highest"


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Every CPU kernel is deterministic already. The GPU's sums at repeated indices are not."""
    global _deterministic, _warn_only
    _deterministic, _warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last given."""
    return _deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """What `use_deterministic_algorithms` was last given as `warn_only`."""
    return _warn_only


def get_deterministic_debug_mode() -> int:
    """Both settings of `use_deterministic_algorithms`: 0 is off, 1 is `warn_only`, and 2 is on."""
    return 0 if not _deterministic else 1 if _warn_only else 2


def set_float32_matmul_precision(precision: str) -> None:
    """Products of float32 matrices always have full precision."""
    global _matmul_precision
    _matmul_precision = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was last given."""
    return _matmul_precision


def set_num_interop_threads(count: int) -> None:
    """Ops run one after another, on the thread that calls them."""


def get_num_interop_threads() -> int:
    """One: ops run on the thread that calls them."""
    return 1


def set_default_device(device: devices.Device) -> None:
    """Make this thread's new tensors on `device`. None is the CPU."""
    thread_mode.device = None if device is None else devices.resolve("set_default_device", device)


def get_default_device() -> devices.device:
    """Where this thread's new tensors are made."""
    return devices.resolve("get_default_device", None)


def get_device_module(device: devices.Device = None) -> ModuleType:
    """`cpu`, `cuda` or the like. With no device, the module of the GPU if there is one."""
    chosen = (accelerator.current_accelerator() or "cpu") if device is None else device
    return importlib.import_module(f"minitorch.{devices.device(chosen).type}")
