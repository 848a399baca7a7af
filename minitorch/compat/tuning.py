"""Top-level settings that tune what minitorch does not have.

None of them changes a result. A setting is remembered, so that its getter agrees with it.
"""

from minitorch.core import devices
from minitorch.core.modes import mode as thread_mode

__all__ = [
    "are_deterministic_algorithms_enabled", "get_default_device",
    "get_float32_matmul_precision", "get_num_interop_threads", "set_default_device",
    "set_float32_matmul_precision", "set_num_interop_threads",
    "use_deterministic_algorithms",
]  # fmt: skip

_deterministic = False
_matmul_precision = "highest"


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Every CPU kernel is deterministic already. The GPU's sums at repeated indices are not."""
    global _deterministic
    _deterministic = mode


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last given."""
    return _deterministic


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
