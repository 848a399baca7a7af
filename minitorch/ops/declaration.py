"""The one way to declare an op that the table does not: `declare`, on a function of other ops."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from minitorch.core import gate, keys
from minitorch.core.layouts import strided
from minitorch.core.nested import key_of
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, writing

Function = TypeVar("Function", bound=Callable[..., Any])

_VARIANTS = frozenset(("function", "method", "inplace", "out"))
_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


def declare(
    variants: str = "function",
    *,
    name: str | None = None,
    pure: bool = True,
    overridable: bool = True,
) -> Callable[[Function], Function]:
    """Puts a function behind the gate. Its signature is its schema, and its docstring describes it.

    `variants` are as in the table: `function`, `method`, `inplace` and `out`. `name` is for one
    of a family. What is only a method loses a `tensor_` prefix, which keeps a name such as `float`
    free. The gate replays a `pure` op (see `gate.replayed`), and offers an `overridable` one to
    `__torch_function__`.
    """
    forms = set(variants.split(", ")) if variants else set()
    if not forms <= _VARIANTS:
        raise ValueError(f"declare: {variants!r} must list some of {sorted(_VARIANTS)}")

    def install(function: Any) -> Any:
        if name:
            named(name, function)
        op = function.__name__ if "function" in forms else function.__name__.removeprefix("tensor_")
        if "out" in forms:
            function = _with_out(function)
        if "inplace" in forms:
            _add_method(f"{op}_", _in_place(function), pure)
        if "method" in forms:
            _add_method(op, function, pure, overridable)
        return gate.replayed(function, is_public=overridable, is_pure=pure)

    return install


def add_method(name: str, op: Callable[..., Any]) -> None:
    """Make an op of the table a method or an operator of Tensor."""
    _add_method(name, inspect.unwrap(op, stop=inspect.isfunction), pure=True)


def _add_method(
    name: str, function: Callable[..., Any], pure: bool, overridable: bool = True
) -> None:
    bound = gate.replayed(function, is_method=True, is_public=overridable, is_pure=pure)
    bound.__name__, bound.__qualname__, bound.__module__ = name, f"Tensor.{name}", Tensor.__module__
    setattr(Tensor, name, bound)


def attribute(
    setter: Callable[[Tensor, Any], None] | None = None,
    deleter: Callable[[Tensor], None] | None = None,
) -> Callable[[Function], Function]:
    """Make a function a property of Tensor. One that computes a tensor is a declared op."""

    def install(getter: Function) -> Function:
        setattr(Tensor, getter.__name__.removeprefix("tensor_"), property(getter, setter, deleter))
        return getter

    return install


def named(name: str, function: Function) -> Function:
    """One member of a family, under the name that tracebacks and pickles should see."""
    function.__name__ = function.__qualname__ = name
    return function


def _with_out(function: Callable[..., Any]) -> Callable[..., Any]:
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

    signature = inspect.signature(function)
    out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Any)
    parameters = sorted([*signature.parameters.values(), out], key=lambda parameter: parameter.kind)
    vars(call)["__signature__"] = signature.replace(parameters=parameters)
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


def _in_place(function: Callable[..., Any]) -> Callable[..., Tensor]:
    op = f"{function.__name__}_"

    def in_place(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return writing.assign(op, self, lambda x: function(x, *args, **kwargs))

    in_place.__doc__ = f"`{function.__name__}`, in place."
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.name != "out"]
    vars(in_place)["__signature__"] = signature.replace(parameters=parameters)
    return named(op, in_place)
