"""Switches that each thread has for itself."""

import threading
from collections.abc import Callable
from typing import Any

from minitorch.core.dtypes import dtype


class Mode(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.inference = False
        self.autocast: dtype | None = None
        # (pack, unpack), through which tensors saved for backward pass
        self.saved_tensors_hooks: tuple[Callable[..., Any], Callable[..., Any]] | None = None


mode = Mode()
