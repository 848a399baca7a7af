"""Second names of ops: each is a function, and a method and an in-place form where the op is."""

from minitorch.core.tensor import Tensor
from minitorch.ops.arithmetic import clamp, div
from minitorch.ops.calculus import trapezoid
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import cat, vstack
from minitorch.ops.products import outer
from minitorch.ops.shape import movedim

__all__ = [
    "absolute", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "clip",
    "concat", "concatenate", "divide", "fix", "ger", "greater", "greater_equal", "less",
    "less_equal", "moveaxis", "multiply", "negative", "not_equal", "row_stack", "subtract",
    "swapaxes", "swapdims", "trapz", "true_divide",
]  # fmt: skip

absolute = table.abs
arccos = table.acos
arccosh = table.acosh
arcsin = table.asin
arcsinh = table.asinh
arctan = table.atan
arctan2 = table.atan2
arctanh = table.atanh
clip = clamp
concat = concatenate = cat
divide = true_divide = div
fix = table.trunc
ger = outer
greater = table.gt
greater_equal = table.ge
less = table.lt
less_equal = table.le
moveaxis = movedim
multiply = table.mul
negative = table.neg
not_equal = table.ne
row_stack = vstack
subtract = table.sub
swapaxes = swapdims = table.transpose
trapz = trapezoid

for alias in __all__:
    for suffix in ("", "_"):
        if form := getattr(Tensor, globals()[alias].__name__ + suffix, None):
            setattr(Tensor, alias + suffix, form)
