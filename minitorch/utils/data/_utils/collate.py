"""Turning a list of samples into a batch."""

import copy
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core import dtypes, keys
from minitorch.core.tensor import Tensor, from_array

CollateMap = dict[Any, Callable[..., Any]]


_NOT_NUMPY = keys.LAYOUTS | keys.CUDA


def is_plain(value: Any) -> bool:
    """Whether `value` is a tensor that its array says everything about."""
    return type(value) is Tensor and value._edge is None and not value._key & _NOT_NUMPY


def collate_tensor_fn(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Tensor:
    first = batch[0]
    if all(is_plain(x) and x.dtype is first.dtype and x._shape == first._shape for x in batch):
        return from_array(np.array([x._plain_array() for x in batch]))
    return ops.stack(list(batch))


def collate_numpy_array_fn(
    batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None
) -> Tensor:
    if batch[0].dtype.kind in "OSU":
        raise _cannot_collate(f"an array of {batch[0].dtype}")
    return collate([ops.as_tensor(x, device="cpu") for x in batch], collate_fn_map=collate_fn_map)


def _collate_numbers(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Tensor:
    return ops.tensor(batch, device="cpu")


def _collate_floats(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Tensor:
    return ops.tensor(batch, dtype=dtypes.float64, device="cpu")


def _collate_text(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Any:
    return batch


BUILT_IN: CollateMap = {
    Tensor: collate_tensor_fn,
    np.ndarray: collate_numpy_array_fn,
    (np.bool_, np.number): _collate_numbers,
    float: _collate_floats,
    int: _collate_numbers,
    str: _collate_text,
    bytes: _collate_text,
}
default_collate_fn_map = dict(BUILT_IN)  # users may add their own types


def _cannot_collate(what: str) -> TypeError:
    return TypeError(
        "default_collate: samples must be made of tensors, NumPy arrays, numbers, strings, dicts "
        f"and lists, but one holds {what}. Convert it in the dataset (for an image, with "
        "ToTensor) or pass a collate_fn."
    )


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    if isinstance(model, MutableMapping):
        result = copy.copy(model)  # keeps whatever else the object carries
        result.update(items)
        return result
    return _of_type(type(model), items)


def _sequence_like(model: Sequence[Any], items: list[Any]) -> Any:
    if isinstance(model, tuple):  # only a named tuple stays a tuple
        return type(model)(*items) if hasattr(model, "_fields") else items
    return _of_type(type(model), items)


def _of_type(container: Callable[[Any], Any], items: Any) -> Any:
    try:
        return container(items)
    except TypeError:  # such as a range, which cannot be built from its items
        return items


def collate(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Any:
    """Descend through dicts and sequences, and join the leaves by the function for their type."""
    first, functions = batch[0], collate_fn_map or {}
    if type(first) in functions:
        return functions[type(first)](batch, collate_fn_map=collate_fn_map)
    for kind, function in functions.items():
        if isinstance(first, kind):
            return function(batch, collate_fn_map=collate_fn_map)

    if isinstance(first, Mapping):
        columns = {key: [sample[key] for sample in batch] for key in first}
        return _mapping_like(
            first, {key: collate(columns[key], collate_fn_map=collate_fn_map) for key in columns}
        )
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(
                "default_collate: each sample must be of equal size, but the lengths are "
                f"{sorted(lengths)}. Pad them, or pass a collate_fn."
            )
        fields = zip(*batch, strict=True)
        return _sequence_like(first, [collate(x, collate_fn_map=collate_fn_map) for x in fields])
    raise _cannot_collate(str(type(first)))


def default_collate(batch: Sequence[Any]) -> Any:
    """Samples of one structure as one such structure, of tensors with a batch dimension."""
    return collate(batch, collate_fn_map=default_collate_fn_map)


def default_convert(data: Any) -> Any:
    """One sample, with its NumPy numbers and arrays as tensors."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in "OSU" else ops.as_tensor(data, device="cpu")
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data
