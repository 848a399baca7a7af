"""Ops whose derivative the user writes."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from minitorch.autograd.grad_mode import no_grad
from minitorch.autograd.graph import Edge, Gradients, Node, connect
from minitorch.autograd.mutation import check_in_place, mark_unseen_view, rebase
from minitorch.core import gate
from minitorch.core.modes import mode
from minitorch.core.nested import as_tuple, tensors_in
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain, has_handler
from minitorch.core.wrappers import has_tangent, highest, level_of, with_parts


class FunctionCtx(Node):
    """What `forward` leaves for `backward`. It is also the `grad_fn` of the outputs.

    Users keep their own attributes here, so each name that it has is one that PyTorch's has too.
    """

    _forward_cls: type[Function]
    needs_input_grad: tuple[bool, ...]
    to_save: tuple[Tensor | None, ...] | None = None
    saved_for_forward: tuple[Tensor | None, ...] | None = None
    dirty_tensors: tuple[Tensor, ...] | None = None
    non_differentiable: tuple[Tensor, ...] | None = None
    materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`, which checks that they have not changed since."""
        for index, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, but argument {index} is a "
                    f"{type(tensor).__name__}. Keep it as an attribute of ctx."
                )
        self.to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`, which finds them in `saved_tensors`."""
        self.saved_for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The tensors given to `save_for_backward`."""
        return self.__saved__

    saved_variables = saved_tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Say that `forward` changed these inputs in place, and returns them."""
        self.dirty_tensors = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Say that these outputs have no gradient."""
        self.non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an unused output's gradient arrives as zeros (the default) or as None."""
        self.materialize_grads = value


def _backward(
    is_tensor: list[bool], outputs: list[Any], ctx: FunctionCtx, grads: Gradients, _: Requests
) -> Gradients:
    """`is_tensor` is for each argument, and `outputs` has the spec of each that is a tensor."""
    name = type(ctx).__name__
    if ctx.materialize_grads:
        like = next(grad for grad in grads if grad is not None)
        grads = [
            like.new_zeros(spec.shape, dtype=spec.dtype) if grad is None and spec else grad
            for grad, spec in zip(grads, outputs, strict=True)
        ]
    results = as_tuple(ctx._forward_cls.backward(ctx, *grads))
    count = len(is_tensor)
    if len(results) < count or any(extra is not None for extra in results[count:]):
        raise RuntimeError(
            f"function {name} returned an incorrect number of gradients "
            f"(expected {count}, got {len(results)})"
        )
    for position, result in enumerate(results[:count]):
        if result is not None and not is_tensor[position]:
            raise RuntimeError(
                f"function {name} returned a gradient for argument {position}, which is no "
                "tensor. Return None there."
            )
        if result is not None and not isinstance(result, Tensor):
            raise TypeError(f"{name} returned a {type(result).__name__} as a gradient")
    return list(map(as_plain, itertools.compress(results, is_tensor)))


def _record(
    ctx: FunctionCtx, edges: list[Edge | None], inputs: tuple[Any, ...], outputs: tuple[Any, ...]
) -> tuple[Any, ...]:
    """Make `ctx` the history of `outputs`, and return what the caller should get."""
    specs = [output._spec if isinstance(output, Tensor) else None for output in outputs]
    ports = [output._spec if _is_differentiable(output, ctx) else None for output in outputs]

    def port_of(tensor: Tensor | None) -> int:
        if _among(tensor, inputs) and not _among(tensor, ctx.dirty_tensors):
            return -1
        return next((i for i, output in enumerate(outputs) if ports[i] and output is tensor), -1)

    apply = functools.partial(_backward, [isinstance(arg, Tensor) for arg in inputs], specs)
    connect(ctx, apply, edges, ports, [(tensor, port_of(tensor)) for tensor in ctx.to_save or ()])
    return tuple(
        _result(ctx, output, (ctx, i) if ports[i] else None, inputs)
        for i, output in enumerate(outputs)
    )


def _result(ctx: FunctionCtx, output: Any, edge: Edge | None, inputs: tuple[Any, ...]) -> Any:
    if not isinstance(output, Tensor):
        return output
    if _among(output, ctx.dirty_tensors):
        if edge:
            check_in_place(ctx._forward_cls.__name__, output)
            rebase(output, edge)
        elif output._base is None:
            output._edge = None
        return output
    if output.requires_grad or _among(output, inputs):
        # The tensor keeps its own history.
        output = output._alias_as(type(output) if has_handler(type(output)) else Tensor)
    output._edge, output._base = edge, None
    for source in inputs:
        if isinstance(source, Tensor) and source._storage is output._storage:
            mark_unseen_view(output, source)
    return output


def _among(tensor: Any, others: tuple[Any, ...] | None) -> bool:
    return any(tensor is other for other in others or ())


def _is_differentiable(output: Any, ctx: FunctionCtx) -> bool:
    is_float = isinstance(output, Tensor) and output.dtype.is_inexact
    return is_float and not _among(output, ctx.non_differentiable)


class Function:
    """Subclass with static `forward(ctx, ...)` and `backward(ctx, *grads)`; call `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`. Forward-mode AD
    needs `jvp`. `vmap` needs `setup_context`, and either `generate_vmap_rule = True` or `vmap`.
    """

    forward: Callable[..., Any]
    setup_context: Callable[..., None] | None = None
    generate_vmap_rule = False
    _backward_cls: type[FunctionCtx]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._backward_cls = type(f"{cls.__name__}Backward", (FunctionCtx,), {"_forward_cls": cls})

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """One gradient, or None, for each argument of `forward`. It may also be named `vjp`."""
        if hasattr(ctx._forward_cls, "vjp"):
            return ctx._forward_cls.vjp(ctx, *grad_outputs)
        raise NotImplementedError(f"{ctx._forward_cls.__name__}: this Function defines no backward")

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        """The tangent of each output, from that of each argument of `forward`."""
        raise NotImplementedError(
            f"{ctx._forward_cls.__name__}: You must implement the jvp function of a Function to "
            "use it with forward-mode AD"
        )

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *args: Any) -> Any:
        """`(outputs, out_dims)` for a whole batch. `info` has `batch_size` and `randomness`."""
        raise NotImplementedError("this Function defines no vmap")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its derivative."""
        if cls.setup_context:
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        gate.never_replay()
        ctx = cls._backward_cls()
        ctx.needs_input_grad = tuple(isinstance(arg, Tensor) and arg.requires_grad for arg in args)
        output = evaluate(ctx, args, kwargs)
        forget_tensors(ctx)
        return output


def evaluate(ctx: FunctionCtx, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`apply`, with a context that the caller may go on to read."""
    cls = ctx._forward_cls
    edges = [arg._current_edge for arg in args if isinstance(arg, Tensor)]
    if level := mode.transforms and highest(map(level_of, tensors_in(args))):
        output = level.apply(ctx, args, kwargs)
    else:
        with no_grad():
            if cls.setup_context:
                output = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, output)
            else:
                output = cls.forward(ctx, *args, **kwargs)
        for tensor in ctx.dirty_tensors or ():
            tensor._version_counter.version += 1
    if not (mode.grad_enabled and any(edges)):
        return output
    results = _record(ctx, edges, args, as_tuple(output))
    return results if isinstance(output, tuple) else results[0]


def forget_tensors(ctx: FunctionCtx) -> None:
    """Once it is recorded, they would only make a cycle with the outputs."""
    ctx.to_save = ctx.saved_for_forward = ctx.dirty_tensors = ctx.non_differentiable = None


_ONLY_ONCE = "trying to differentiate twice a function marked @once_differentiable"


class _Undifferentiable(Node):
    def apply(self, grads: Gradients, requests: Requests) -> Gradients:
        raise RuntimeError(_ONLY_ONCE)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that is not itself differentiable, so that trying raises."""

    def guarded(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            returned = backward(ctx, *grads)
        if mode.transforms and any(map(has_tangent, tensors_in(returned))):
            raise RuntimeError(_ONLY_ONCE)
        if not mode.grad_enabled:
            return returned
        results = tuple(None if x is None else x.detach() for x in as_tuple(returned))
        edges = [grad if grad is None else grad._current_edge for grad in grads]
        outputs = [x for x in with_parts(tensors_in(results)) if x.dtype.is_inexact]
        node = _Undifferentiable()
        connect(node, _Undifferentiable.apply, (*edges, *ctx.__edges__), [x._spec for x in outputs])
        for port, result in enumerate(outputs):
            result._edge = (node, port)
        return results

    return guarded
