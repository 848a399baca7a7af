"""The two ways to start a backward pass."""

import importlib
from collections.abc import Iterable, Sequence

from minitorch.autograd.engine import BackwardPass
from minitorch.autograd.graph import Edge
from minitorch.core import gate
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain

Tensors = Tensor | Iterable[Tensor]
Seeds = Tensor | Sequence[Tensor | None] | None


def _overridable(function: gate.Function) -> gate.Function:
    """A mode or a subclass sees the whole pass as one call, and none of the ops in it."""
    return gate.replayed(function, is_public=True, is_pure=False)


@_overridable
def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of every leaf, or of `inputs` alone."""
    targets = None
    if inputs is not None:
        inputs = listed(inputs)
        targets = _edges("backward", "inputs", inputs)
        for tensor in inputs:
            tensor.retain_grad()
    _run("backward", listed(tensors), grad_tensors, targets, retain_graph, create_graph)


@_overridable
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to each of `inputs`. No leaf's `.grad` changes.

    With `is_grads_batched`, `grad_outputs` and the results have a leading dimension of samples.
    """
    inputs = listed(inputs)
    targets = _edges("grad", "inputs", inputs)

    def gradients(seeds: Seeds) -> tuple[Tensor, ...]:
        results: list = _run("grad", listed(outputs), seeds, targets, retain_graph, create_graph)
        for index, tensor in enumerate(inputs):
            if results[index] is None and materialize_grads:
                results[index] = tensor.new_zeros(tensor.shape).requires_grad_(create_graph)
            elif results[index] is None and not allow_unused:
                raise RuntimeError(
                    f"grad: the differentiated Tensor at index {index} appears to not have been "
                    "used in the graph. Set allow_unused=True to get None for it."
                )
        return tuple(results)

    if not is_grads_batched:
        return gradients(grad_outputs)
    seeds = listed(grad_outputs if grad_outputs is not None else ())  # type: ignore[arg-type]
    sizes = {seed._shape[:1] if isinstance(seed, Tensor) else () for seed in seeds}
    if len(sizes) != 1 or () in sizes:
        raise RuntimeError(
            "grad: with is_grads_batched, each of grad_outputs must be a tensor, and all must have "
            "the same leading dimension"
        )
    batch = importlib.import_module("minitorch.func.batch").Batch(*sizes.pop())
    return batch.map(gradients, (seeds,), 0)


def _run(
    op: str,
    outputs: list[Tensor],
    given: Seeds,
    targets: list[Edge] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> list[Tensor | None]:
    given = (
        [None] * len(outputs) if given is None else [given] if isinstance(given, Tensor) else given
    )
    if len(given) != len(outputs):
        raise RuntimeError(f"{op}: got {len(outputs)} tensors but {len(given)} gradients")
    roots = _edges(op, "tensors", outputs)
    seeds = [_seed(op, output, seed) for output, seed in zip(outputs, given, strict=True)]
    retain_graph = create_graph if retain_graph is None else retain_graph
    flags = op == "backward", bool(retain_graph), bool(create_graph)
    return BackwardPass(targets).run(roots, seeds, *flags)


def wants_grad(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _edges(op: str, role: str, tensors: list[Tensor]) -> list[Edge]:
    if not tensors:
        raise RuntimeError(f"{op}: `{role}` cannot be empty")
    edges = []
    for index, tensor in enumerate(tensors):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{op}: element {index} of {role} is a {type(tensor).__name__}")
        if (edge := tensor._current_edge) is None:
            raise RuntimeError(
                f"{op}: element {index} of {role} does not require grad and does not have a grad_fn"
            )
        edges.append(edge)
    return edges


def _seed(op: str, output: Tensor, seed: Tensor | None) -> Tensor:
    if seed is None:
        if output.numel() != 1:
            raise RuntimeError(
                f"{op}: grad can be implicitly created only for scalar outputs, but this one has "
                f"shape {list(output.shape)}. Reduce it with sum() or mean(), or pass a gradient."
            )
        if output.dtype.is_complex:
            raise RuntimeError(
                f"{op}: grad can be implicitly created only for real scalar outputs, but this one "
                f"is {output.dtype}. Take its abs() or .real, or pass a gradient."
            )
        return output.new_ones(output._shape, layout=strided)
    if not isinstance(seed, Tensor):
        raise TypeError(f"{op}: a gradient must be a tensor or None, not {type(seed).__name__}")
    if seed._shape != output._shape:
        raise RuntimeError(
            f"{op}: Mismatch in shape: the gradient has {list(seed.shape)} "
            f"and its tensor has {list(output.shape)}"
        )
    if seed.dtype.is_complex != output.dtype.is_complex:
        raise RuntimeError(
            f"{op}: the gradient is {seed.dtype} and its tensor {output.dtype}, but both must be "
            "complex or both real"
        )
    return as_plain(seed)
