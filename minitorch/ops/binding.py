"""What ops need to look like Python's and PyTorch's: operators, overloads and named results."""

import collections
import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.core import overrides
from minitorch.core.tensor import Tensor, from_array

_OPERANDS = (Tensor, float, int, complex, np.number, np.bool_)


def _foreign(other: Any) -> Any:
    """NumPy's arrays and bfloat16 scalars as operands. Anything else is not ours to handle."""
    if isinstance(other, np.ndarray):
        return from_array(other.copy())
    overrides.refuse_dispatch(type(other))
    return other.item() if isinstance(other, np.generic) and other.dtype.kind == "V" else None


def operator(op: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS) and (other := _foreign(other)) is None:
            return NotImplemented
        return op(self, other)

    apply.__module__, apply.__doc__ = op.__module__, f"`{op.__name__.lstrip('_')}`, as an operator."
    return apply


def reflected(op: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    apply = operator(lambda self, other: op(other, self))
    apply.__doc__ = f"`{op.__name__}`, as an operator with the tensor on its right."
    return apply


def overloaded(
    name: str, overloads: Sequence[tuple[Callable[..., bool], Callable[..., Any], str]]
) -> Callable[..., Any]:
    """One function that calls the first overload whose test the arguments pass."""

    def select(*args: Any, **kwargs: Any) -> Any:
        for fits, function, _ in overloads:
            try:
                if not fits(*args, **kwargs):
                    continue
            except TypeError:  # other parameters
                continue
            return function(*args, **kwargs)
        given = [type(a).__name__ for a in args] + [
            f"{k}={type(v).__name__}" for k, v in kwargs.items()
        ]
        raise TypeError(
            f"{name}() received an invalid combination of arguments: got ({', '.join(given)}), "
            "but expected one of:" + "".join(f"\n  {schema}" for _, _, schema in overloads)
        )

    select.__name__ = select.__qualname__ = name
    select.__module__ = overloads[0][1].__module__
    select.__doc__ = "\n\n".join(
        f"{function.__doc__}\n\n    {text}" for _, function, text in overloads
    )
    return select


def named_results(op: str, fields: Sequence[str]) -> Any:
    """The tuple type of an op with several results. It pickles as a plain tuple."""

    def __repr__(self: Any) -> str:
        items = ",\n".join(f"{field}={value!r}" for field, value in zip(fields, self, strict=True))
        return f"torch.return_types.{op}(\n{items})"

    members = {
        "__repr__": __repr__,
        "__reduce__": lambda self: (tuple, (tuple(self),)),
        "__copy__": lambda self: self,
        "__deepcopy__": lambda self, memo: self._make(copy.deepcopy(x, memo) for x in self),
    }
    return type(op, (collections.namedtuple(op, fields),), members)
