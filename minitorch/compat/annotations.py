"""`types`: names for annotations."""

import os
from collections.abc import Callable
from typing import IO, Any, TypeVar

from minitorch.core.devices import Device
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Size

__all__ = ["Device", "FileLike", "Number"]

FileLike = str | os.PathLike[str] | IO[bytes]
_size = Size | list[int] | tuple[int, ...]

# PyTorch keeps these elsewhere, and `aliases.MEMBERS` says where.
_Sample = TypeVar("_Sample")
Collate = Callable[[list[_Sample]], Any]
WorkerInit = Callable[[int], None]
