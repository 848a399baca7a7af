"""What composed ops share with the table's: checks, `out=`, in-place forms and precision."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from minitorch.core import dtypes, gate, keys
from minitorch.core.layouts import strided
from minitorch.core.nested import key_of
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, writing
from minitorch.ops.binding import Function, add_method

Result = TypeVar("Result")

_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


def declare(variants: str = "function", *, pure: bool = True) -> Callable[[Function], Function]:
    """Declares an op that is composed of others. Its signature is its schema.

    `variants` are as in the table: `function`, `method`, `inplace` and `out`. A `tensor_` prefix,
    which keeps a name such as `float` free, goes. The gate replays a `pure` op: see `gate.replayed`.
    """

    def install(function: Any) -> Any:
        if "out" in variants:
            function = composed(function)
        if "inplace" in variants:
            with_in_place(function)
        if "method" in variants:
            add_method(function.__name__.removeprefix("tensor_"), function, pure)
        return gate.replayed(function, is_public=True, is_pure=pure)

    return install


def composed(function: Callable[..., Result]) -> Callable[..., Result]:
    """Refuse other values for `Tensor` parameters, and accept `out`, `axis` and `keepdims`.

    As with the table's ops, one opaque operand makes the results opaque.
    """
    op, code = function.__name__, inspect.unwrap(function).__code__
    tensors = [
        (position, name)
        for position, name in enumerate(code.co_varnames[: code.co_argcount])
        if function.__annotations__[name] is Tensor
    ]

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        for position, name in tensors:
            arguments.tensor(op, name, args[position] if position < len(args) else kwargs.get(name))
        key = key_of(args)
        if kwargs:
            kwargs = {_NUMPY_SPELLINGS.get(name, name): value for name, value in kwargs.items()}
            key |= key_of(kwargs.values())
        result = function(*args, **kwargs)
        if key & keys.OPAQUE and not op.endswith("_"):
            result = _as_opaque(result)
        return result if out is None else _stored(op, result, out)

    return call


def _as_opaque(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple.__new__(type(result), map(_as_opaque, result))
    return result.to_opaque() if isinstance(result, Tensor) and result.layout is strided else result


def _stored(op: str, result: Any, out: Any) -> Any:
    if isinstance(result, Tensor):
        return writing.store(op, result, arguments.tensor(op, "out", out))
    targets = arguments.sequence(op, "out", out, arguments.tensor)
    if len(targets) != len(result):
        raise TypeError(f"{op}(): 'out' must hold {len(result)} tensors, not {len(targets)}")
    stored = [writing.store(op, *pair) for pair in zip(result, targets, strict=True)]
    return tuple.__new__(type(result), stored)


def with_in_place(function: Function) -> Function:
    """Also give Tensor the method, named with a trailing underscore, that writes over itself."""
    op = f"{function.__name__}_"

    def in_place(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return writing.assign(op, self, lambda x: function(x, *args, **kwargs))

    in_place.__name__, in_place.__doc__ = op, f"`{function.__name__}`, in place."
    add_method(op, in_place)
    return function


def widened(input: Tensor) -> Tensor:
    """16-bit floats as float32, so that a function of several steps rounds once."""
    return input.float() if input.dtype in (dtypes.float16, dtypes.bfloat16) else input


def widened_float(op: str, input: Tensor) -> Tensor:
    """`widened`, for an op that refuses integers and bools."""
    if not input.dtype.is_floating_point:
        raise RuntimeError(f"{op} needs a floating-point tensor, not {input.dtype}. Use .float().")
    return widened(input)


def as_float(input: Tensor) -> Tensor:
    """Integers and bools in the default dtype, and floats as they are."""
    return input if input.dtype.is_floating_point else input.to(dtypes.get_default_dtype())


def guarded_power(base: Tensor, exponent: float) -> Tensor:
    """base ** exponent, with a gradient of 0 where base is 0 and the slope is infinite."""
    if not base.requires_grad or exponent >= 1:
        return base.sqrt() if exponent == 0.5 else base.pow(exponent)
    zero = base == 0
    power = base.masked_fill(zero, 1).pow(exponent)
    return power.masked_fill(zero, 0 if exponent > 0 else float("inf"))
