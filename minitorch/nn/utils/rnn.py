"""Batches of sequences of different lengths: padded to the longest, or packed with no padding."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor, from_array

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence",
    "pad_packed_sequence", "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


def _on_data(name: str) -> Callable[..., PackedSequence]:
    def convert(self: PackedSequence, *args: Any, **kwargs: Any) -> PackedSequence:
        return self._replace(data=getattr(self.data, name)(*args, **kwargs))

    convert.__doc__ = f"The same sequences, with `Tensor.{name}` applied to their data."
    return convert


class PackedSequence(_Fields):
    """The rows of each time step in turn, longest sequence first.

    Step t has `batch_sizes[t]` rows. The indices map between that order and the caller's.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    to, cpu, cuda, pin_memory = map(_on_data, ("to", "cpu", "cuda", "pin_memory"))
    half, float, double, long = map(_on_data, ("half", "float", "double", "long"))


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo `permutation`."""
    return None if permutation is None else permutation.argsort()


def _places(
    batch_sizes: np.ndarray, order: Tensor | None, batch_first: bool
) -> tuple[Tensor, Tensor]:
    """Where in the padded batch each packed row lies."""
    is_present = np.arange(batch_sizes[0]) < batch_sizes[:, None]
    steps, ranks = (from_array(index.copy()) for index in is_present.nonzero())
    sequences = ranks if order is None else order.cpu()[ranks]
    return (sequences, steps) if batch_first else (steps, sequences)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack a padded batch (T, N, ...). With `enforce_sorted`, the longest must come first."""
    op = "pack_padded_sequence"
    sizes = ops.as_tensor(lengths, dtypes.int64, "cpu").to_dense().numpy()
    if input.ndim < 2 or not input.numel() or sizes.shape != (input.size(0 if batch_first else 1),):
        raise RuntimeError(
            f"{op}: expected a non-empty input and one length for each sequence, but got input "
            f"{input._shape} with batch_first={batch_first} and lengths of shape {sizes.shape}"
        )
    steps = input.size(1 if batch_first else 0)
    if sizes.min() < 1 or sizes.max() > steps:
        raise RuntimeError(f"{op}: lengths must be from 1 to {steps}, but got {sizes}")
    if enforce_sorted and (np.diff(sizes) > 0).any():
        raise RuntimeError(
            f"{op}: lengths {sizes} are not in decreasing order. Pass enforce_sorted=False."
        )
    order = None if enforce_sorted else from_array(np.argsort(-sizes, kind="stable"))
    batch_sizes = (sizes > np.arange(sizes.max())[:, None]).sum(1)
    rows = input[_places(batch_sizes, order, batch_first)]
    return PackedSequence(rows, from_array(batch_sizes), order)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch and its lengths, in the order that the batch had before packing."""
    rows, batch_sizes = sequence.data, sequence.batch_sizes.to_dense().numpy()
    steps = len(batch_sizes) if total_length is None else total_length
    if steps < len(batch_sizes):
        raise ValueError(
            f"pad_packed_sequence: total_length {steps} is less than the longest sequence's "
            f"{len(batch_sizes)}"
        )
    places = _places(batch_sizes, sequence.sorted_indices, batch_first=False)
    padded = rows.new_full((steps, batch_sizes[0], *rows._shape[1:]), padding_value)
    padded[places] = rows
    lengths = from_array(np.bincount(places[1].to_dense().numpy()))
    if not batch_first:
        return padded, lengths
    padded = padded.transpose(0, 1)
    # Callers may count on the strides that PyTorch gives, which copies only to restore the order.
    return padded if sequence.sorted_indices is None else padded.contiguous(), lengths


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences (length, ...) into (T, N, ...), each padded to the longest."""
    sequences = list(sequences)
    if not sequences or padding_side not in ("left", "right"):
        raise RuntimeError(
            "pad_sequence: expected some sequences and a padding_side of 'left' or 'right', "
            f"but got {len(sequences)} and {padding_side!r}"
        )
    lengths = np.array([len(sequence) for sequence in sequences])
    steps, rows = lengths.max(), ops.cat(sequences).to(sequences[0].dtype)
    is_present = np.arange(steps) < lengths[:, None]
    shape = is_present.shape if batch_first else is_present.shape[::-1]
    padded = rows.new_full(shape + rows._shape[1:], padding_value)
    filled = (is_present if padding_side == "right" else is_present[:, ::-1]).nonzero()
    padded[filled if batch_first else filled[::-1]] = rows
    return padded


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`."""
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    return [rows[: int(length)].clone() for rows, length in zip(sequences, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack sequences (length, ...)."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
