"""Ops whose derivative the user writes."""

import inspect
from collections.abc import Callable
from typing import Any

from minitorch.autograd.grad_mode import no_grad
from minitorch.autograd.graph import Gradients, Node, Port, Saved, attach_all, save
from minitorch.autograd.mutation import check_in_place, edge_of, mark_unseen_view, rebase_onto
from minitorch.core.modes import mode
from minitorch.core.nested import as_tuple
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor


class FunctionCtx(Node):
    """What `forward` leaves for `backward`. It is also the op's node in the graph."""

    is_discreet = False
    needs_input_grad: tuple[bool, ...]
    _function: "type[Function]"
    _to_save: tuple[Tensor | None, ...] = ()
    _dirty: tuple[Tensor, ...] = ()
    _constant: tuple[Tensor, ...] = ()
    _materialize = True
    _zeros: list[tuple[Any, ...] | None]  # for each output, how to make a gradient of zeros

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`, which checks that they have not changed since."""
        for index, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, but argument {index} is a "
                    f"{type(tensor).__name__}. Keep it as an attribute of ctx."
                )
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The tensors given to `save_for_backward`."""
        return tuple(self.unpack())

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Say that `forward` changed these inputs in place, and returns them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Say that these outputs have no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an unused output's gradient arrives as zeros (the default) or as None."""
        self._materialize = value

    def apply(self, grads: Gradients, requests: Requests) -> Gradients:
        if self._materialize:
            like = next(grad for grad in grads if grad is not None)
            grads = [
                like.new_zeros(zeros[0], dtype=zeros[1]) if grad is None and zeros else grad
                for grad, zeros in zip(grads, self._zeros, strict=True)
            ]
        returned = self._function.backward(self, *grads)
        results = as_tuple(returned)
        count = len(self.edges)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {count}, got {len(results)})"
            )
        for result in results:
            if result is not None and not isinstance(result, Tensor):
                raise TypeError(f"{self.name()} returned a {type(result).__name__} as a gradient")
        return results[:count]

    def _record(self, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        """Make this node the history of `outputs`, and return what the caller should get."""
        ports: list[Port | None] = []
        results = []
        for output in outputs:
            port = None
            if isinstance(output, Tensor):
                dirty = _among(output, self._dirty)
                if output.dtype.is_floating_point and not _among(output, self._constant):
                    port = Port(output)
                if dirty and port:
                    check_in_place(self._function.__name__, output)
                    rebase_onto(output, (self, port))
                elif not dirty:
                    output = output._alias()  # it may be an input, which keeps its own history
                    output._edge = port and (self, port)
                    for source in inputs:
                        if isinstance(source, Tensor) and source._storage is output._storage:
                            mark_unseen_view(output, source)
            ports.append(port)
            results.append(output)
        self.ports = tuple(ports)
        self._zeros = [(o.shape, o.dtype) if isinstance(o, Tensor) else None for o in outputs]

        def keep(tensor: Tensor | None) -> Saved | None:
            if _among(tensor, self._dirty) or not _among(tensor, inputs):
                for output, port in zip(outputs, ports, strict=True):
                    if tensor is not None and output is tensor:
                        return Saved(tensor, port=port)
            return save(tensor, edge_of(tensor))

        self.saved = tuple(map(keep, self._to_save))
        self.saves_tensors = bool(self.saved)
        self._to_save = self._dirty = self._constant = ()
        return tuple(results)


def _among(tensor: Any, others: tuple[Any, ...]) -> bool:
    return any(tensor is other for other in others)


class Function:
    """Subclass with static `forward(ctx, ...)` and `backward(ctx, *grads)`; call `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`.
    """

    forward: Callable[..., Any]
    setup_context: Callable[..., None] | None = None
    _node: type[FunctionCtx]

    def __init_subclass__(cls) -> None:
        cls._node = type(f"{cls.__name__}Backward", (FunctionCtx,), {"_function": cls})

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """One gradient, or None, for each argument of `forward`."""
        raise NotImplementedError(f"{ctx.name()}: this Function defines no backward")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its derivative."""
        if cls.setup_context:
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        edges = tuple(map(edge_of, args))
        ctx = cls._node(edges)
        ctx.needs_input_grad = tuple(edge is not None for edge in edges)
        with no_grad():
            if cls.setup_context:
                output = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, output)
            else:
                output = cls.forward(ctx, *args, **kwargs)
        for tensor in ctx._dirty:
            tensor._storage.version += 1
        if not (mode.grad_enabled and any(edges)):
            return output
        if isinstance(output, tuple):
            return ctx._record(args, output)
        return ctx._record(args, (output,))[0]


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
        attach_all(_Undifferentiable((*map(edge_of, grads), *ctx.edges)), results)
        return results

    return guarded
