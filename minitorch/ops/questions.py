"""Small questions about a tensor, which Python values answer."""

from typing import Any

from minitorch.core import shapes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import attribute, declare

__all__ = ["_assert", "is_inference", "is_nonzero", "is_same_size", "is_signed", "typename"]


@declare("function, method", pure=False)
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is not zero."""
    return bool(arguments.tensor("is_nonzero", "input", input))


@declare("function, method")
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape."""
    return input._shape == other._shape


@declare("function, method")
def is_signed(input: Tensor) -> bool:
    """Whether the dtype has negative numbers."""
    return input.dtype.is_signed


@declare("function, method")
def is_inference(input: Tensor) -> bool:
    """False: a tensor made under `inference_mode` is an ordinary tensor."""
    return False


@attribute()
def is_nested(self: Tensor) -> bool:
    """False: there are no nested tensors."""
    return False


@attribute()
def is_quantized(self: Tensor) -> bool:
    """False: there are no quantized tensors."""
    return False


@declare("method")
def dim_order(self: Tensor) -> shapes.Shape:
    """The dimensions as they lie in memory, from the outermost to the innermost."""
    self._require_strided("dim_order")
    return tuple(self._order() or range(self.ndim))


@declare("function", pure=False, overridable=False)
def typename(obj: Any, /) -> str:
    """A tensor's `type()`, or the full name of a class, a function or another object's class."""
    if isinstance(obj, Tensor):
        return obj.type()
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    if module in (None, "builtins"):
        return named.__qualname__
    package, dot, rest = module.partition(".")
    return f"{'torch' if package == 'minitorch' else package}{dot}{rest}.{named.__qualname__}"


@declare("function", pure=False)
def _assert(condition: Any, message: str) -> None:
    """Raise AssertionError unless the condition holds."""
    if not condition:
        raise AssertionError(message)
