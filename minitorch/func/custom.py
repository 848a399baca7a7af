"""A user's Function under a transform. As with a primitive, each level records its own node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from minitorch.autograd.entry import wants_grad
from minitorch.autograd.function import Function, FunctionCtx, evaluate, forget_tensors
from minitorch.autograd.grad_mode import no_grad
from minitorch.autograd.graph import connect
from minitorch.core.nested import as_tuple, tensors_in
from minitorch.core.tensor import Tensor
from minitorch.utils import _pytree as pytree

if TYPE_CHECKING:
    from minitorch.func.batch import Batch
    from minitorch.func.dual import Dual

Args = tuple[Any, ...]


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


def _reading(model: FunctionCtx, saved: Sequence[Tensor | None] | None) -> FunctionCtx:
    """A context with the attributes of `model`, whose `saved_tensors` are these."""
    ctx = type(model)()
    vars(ctx).update(vars(model))
    connect(ctx, None, (), (), [(tensor, -1) for tensor in saved or ()])
    return ctx


def with_tangents(level: Dual, ctx: FunctionCtx, args: Args, kwargs: dict[str, Any]) -> Any:
    cls, primals = ctx._forward_cls, tuple(map(level.primal, args))
    if any(
        level.parts_of(x) for arg in args if not isinstance(arg, Tensor) for x in tensors_in(arg)
    ):
        raise NotImplementedError(f"{cls.__name__}: pass each tensor with a tangent as an argument")
    inner = type(ctx)()
    needs = zip(ctx.needs_input_grad, primals, strict=True)
    inner.needs_input_grad = tuple([wanted or wants_grad(x) for wanted, x in needs])
    returned = evaluate(inner, primals, kwargs)
    outputs = as_tuple(returned)

    def tangent_of(x: Any) -> Tensor | None:
        is_missing = isinstance(x, Tensor) and x.dtype.is_inexact and not level.parts_of(x)
        return x.new_zeros(x._shape) if is_missing and inner.materialize_grads else level.tangent(x)

    tangents = tuple(map(tangent_of, args))
    pushed = as_tuple(cls.jvp(_reading(inner, inner.saved_for_forward), *tangents))
    if len(pushed) < len(outputs) or any(extra is not None for extra in pushed[len(outputs) :]):
        raise RuntimeError(
            f"{cls.__name__}.jvp returned {len(pushed)} tangents for {len(outputs)} outputs"
        )
    duals = {id(primal): arg for primal, arg in zip(primals, args, strict=True)}
    taken = {x._storage for x in tensors_in(tangents)}
    results = []
    for output, tangent in zip(outputs, pushed, strict=False):
        if not isinstance(output, Tensor) or id(output) in map(id, inner.non_differentiable or ()):
            results.append(output)
        elif tangent is not None and tangent._shape != output._shape:
            raise RuntimeError(
                f"{cls.__name__}.jvp returned a tangent of shape {list(tangent._shape)} for an "
                f"output of shape {list(output._shape)}"
            )
        elif id(output) in map(id, inner.dirty_tensors or ()):
            results.append(level.set_tangent(duals[id(output)], tangent))
        else:
            results.append(level.result(output, tangent, taken))
    duals = dict(zip(map(id, outputs), results, strict=True)) | duals
    vars(ctx).update(vars(inner), needs_input_grad=ctx.needs_input_grad)
    for name in ("to_save", "saved_for_forward", "dirty_tensors", "non_differentiable"):
        setattr(ctx, name, tuple([duals.get(id(x), x) for x in getattr(inner, name) or ()]))
    forget_tensors(inner)
    return tuple(results) if isinstance(returned, tuple) else results[0]


def batched(level: Batch, ctx: FunctionCtx, args: Args, kwargs: dict[str, Any]) -> Any:
    cls = ctx._forward_cls
    has_rule = cls.vmap is not Function.vmap
    if has_rule == cls.generate_vmap_rule or not cls.setup_context:
        raise RuntimeError(
            f"vmap: {cls.__name__} does not have vmap support. It needs a setup_context "
            "staticmethod, and either generate_vmap_rule = True or a vmap staticmethod."
        )
    values, in_dims = level.unwrapped(args), level.dims(args)
    if has_rule:
        answer = cls.vmap(VmapInfo(level.size, level.randomness), in_dims, *values, **kwargs)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise RuntimeError(f"{cls.__name__}.vmap must return (outputs, out_dims)")
    else:
        answer = _generated(cls, level, in_dims, kwargs).apply(*values), 0
    outputs, structure = pytree.tree_flatten(answer[0])
    if (out_dims := pytree._broadcast_to_and_flatten(answer[1], structure)) is None:
        raise RuntimeError(f"{cls.__name__}.vmap: out_dims {answer[1]} do not match {structure}")
    given = {id(value): arg for value, arg in zip(values, args, strict=True)}

    def sample(y: Any, dim: int | None) -> Any:
        if dim is None or not isinstance(y, Tensor):
            return y
        if y.size(dim) != level.size:
            raise RuntimeError(
                f"{cls.__name__}.vmap returned shape {list(y._shape)}, which does not have the "
                f"{level.size} samples in dimension {dim}"
            )
        return given[id(y)] if id(y) in given else level.wrap(y.movedim(dim, 0))

    output = structure.unflatten(map(sample, outputs, out_dims))
    with no_grad():
        cls.setup_context(ctx, args, output)
    return output


def _generated(cls: Any, level: Batch, in_dims: Args, kwargs: dict[str, Any]) -> type[Function]:
    """The Function for a whole batch: each of its methods is that of `cls`, under vmap."""

    def setup_context(ctx: Any, inputs: Args, output: Any) -> None:
        ctx.inner = inner = cls._backward_cls()
        inner.needs_input_grad = ctx.needs_input_grad
        with level.another() as batch:
            samples = batch.samples(inputs, in_dims), batch.samples(output, 0)
            cls.setup_context(inner, *samples)
            if inner.dirty_tensors:
                raise NotImplementedError(f"{cls.__name__}: with mark_dirty, write a vmap method")
            ctx.shapes = [getattr(x, "shape", None) for x in samples[0]]
            ctx.dims = [
                batch.dims(saved or ()) for saved in (inner.to_save, inner.saved_for_forward)
            ]
            ctx.save_for_backward(*batch.unwrapped(inner.to_save or ()))
            ctx.save_for_forward(*batch.unwrapped(inner.saved_for_forward or ()))
            ctx.mark_non_differentiable(*batch.unwrapped(inner.non_differentiable or ()))
        ctx.set_materialize_grads(inner.materialize_grads)
        forget_tensors(inner)

    def backward(ctx: Any, *grads: Any) -> Any:
        def of_sample(saved: Args, grads: Args) -> Args:
            found = as_tuple(cls.backward(_reading(ctx.inner, saved), *grads))
            pairs = zip(found, ctx.shapes, strict=False)
            fitted = [
                g if g is None or g.shape == shape else g.sum_to_size(shape) for g, shape in pairs
            ]
            return (*fitted, *found[len(fitted) :])

        return level.another().map(of_sample, (ctx.saved_tensors, grads), (ctx.dims[0], 0))

    def jvp(ctx: Any, *tangents: Any) -> Any:
        def of_sample(saved: Args, tangents: Args) -> Any:
            return cls.jvp(_reading(ctx.inner, saved), *tangents)

        dims = tuple([dim if dim == 0 else None for dim in in_dims])
        return level.another().map(of_sample, (ctx.saved_tensors, tangents), (ctx.dims[1], dims))

    def forward(*args: Any) -> Any:
        return level.another().map(lambda *sample: cls.forward(*sample, **kwargs), args, in_dims)

    functions: list[Callable[..., Any]] = [forward, setup_context, backward, jvp]
    methods = {f.__name__: staticmethod(f) for f in functions}
    return type(cls.__name__, (Function,), methods | {"generate_vmap_rule": True})
