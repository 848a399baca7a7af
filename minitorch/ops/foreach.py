"""The `_foreach_*` ops, which apply one op to each tensor of a list."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.norms import vector_norm

_WITH_IN_PLACE_FORMS = """abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min cos cosh
    div erf erfc exp expm1 floor frac lerp lgamma log log10 log1p log2 maximum minimum mul neg pow
    reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc"""
_OTHERS = "clone copy_ max mm norm powsum zero_"


def _scaled(method: str) -> Callable[..., Tensor]:
    def apply(x: Tensor, a: Tensor, b: Tensor, value: Any = 1, scalars: Any = None) -> Tensor:
        return getattr(x, method)(a, b, value=value if scalars is None else scalars)

    return apply


def _powsum(x: Tensor, ord: float = 2, dtype: Any = None) -> Tensor:
    return x.to(dtype).abs().pow(ord).sum()


# The rest are the methods of the same name.
_SPECIAL: dict[str, Callable[..., Tensor]] = {
    **{name: _scaled(name) for name in ("addcdiv", "addcdiv_", "addcmul", "addcmul_")},
    "maximum": table.clamp_min,
    "maximum_": table.clamp_min_,
    "minimum": table.clamp_max,
    "minimum_": table.clamp_max_,
    "norm": lambda x, ord=2, dtype=None: vector_norm(x, ord, dtype=dtype),
    "pow": table.pow,
    "powsum": _powsum,
}


def _columns(op: str, args: Sequence[Any]) -> list[Sequence[Any]]:
    """Each argument, as an item for each call."""
    lengths = {len(arg) for arg in args if isinstance(arg, list | tuple)}
    if not lengths:
        raise TypeError(f"{op}() needs a tuple or list of Tensors")
    if len(lengths) > 1 or 0 in lengths:
        raise RuntimeError(
            f"{op}: the lists must have at least one tensor, and the same number of elements, "
            f"but their lengths are {sorted(lengths)}"
        )
    (count,) = lengths
    return [arg if isinstance(arg, list | tuple) else [arg] * count for arg in args]


def _for_each(name: str) -> Callable[..., Any]:
    op = f"_foreach_{name}"

    def method(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return getattr(arguments.tensor(op, "self", x), name)(*args, **kwargs)

    apply = _SPECIAL.get(name, method)

    def for_each(self: Any, *args: Any, **kwargs: Any) -> Any:
        if name.startswith("addc") and len(args) == 3 and getattr(args[2], "ndim", 0) > 0:
            args = (*args[:2], args[2].tolist())  # a vector of factors
        names, given = list(kwargs), 1 + len(args)
        results = [
            apply(*row[:given], **dict(zip(names, row[given:], strict=True)))
            for row in zip(*_columns(op, (self, *args, *kwargs.values())), strict=True)
        ]
        return self if name.endswith("_") else tuple(results)

    for_each.__doc__ = f"`{name}` of each tensor of a list. Other lists give an item to each call."
    return declare("function", name=op, pure=False)(for_each)


_NAMES = [name + end for name in _WITH_IN_PLACE_FORMS.split() for end in ("", "_")]
OPS = {f"_foreach_{name}": _for_each(name) for name in _NAMES + _OTHERS.split()}
globals().update(OPS)
__all__ = list(OPS)
