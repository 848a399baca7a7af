"""The dtypes that no tensor can have here. Libraries keep tables of them, and ask their limits."""

from typing import NoReturn

from minitorch.compat.placeholders import unsupported
from minitorch.core import dtypes
from minitorch.core.constant import Constant


class NamedDtype(dtypes.dtype):
    """A name and a size. What a tensor would need of it raises."""

    def __init__(self, name: str, itemsize: int = 1) -> None:
        Constant.__init__(self, name)
        self.itemsize, self.is_floating_point = itemsize, name.startswith("float")
        self.is_complex, self.is_signed = name.startswith("complex"), not name.startswith("qu")

    def _raise(self) -> NoReturn:
        raise unsupported(repr(self))

    category = element = is_inexact = key = numpy = property(_raise)


complex32 = chalf = NamedDtype("complex32", 4)
float8_e4m3fn = NamedDtype("float8_e4m3fn")
float8_e4m3fnuz = NamedDtype("float8_e4m3fnuz")
float8_e5m2 = NamedDtype("float8_e5m2")
float8_e5m2fnuz = NamedDtype("float8_e5m2fnuz")
float8_e8m0fnu = NamedDtype("float8_e8m0fnu")
qint8, quint8, qint32 = NamedDtype("qint8"), NamedDtype("quint8"), NamedDtype("qint32", 4)

__all__ = [
    "chalf", "complex32", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "float8_e8m0fnu", "qint8", "qint32", "quint8",
]  # fmt: skip
