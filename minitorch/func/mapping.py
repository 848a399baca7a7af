"""`vmap`."""

import functools
from collections.abc import Callable
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.func.batch import Batch
from minitorch.ops.joining import cat
from minitorch.ops.random import fork_rng
from minitorch.utils import _pytree as pytree


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that applies `func` to each sample of a batch, as if it looped and stacked.

    `in_dims` says along which dimension each argument holds its samples, or None if all share it.
    `out_dims` says the same of the results. Either may be one number, or nest as those do. Keyword
    arguments are shared. Random ops raise, or draw the "same" or "different" numbers for the
    samples. `chunk_size` samples run at a time, which bounds the memory.
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(
            f"vmap: randomness must be 'error', 'different' or 'same', but is {randomness!r}"
        )
    check_chunk_size("vmap", chunk_size)
    if not all(dim is None or isinstance(dim, int) for dim in pytree.tree_leaves(out_dims)):
        raise ValueError(f"vmap: out_dims must be an int, None or a nest of them, not {out_dims}")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        inputs, structure = pytree.tree_flatten(args)
        dims = _in_dims(in_dims, inputs, structure)
        pairs = zip(inputs, dims, strict=True)
        inputs = [x.movedim(dim, 0) if dim else x for x, dim in pairs]
        size = _size([x for x, dim in zip(inputs, dims, strict=True) if dim is not None])

        def run(leaves: list[Any], count: int) -> tuple[list[Any], list[Any], pytree.TreeSpec]:
            with Batch(count, randomness) as batch:
                samples = [
                    x if d is None else batch.wrap(x) for x, d in zip(leaves, dims, strict=True)
                ]
                outputs, nest = pytree.tree_flatten(func(*structure.unflatten(samples), **kwargs))
                wanted = _out_dims(out_dims, nest)
                return (
                    [_output(batch, *pair) for pair in zip(outputs, wanted, strict=True)],
                    wanted,
                    nest,
                )

        if chunk_size is None or size <= chunk_size:
            outputs, _, nest = run(inputs, size)
            return nest.unflatten(outputs)
        chunks = []
        for start in range(0, size, chunk_size):
            count = min(chunk_size, size - start)
            pairs = zip(inputs, dims, strict=True)
            with fork_rng(enabled=randomness == "same" and start + count < size):
                chunk = [x if dim is None else x.narrow(0, start, count) for x, dim in pairs]
                outputs, wanted, nest = run(chunk, count)
            chunks.append(outputs)
        columns = zip(zip(*chunks, strict=True), wanted, strict=True)
        return nest.unflatten(
            [parts[0] if dim is None else cat(parts, dim) for parts, dim in columns]
        )

    return mapped


def check_chunk_size(op: str, chunk_size: int | None) -> None:
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"{op}: chunk_size must be None or greater than 0, but is {chunk_size}")


def _in_dims(in_dims: Any, inputs: list[Any], structure: pytree.TreeSpec) -> list[Any]:
    if not isinstance(in_dims, int | tuple):
        raise ValueError(f"vmap: expected in_dims to be an int or a tuple, but got {in_dims}")
    if (dims := pytree._broadcast_to_and_flatten(in_dims, structure)) is None:
        raise ValueError(
            f"vmap: in_dims {in_dims} is not compatible with the inputs' structure, {structure}"
        )
    for x, dim in zip(inputs, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(dim, int) or not isinstance(x, Tensor):
            raise ValueError(
                f"vmap: got in_dim={dim} for an input of type {type(x).__name__}. Only a tensor "
                "can be mapped, along a whole number. Give any other input the in_dim None."
            )
        if not -x.ndim <= dim < x.ndim:
            raise ValueError(f"vmap: got in_dim={dim} for a tensor of dimensionality {x.ndim}")
    return dims


def _size(batches: list[Tensor]) -> int:
    sizes = [x._shape[0] for x in batches]
    if not sizes:
        raise ValueError("vmap: got no inputs to map. At least one tensor must have an in_dim.")
    if len(set(sizes)) > 1:
        raise ValueError(
            f"vmap: Expected all tensors to have the same size in the mapped dimension, got {sizes}"
        )
    return sizes[0]


def _out_dims(out_dims: Any, structure: pytree.TreeSpec) -> list[Any]:
    if structure.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1:
        (out_dims,) = out_dims
    if (dims := pytree._broadcast_to_and_flatten(out_dims, structure)) is None:
        raise ValueError(
            f"vmap: out_dims {out_dims} is not compatible with the structure of the outputs, "
            f"{structure}"
        )
    return dims


def _output(batch: Batch, y: Any, dim: int | None) -> Any:
    if dim is None:
        if batch.values(y) is not None:
            raise ValueError("vmap: an output with the out_dim None differs between the samples")
        return y
    if not isinstance(y, Tensor):
        raise ValueError(
            f"vmap: the function must only return Tensors, but gave a {type(y).__name__}. "
            "For a value that all samples share, make its out_dim None."
        )
    return batch.full(y).movedim(0, dim) if dim else batch.full(y)
