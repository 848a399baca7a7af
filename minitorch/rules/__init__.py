"""A rule is a pure function from a primitive's arguments to its results' specs, with its checks.

It gets specs in place of tensors, and runs once for each key, so of a number that is an operand it
may ask only whether it is whole and whether a dtype holds it. It returns one of the following for
each result, or None where only the kernel can know.
"""

from typing import NamedTuple

from minitorch.core.specs import Spec


class Slide(NamedTuple):
    """A view moves by `stride` for each unit of an argument, which may lie in [low, high]."""

    argument: int
    stride: int
    low: int
    high: int


class View(NamedTuple):
    """The memory of the first argument, `offset` elements further on. It needs no kernel."""

    spec: Spec
    offset: int = 0
    slide: Slide | None = None
    keeps_format: bool = False


class Loose(NamedTuple):
    """A result that users never see as it is, so that a kernel may choose its strides and dtype."""

    spec: Spec


Result = Spec | View | Loose | None
