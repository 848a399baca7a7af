"""`types`: names for annotations."""

import os
from typing import IO

from minitorch.core.devices import Device
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Size

__all__ = ["Device", "FileLike", "Number"]

FileLike = str | os.PathLike[str] | IO[bytes]
_size = Size | list[int] | tuple[int, ...]
