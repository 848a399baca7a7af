"""Signal processing."""

from minitorch.signal import windows

__all__ = ["windows"]
