"""The release of PyTorch whose behaviour minitorch follows."""

import operator
import re
from collections.abc import Callable
from typing import Any

_VERSION = re.compile(r"v?(\d+(?:\.\d+)*)[._-]?(a|b|rc|dev)?[\w.]*(\+.*)?")


def _rank(version: object) -> tuple[list[int], bool] | None:
    """The release's numbers and whether it is final, or None for what is not a version."""
    text = ".".join(map(str, version)) if isinstance(version, tuple | list) else str(version)
    match = _VERSION.fullmatch(text)
    if not match:
        return None
    release = re.sub(r"(\.0+)+$", "", match[1])  # 2.13.0 is 2.13
    return [int(number) for number in release.split(".")], match[2] is None


def _by_rank(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def method(self: str, other: object) -> bool:
        rank = _rank(other)
        return compare(str(self), other) if rank is None else compare(_rank(self), rank)

    return method


class TorchVersion(str):
    """A string that compares as a version does, with strings and tuples: "2.13" is above "2.9"."""

    __eq__ = _by_rank(operator.eq)  # as in PyTorch, `!=` compares the text
    __lt__, __le__ = _by_rank(operator.lt), _by_rank(operator.le)
    __gt__, __ge__ = _by_rank(operator.gt), _by_rank(operator.ge)
    __hash__ = str.__hash__


__version__ = TorchVersion("2.13.0")
cuda = hip = xpu = None
debug = False
