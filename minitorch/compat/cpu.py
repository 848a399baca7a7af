"""`cpu`: for code that treats every type of device alike."""

from minitorch.compat.absent import _nothing_to_do

synchronize = set_device = _nothing_to_do


def is_available() -> bool:
    """True."""
    return True


def device_count() -> int:
    """One."""
    return 1


def current_device() -> str:
    """The name "cpu"."""
    return "cpu"
