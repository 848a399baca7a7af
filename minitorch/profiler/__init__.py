"""Seeing which kernels run, on which formats, and for how long."""

from minitorch.core.trace import Event, trace

__all__ = ["Event", "trace"]
