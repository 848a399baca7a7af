"""Pointwise ops that are no formulas."""

from minitorch.core.specs import Spec
from minitorch.rules.pointwise import Typing


def ufunc(*args: Spec | int) -> Spec:
    """The tensors promote and broadcast as a formula's do, and the result is a real float."""
    tensors = [arg for arg in args if isinstance(arg, Spec)]
    typing = Typing("a special function", tuple(range(len(tensors))), "float", "float")
    return typing.rule(*tensors)
