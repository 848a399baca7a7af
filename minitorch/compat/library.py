"""`library`: ops that other packages define in Python. They run as `ops.<namespace>.<name>`.

For an op with a native kernel, or one that the gate replays, see docs/table.md.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from minitorch import ops
from minitorch.autograd import Function, is_grad_enabled
from minitorch.core import trace
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import wrapper_of
from minitorch.utils._pytree import tree_leaves, tree_map

__all__ = [
    "CustomOpDef", "Library", "custom_op", "define", "impl", "register_autograd", "register_fake",
    "register_kernel", "register_vmap",
]  # fmt: skip

Kernel = Callable[..., Any]
DeviceTypes = str | Iterable[str] | None

_ANY_DEVICE = ("compositeexplicitautograd", "compositeimplicitautograd")  # dispatch keys


class CustomOpDef:
    """An op with a Python function for each type of device, and perhaps a derivative."""

    def __init__(self, name: str, needs_derivative: bool = True) -> None:
        namespace, separator, own_name = name.partition("::")
        if not (separator and namespace.isidentifier() and own_name):
            raise ValueError(f"library: expected a name such as 'namespace::op', got {name!r}")
        home = vars(ops).setdefault(namespace, _Namespace())
        if not isinstance(home, _Namespace):
            raise ValueError(f"library: minitorch uses ops.{namespace}; choose another namespace")
        own_name, _, overload = own_name.partition(".")
        if overload not in ("", "default"):
            raise NotImplementedError(f"library: {name} is an overload; give it a name of its own")
        setattr(home, own_name, self)
        _defined[name] = self
        self.default, self._name, self._needs_derivative = self, name, needs_derivative
        self._kernels: dict[str, Kernel] = {}
        self._backward: Kernel | None = None
        self._setup_context: Kernel | None = None
        self._vmap: Kernel = self._for_each_sample

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._name})>"

    def register_kernel(self, device_types: DeviceTypes, fn: Kernel | None = None, /) -> Any:
        """Set the function for some types of device, or with None for all. Also a decorator."""
        if fn is None:
            return functools.partial(self.register_kernel, device_types)
        is_one = device_types is None or isinstance(device_types, str)
        for key in [device_types or "default"] if is_one else device_types or ():
            key = str(key).lower()
            self._kernels["default" if key in _ANY_DEVICE else key] = fn
        return fn

    def register_fake(self, fn: Kernel, /) -> Any:
        """Set the function for the meta device."""
        return self.register_kernel("meta", fn)

    def register_autograd(
        self, backward: Kernel, /, *, setup_context: Kernel | None = None
    ) -> None:
        """Set the derivative. Both functions are as in an `autograd.Function`."""
        self._backward, self._setup_context = backward, setup_context

    def register_vmap(self, func: Kernel | None = None) -> Any:
        """Set what `vmap` calls in place of a loop, as in a `Function`. Also a decorator."""
        if func is None:
            return self.register_vmap
        self._vmap = func
        return func

    def _for_each_sample(self, info: Any, in_dims: Any, *args: Any, **kwargs: Any) -> Any:
        def sample(index: int) -> Any:
            return tree_map(lambda x, dim: x if dim is None else x[index], args, in_dims)

        with trace.timing(trace.Event(self._name, "fallback", "vmap_loop")):
            outputs = [self(*sample(index), **kwargs) for index in range(info.batch_size)]
        return tree_map(lambda *ys: None if ys[0] is None else ops.stack(ys), *outputs), 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        kernel = self._kernel_for(tensors[0].device.type if tensors else "cpu")
        is_recorded = is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        is_recorded |= any(map(wrapper_of, tensors))
        if not (is_recorded and (self._backward or self._needs_derivative)):
            return kernel(*args, **kwargs)
        bound = inspect.signature(kernel).bind(*args, **kwargs)
        bound.apply_defaults()
        if any(t.requires_grad and all(t is not arg for arg in bound.args) for t in tensors):
            raise NotImplementedError(
                f"{self._name}: a tensor that needs a gradient must be a positional argument of "
                "its own, not one of a list"
            )
        return _Recorded.apply(self, kernel, bound.kwargs, *bound.args)

    def _kernel_for(self, device_type: str) -> Kernel:
        if "autograd" in self._kernels or f"autograd{device_type}" in self._kernels:
            raise NotImplementedError(
                f"{self._name} has a kernel for the key Autograd. Use register_autograd instead."
            )
        if kernel := self._kernels.get(device_type) or self._kernels.get("default"):
            return kernel
        raise NotImplementedError(f"{self._name} has no kernel for the device {device_type!r}")


class _Namespace(SimpleNamespace):
    """`ops.<namespace>`."""


_defined: dict[str, CustomOpDef] = {}


class _Recorded(Function):
    @staticmethod
    def forward(op: CustomOpDef, kernel: Kernel, keywords: Any, *inputs: Any) -> Any:
        output = kernel(*inputs, **keywords)
        if isinstance(output, list):
            raise NotImplementedError(f"{op._name}: return a tuple, for a list has no gradient")
        return output

    @staticmethod
    def setup_context(ctx: Any, given: Any, output: Any) -> None:
        (op, _, keywords), inputs = given[:3], given[3:]
        ctx._custom_op, ctx.needs_input_grad = op, ctx.needs_input_grad[3:]
        if op._setup_context:
            named = {"keyword_only_inputs": keywords} if keywords else {}
            op._setup_context(ctx, inputs, output=output, **named)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *given: Any) -> Any:
        op, _, keywords, *inputs = given
        return op._vmap(info, in_dims[3:], *inputs, **keywords)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        op = ctx._custom_op
        if op._backward is None:
            raise RuntimeError(f"{op._name} has no derivative. Give it one with register_autograd.")
        results = op._backward(ctx, *grads)
        return None, None, None, *(results if isinstance(results, tuple) else [results])


def _find(op: str | CustomOpDef) -> CustomOpDef:
    if isinstance(op, CustomOpDef):
        return op
    if op not in _defined:
        raise RuntimeError(f"library: the op {op} was not defined with custom_op or define")
    return _defined[op]


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: DeviceTypes = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make a function the op "namespace::name". Also a decorator.

    Autograd does not look inside: the op has the derivative that `register_autograd` gives it.
    """
    if fn is None:
        return functools.partial(custom_op, name, mutates_args=(), device_types=device_types)
    op = CustomOpDef(name)
    op.register_kernel(device_types, fn)
    return op


def define(qualname: str, schema: str, *, lib: Any = None, tags: Any = ()) -> None:
    """Declare an op, for `impl` to give it kernels. Their signatures count, not the schema."""
    CustomOpDef(qualname, needs_derivative=False)


def register_kernel(
    op: str | CustomOpDef, device_types: DeviceTypes, func: Kernel | None = None, *, lib: Any = None
) -> Any:
    """`CustomOpDef.register_kernel`, for an op or its name."""
    return _find(op).register_kernel(device_types, func)


def register_fake(op: str | CustomOpDef, func: Kernel | None = None, **options: Any) -> Any:
    """`CustomOpDef.register_fake`, for an op or its name. Also a decorator."""
    return register_kernel(op, "meta", func)


def register_autograd(
    op: str | CustomOpDef, backward: Kernel, *, setup_context: Kernel | None = None, lib: Any = None
) -> None:
    """`CustomOpDef.register_autograd`, for an op or its name."""
    _find(op).register_autograd(backward, setup_context=setup_context)


def register_vmap(op: str | CustomOpDef, func: Kernel | None = None, *, lib: Any = None) -> Any:
    """`CustomOpDef.register_vmap`, for an op or its name."""
    return _find(op).register_vmap(func)


impl, impl_abstract = register_kernel, register_fake


class Library:
    """`define` and `impl`, within one namespace."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Declare the op that a schema names, and return its name."""
        name = schema.partition("(")[0].strip().removeprefix(f"{self.ns}::")
        define(f"{self.ns}::{name}", schema)
        return name

    def impl(self, op_name: Any, fn: Kernel, dispatch_key: str = "", **options: Any) -> None:
        """Give an op its kernel for a dispatch key, such as "CPU"."""
        is_short = isinstance(op_name, str) and "::" not in op_name
        op = f"{self.ns}::{op_name}" if is_short else op_name
        register_kernel(op, dispatch_key or self.dispatch_key, fn)
