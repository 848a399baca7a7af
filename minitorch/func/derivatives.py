"""Gradients, products with a Jacobian, and whole Jacobians, of functions on nests of tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.autograd.variables import Variables, has_history
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.func.dual import Dual
from minitorch.func.mapping import check_chunk_size, vmap
from minitorch.ops.creation import ones, zeros, zeros_like
from minitorch.ops.joining import cat
from minitorch.utils import _pytree as pytree

Func = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _tensors(op: str, role: str, tree: Any) -> tuple[list[Tensor], pytree.TreeSpec]:
    leaves, structure = pytree.tree_flatten(tree)
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            error = ValueError if role == "inputs" else RuntimeError
            raise error(f"{op}: expected only tensors as the {role}, but got {type(leaf).__name__}")
    if not leaves and role != "aux":
        raise RuntimeError(f"{op}: expected at least one tensor as the {role}")
    return leaves, structure


def _and_aux(op: str, returned: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(returned, tuple) and len(returned) == 2):
        raise RuntimeError(f"{op}: with has_aux, the function should return a tuple: (output, aux)")
    return returned if has_aux else (returned, None)


def _of_some(func: Func, argnums: Argnums, args: Any, kwargs: Any) -> tuple[Func, Any]:
    """`func` as a function of one nest, which holds the arguments that `argnums` names."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not numbers or not all(isinstance(n, int) and -len(args) <= n < len(args) for n in numbers):
        raise RuntimeError(
            f"argnums must be an int or a non-empty tuple of ints, each the position of one of the "
            f"{len(args)} positional inputs, but is {argnums}"
        )
    positions = [number % len(args) for number in numbers]
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"argnums elements must be unique, but are {argnums}")

    def call(chosen: Any) -> Any:
        given = dict(
            zip(positions, chosen if isinstance(argnums, tuple) else [chosen], strict=True)
        )
        return func(*[given.get(position, arg) for position, arg in enumerate(args)], **kwargs)

    return call, tuple([args[i] for i in positions]) if isinstance(argnums, tuple) else args[
        argnums
    ]


class _Recorded:
    """One run of `func(primals)`, on the tape."""

    def __init__(self, op: str, func: Func, primals: Any, has_aux: bool) -> None:
        inputs, self.inputs_nest = _tensors(op, "inputs", primals)
        self.variables = Variables(inputs)
        with ModeChange(grad_enabled=True, inference=False):
            returned = func(self.inputs_nest.unflatten(self.variables.tensors))
        output, aux = _and_aux(op, returned, has_aux)
        self.outputs, self.outputs_nest = _tensors(op, "outputs", output)
        self.leads_outside = self.variables.lead_outside(self.outputs)
        self.aux = pytree.tree_map_only(Tensor, lambda x: self.variables.released([x])[0], aux)

    def output(self) -> Any:
        return self.outputs_nest.unflatten(self.variables.released(self.outputs))

    def pull(self, seeds: Sequence[Tensor], retain_graph: bool, may_record: bool) -> list[Tensor]:
        create_graph = may_record and (self.leads_outside or has_history(seeds))
        return self.variables.gradients(self.outputs, seeds, retain_graph, create_graph)


def grad_and_value(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """As `grad`, but the new function returns `(gradient, value)`.

    With `has_aux` that is `(gradient, (value, aux))`.
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        run = _Recorded("grad", *_of_some(func, argnums, args, kwargs), has_aux)
        value = run.outputs[0]
        if not run.outputs_nest.is_leaf() or value.ndim or value.dtype.is_complex:
            found = (
                f"{value.dtype} {list(value._shape)}" if run.outputs_nest.is_leaf() else "several"
            )
            raise RuntimeError(
                f"grad: Expected the function to return a scalar Tensor of real numbers, but got "
                f"{found}. Use vjp or jacrev, or has_aux=True for further results."
            )
        output, seed = run.output(), ones((), dtype=value.dtype, device=value.device)
        gradient = run.inputs_nest.unflatten(run.pull([seed], has_aux, mode.grad_enabled))
        return gradient, (output, run.aux) if has_aux else output

    return differentiated


def grad(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """A function that gives the gradient of `func`, which returns a 0-d tensor.

    The gradient is by the argument at `argnums`, and nests as that does. Several positions give a
    tuple. With `has_aux`, `func` returns `(value, aux)`, and the result is `(gradient, aux)`.
    """
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradient, value = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def _require_inexact(op: str, outputs: list[Tensor]) -> None:
    for y in outputs:
        if not y.dtype.is_inexact:
            raise RuntimeError(
                f"{op}: all outputs must be floating-point or complex Tensors, not {y.dtype}. "
                "Return it as aux, with has_aux=True."
            )


def vjp(func: Func, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function that multiplies cotangents with the Jacobian there.

    That takes a nest like the output, and gives a tuple with a gradient for each primal. With
    `has_aux`, `func` returns `(output, aux)`, and `aux` is a third result.
    """
    run = _Recorded("vjp", lambda args: func(*args), primals, has_aux)
    _require_inexact("vjp", run.outputs)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: Any = None) -> Any:
        seeds, nest = pytree.tree_flatten(cotangents)
        if nest != run.outputs_nest:
            raise RuntimeError(
                f"vjp: expected the pytree structure of the cotangents, {nest}, to be that of the "
                f"output, {run.outputs_nest}"
            )
        may_record = mode.grad_enabled if create_graph is None else create_graph
        return run.inputs_nest.unflatten(run.pull(seeds, retain_graph, may_record))

    return (run.output(), pull_back, run.aux) if has_aux else (run.output(), pull_back)


def jvp(
    func: Func, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and the product of the Jacobian there with `tangents`, in one forward pass.

    `tangents` is a tuple like `primals`. With `strict`, an output that does not depend on them
    raises. With `has_aux`, `func` returns `(output, aux)`, and `aux` is a third result.
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: Expected primals to be a tuple, not {type(primals).__name__}")
    (inputs, nest), (given, other) = (
        _tensors("jvp", "primals", primals),
        _tensors("jvp", "tangents", tangents),
    )
    if nest != other:
        raise RuntimeError(
            f"jvp: Expected primals and tangents to have the same python structure, but got {nest} "
            f"and {other}"
        )
    with Dual() as level:
        duals = [level.make("jvp", *pair) for pair in zip(inputs, given, strict=True)]
        output, aux = _and_aux("jvp", func(*nest.unflatten(duals)), has_aux)
        outputs, nest = _tensors("jvp", "outputs", output)
        values, pushed = list(map(level.primal, outputs)), list(map(level.tangent, outputs))
        aux = pytree.tree_map(level.primal, aux)
    if strict and any(tangent is None for tangent in pushed):
        raise RuntimeError("jvp: with strict=True, no output may be independent of the inputs")
    pushed = [zeros_like(y) if t is None else t for y, t in zip(values, pushed, strict=True)]
    return nest.unflatten(values), nest.unflatten(pushed), *[aux] * has_aux


def linearize(func: Func, *primals: Any) -> tuple[Any, Func]:
    """`func(*primals)`, and a function that gives `jvp`'s product there with no further run."""
    output, pull_back = vjp(func, *primals)
    _, push_forward = vjp(pull_back, pytree.tree_map(zeros_like, output))
    return output, lambda *tangents: push_forward(tangents)[0]


def basis(tensors: Sequence[Tensor], start: int, count: int) -> list[Tensor]:
    """Rows of the identity matrix over all their elements, as a batch like each tensor."""
    batches = []
    for x in tensors:
        rows = zeros(count, x.numel(), dtype=x.dtype, device=x.device)
        rows.diagonal(start).fill_(1)
        batches.append(rows.view(count, *x._shape))
        start -= x.numel()
    return batches


def by_tensor(rows: Tensor, dim: int, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Undo that numbering of their elements, in one dimension of `rows`."""
    before, after = rows._shape[:dim], rows._shape[dim + 1 :]
    parts = zip(rows.split([x.numel() for x in tensors], dim), tensors, strict=True)
    return [part.reshape((*before, *x._shape, *after)) for part, x in parts]


def _require_real(op: str, tensors: Sequence[Tensor]) -> None:
    if any(x.dtype.is_complex for x in tensors):
        raise RuntimeError(f"{op}: expected real inputs and outputs. Use view_as_real().")


def jacrev(
    func: Func, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Func:
    """A function that gives the Jacobian of `func`, by a backward pass for all outputs at once.

    It has the shape (*output.shape, *input.shape), and nests as the outputs do, and within each as
    the inputs. `chunk_size` rows are computed at a time. `argnums` and `has_aux` are as in `grad`.
    """
    check_chunk_size("jacrev", chunk_size)

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        run = _Recorded("jacrev", *_of_some(func, argnums, args, kwargs), has_aux)
        _require_inexact("jacrev", run.outputs)
        _require_real("jacrev", [*run.variables.tensors, *run.outputs])
        pull = functools.partial(run.pull, retain_graph=True, may_record=mode.grad_enabled)

        def rows(start: int, count: int) -> list[Tensor]:
            seeds = basis(run.outputs, start, count)
            if chunk_size == count == 1:  # without vmap, so that any backward will do
                return [row.unsqueeze(0) for row in pull([seed[0] for seed in seeds])]
            return vmap(pull)(seeds)

        total = sum(y.numel() for y in run.outputs)
        step = chunk_size or total or 1
        chunks = [rows(start, min(step, total - start)) for start in range(0, total or 1, step)]
        matrices = chunks[0] if len(chunks) == 1 else map(cat, zip(*chunks, strict=True))
        by_input = [by_tensor(matrix, 0, run.outputs) for matrix in matrices]
        blocks = map(run.inputs_nest.unflatten, zip(*by_input, strict=True))
        result = run.outputs_nest.unflatten(blocks)
        return (result, run.aux) if has_aux else result

    return jacobian


def jacfwd(
    func: Func, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Func:
    """As `jacrev`, by a forward pass for all inputs at once. That suits a few inputs.

    `randomness` is as in `vmap`.
    """

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call, primals = _of_some(func, argnums, args, kwargs)
        inputs, nest = _tensors("jacfwd", "primals", primals)

        def column(tangents: list[Tensor]) -> tuple[Any, ...]:
            return jvp(call, (primals,), (nest.unflatten(tangents),), has_aux=has_aux)[1:]

        seeds = basis(inputs, 0, sum(x.numel() for x in inputs))
        columns, *aux = vmap(column, randomness=randomness)(seeds)
        _require_real("jacfwd", [*inputs, *pytree.tree_leaves(columns)])
        result = pytree.tree_map(
            lambda y: nest.unflatten(by_tensor(y.movedim(0, -1), y.ndim - 1, inputs)), columns
        )
        return (result, pytree.tree_map(lambda x: x[0], aux[0])) if has_aux else result

    return jacobian


def hessian(func: Func, argnums: Argnums = 0) -> Func:
    """A function that gives the second derivatives of `func`: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(func, argnums), argnums)
