"""A dict of tensors as a `.safetensors` file, through that library."""

import importlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.gpu_storage import host_values
from minitorch.core.mapping import MappedFile
from minitorch.core.tensor import Tensor
from minitorch.serialization.errors import blaming

FORMATS = "minitorch.opaque"  # the metadata entry with the format of each opaque tensor
_DTYPES = {
    "F64": dtypes.float64, "F32": dtypes.float32, "F16": dtypes.float16, "BF16": dtypes.bfloat16,
    "I64": dtypes.int64, "I32": dtypes.int32, "I16": dtypes.int16, "I8": dtypes.int8,
    "U64": dtypes.uint64, "U32": dtypes.uint32, "U16": dtypes.uint16, "U8": dtypes.uint8,
    "C64": dtypes.complex64, "BOOL": dtypes.bool_,
}  # fmt: skip


def encode(tensors: Any) -> bytes:
    """The contents of a file. Tensors that share memory are each stored whole."""
    advice = "Pass a state dict, or use a path that ends in .pt."
    if not isinstance(tensors, Mapping):
        raise TypeError(f"save: safetensors holds a dict, not a {type(tensors).__name__}. {advice}")
    for name, tensor in tensors.items():
        if not isinstance(name, str) or not isinstance(tensor, Tensor) or tensor.layout.is_sparse:
            raise TypeError(
                f"save: safetensors maps strings to dense tensors, and {name!r} does not. {advice}"
            )
        if tensor.dtype not in _DTYPES.values():
            raise TypeError(
                f"save: safetensors cannot hold {name!r}, which is {tensor.dtype}. Store its "
                "view_as_real(), or use a path that ends in .pt."
            )
    # The library copies memory as it lies, whatever the strides say.
    arrays = {name: np.asarray(host_values(tensor), order="C") for name, tensor in tensors.items()}
    metadata = {"format": "pt"}
    if formats := {name: tensor.format for name, tensor in tensors.items() if tensor.is_opaque}:
        metadata[FORMATS] = json.dumps(formats)
    return safetensors.numpy.save(arrays, metadata)


def read(path: Path, mmap: bool) -> dict[str, Tensor]:
    """The tensors of a file, by name."""
    path.open("rb").close()  # a missing or unreadable file raises as usual
    cause = "it is truncated, damaged, not safetensors, or has a dtype that minitorch lacks"
    with blaming(cause), safetensors.safe_open(path, "numpy") as file:
        keys = file.keys()
        if any(file.get_slice(name).get_dtype() == "BF16" for name in keys):
            importlib.import_module("ml_dtypes")  # teaches NumPy that dtype
        array = _mapped_arrays(path).__getitem__ if mmap else file.get_tensor
        tensors = {name: ops.from_numpy(array(name)) for name in keys}
        for name, format in json.loads((file.metadata() or {}).get(FORMATS, "{}")).items():
            tensors[name] = tensors[name].to_opaque(format)
    return tensors


def _mapped_arrays(path: Path) -> dict[str, np.ndarray]:
    """The library has checked the header, but gives only copies."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start, mapped = file.tell(), MappedFile(file)
    header.pop("__metadata__", None)
    arrays = {}
    for name, entry in header.items():
        offset, shape = start + entry["data_offsets"][0], entry["shape"]
        flat = mapped.array(offset, _DTYPES[entry["dtype"]].numpy, math.prod(shape))
        arrays[name] = flat.reshape(shape)
    return arrays
