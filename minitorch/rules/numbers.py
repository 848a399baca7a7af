"""Elementwise functions of how numbers are made up."""

from minitorch.core import dtypes, specs
from minitorch.core.specs import Spec


def alike(self: Spec, other: Spec) -> Spec:
    return specs.like(self)


def exponent(self: Spec) -> Spec:
    return specs.like(self, None, dtypes.int32)
