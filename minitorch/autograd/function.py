"""Ops whose derivative the user writes."""

from __future__ import annotations

import inspect
import itertools
import weakref
from collections.abc import Callable
from typing import Any

from minitorch.autograd.grad_mode import no_grad
from minitorch.autograd.graph import Edge, Gradients, Node, Port, attach_all, save, save_itself
from minitorch.autograd.hooks import RemovableHandle
from minitorch.autograd.mutation import check_in_place, edge_of, mark_unseen_view, rebase_onto
from minitorch.core.modes import mode
from minitorch.core.nested import as_tuple
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor


class FunctionCtx:
    """What `forward` leaves for `backward`. It is also the `grad_fn` of the outputs.

    Users keep their own attributes here, so each name that it has is one that PyTorch's has too.
    """

    __slots__ = ("__dict__", "__node__", "__weakref__")

    _forward_cls: type[Function]
    needs_input_grad: tuple[bool, ...]
    to_save: tuple[Tensor | None, ...] | None = None
    dirty_tensors: tuple[Tensor, ...] | None = None
    non_differentiable: tuple[Tensor, ...] | None = None
    materialize_grads = True

    def __init__(self, node: Node) -> None:
        self.__node__ = node

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`, which checks that they have not changed since."""
        for index, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, but argument {index} is a "
                    f"{type(tensor).__name__}. Keep it as an attribute of ctx."
                )
        self.to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The tensors given to `save_for_backward`."""
        return tuple(self.__node__.unpack())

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

    def name(self) -> str:
        """The name that a printed tensor shows."""
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        """For each input, the node that made it and which of that node's outputs it is."""
        return self.__node__.next_functions

    def register_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(grad_inputs, grad_outputs)` after `backward`; it may return new inputs'."""
        return self.__node__.register_hook(hook)

    def register_prehook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(grad_outputs)` before `backward`; it may return others."""
        return self.__node__.register_prehook(hook)


class _EdgeWithContext(tuple[Node, Port]):
    """The ctx owns its node, so it is the edges into that node that keep the ctx alive."""

    ctx: FunctionCtx


class _Call(Node):
    """The node of one `Function.apply`. It has an edge for each argument that is a tensor."""

    is_discreet = False
    ctx: weakref.ref[FunctionCtx]
    is_tensor: list[bool]  # for each argument
    zeros: list[tuple[Any, ...] | None]  # for each output, how to make a gradient of zeros

    @property
    def grad_fn(self) -> Any:
        return self.ctx()

    def name(self) -> str:
        return type(self.grad_fn).__name__

    def edge_to(self, port: Port) -> Edge:
        edge = _EdgeWithContext((self, port))
        edge.ctx = self.grad_fn
        return edge

    def apply(self, grads: Gradients, requests: Requests) -> Gradients:
        ctx = self.grad_fn
        if ctx.materialize_grads:
            like = next(grad for grad in grads if grad is not None)
            grads = [
                like.new_zeros(zeros[0], dtype=zeros[1]) if grad is None and zeros else grad
                for grad, zeros in zip(grads, self.zeros, strict=True)
            ]
        results = as_tuple(ctx._forward_cls.backward(ctx, *grads))
        count = len(self.is_tensor)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {count}, got {len(results)})"
            )
        for position, (result, is_tensor) in enumerate(zip(results, self.is_tensor, strict=False)):
            if result is not None and not is_tensor:
                raise RuntimeError(
                    f"function {self.name()} returned a gradient for argument {position}, which "
                    "is no tensor. Return None there."
                )
            if result is not None and not isinstance(result, Tensor):
                raise TypeError(f"{self.name()} returned a {type(result).__name__} as a gradient")
        return list(itertools.compress(results, self.is_tensor))

    def record(self, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        """Make this node the history of `outputs`, and return what the caller should get."""
        ctx = self.grad_fn
        ports = [Port(output) if _is_differentiable(output, ctx) else None for output in outputs]
        self.ports = tuple(ports)
        self.zeros = [(o.shape, o.dtype) if isinstance(o, Tensor) else None for o in outputs]

        def keep(tensor: Tensor | None) -> Any:
            if _among(tensor, ctx.dirty_tensors) or not _among(tensor, inputs):
                for output, port in zip(outputs, ports, strict=True):
                    if port and output is tensor:
                        return save(tensor, port=port)
            return save_itself(tensor, edge_of(tensor))

        self.saved = tuple(map(keep, ctx.to_save or ()))
        self.saves_tensors = bool(self.saved)
        return tuple(self._result(*pair, inputs) for pair in zip(outputs, ports, strict=True))

    def _result(self, output: Any, port: Port | None, inputs: tuple[Any, ...]) -> Any:
        if not isinstance(output, Tensor):
            return output
        edge = port and self.edge_to(port)
        if _among(output, self.grad_fn.dirty_tensors):
            if edge:
                check_in_place(self.grad_fn._forward_cls.__name__, output)
                rebase_onto(output, edge)
            elif output._base is None:
                output._edge = None
            return output
        if edge_of(output) or _among(output, inputs):
            output = output._alias()  # the tensor keeps its own history
        output._edge, output._base = edge, None
        for source in inputs:
            if isinstance(source, Tensor) and source._storage is output._storage:
                mark_unseen_view(output, source)
        return output


def _among(tensor: Any, others: tuple[Any, ...] | None) -> bool:
    return any(tensor is other for other in others or ())


def _is_differentiable(output: Any, ctx: FunctionCtx) -> bool:
    is_float = isinstance(output, Tensor) and output.dtype.is_floating_point
    return is_float and not _among(output, ctx.non_differentiable)


class Function:
    """Subclass with static `forward(ctx, ...)` and `backward(ctx, *grads)`; call `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`.
    """

    forward: Callable[..., Any]
    setup_context: Callable[..., None] | None = None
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

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its derivative."""
        if cls.setup_context:
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        node = _Call(tuple(edge_of(arg) for arg in args if isinstance(arg, Tensor)))
        ctx = cls._backward_cls(node)
        ctx.needs_input_grad = tuple(edge_of(arg) is not None for arg in args)
        node.ctx, node.is_tensor = weakref.ref(ctx), [isinstance(arg, Tensor) for arg in args]
        with no_grad():
            if cls.setup_context:
                output = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, output)
            else:
                output = cls.forward(ctx, *args, **kwargs)
        for tensor in ctx.dirty_tensors or ():
            tensor._storage.version += 1
        if not (mode.grad_enabled and any(node.edges)):
            return output
        results = node.record(args, as_tuple(output))
        ctx.to_save = ctx.dirty_tensors = ctx.non_differentiable = None
        return results if isinstance(output, tuple) else results[0]


class _Undifferentiable(Node):
    def apply(self, grads: Gradients, requests: Requests) -> Gradients:
        raise RuntimeError("trying to differentiate twice a function marked @once_differentiable")


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that is not itself differentiable, so that trying raises."""

    def guarded(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            returned = backward(ctx, *grads)
        if not mode.grad_enabled:
            return returned
        results = as_tuple(returned)
        results = tuple(None if result is None else result.detach() for result in results)
        attach_all(_Undifferentiable((*map(edge_of, grads), *ctx.__node__.edges)), results)
        return results

    return guarded
