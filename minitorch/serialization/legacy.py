"""The container of a `.pt` file before PyTorch 1.6: five pickles, and then the storages.

It is read from start to end without seeking, so one stream may hold several.
"""

import pickle
import struct
import sys
from typing import IO, Any

import numpy as np

from minitorch.serialization import limits, rebuild, skimming, streams
from minitorch.serialization.errors import DAMAGED, CheckpointError, blaming
from minitorch.serialization.pickler import PROTOCOL, Pickler

_MAGIC = 0x1950A86A20F9469CFC6C
_VERSION = 1001
_FORMATS = "minitorch.opaque"  # the format of each opaque storage; PyTorch does not read it
_COUNT = struct.Struct("<q")
HEAD_BYTES = 15
# The first pickle in each protocol, by its first bytes.
OPENINGS = {p[:HEAD_BYTES]: p for p in (pickle.dumps(_MAGIC, n) for n in range(1, 6))}


def write(file: IO[bytes], pickled: bytes, pickler: Pickler) -> None:
    """Write a pickle with the storages that its pickler has set aside."""
    system: dict[str, Any] = {
        "protocol_version": _VERSION,
        "little_endian": sys.byteorder == "little",
        "type_sizes": {"short": 2, "int": 4, "long": 4},
    }
    if pickler.formats:
        system[_FORMATS] = pickler.formats
    for header in (_MAGIC, _VERSION, system):
        file.write(pickle.dumps(header, PROTOCOL))
    file.write(pickled)
    file.write(pickle.dumps(list(pickler.storages), PROTOCOL))
    for array in pickler.storages.values():
        file.write(_COUNT.pack(array.size))
        streams.write_in_chunks(file, array.view(np.uint8).data)
    file.flush()


def read_storage(file: IO[bytes], kind: rebuild.StorageType) -> np.ndarray:
    """A count, and that many elements."""
    (count,) = _COUNT.unpack(streams.read_exactly(file, _COUNT.size))
    dtype = kind.dtype.numpy
    return np.frombuffer(streams.read_exactly(file, count * dtype.itemsize), dtype)


class Reader:
    """A file that has been read to the end of its storages. `head` was read before."""

    def __init__(self, file: IO[bytes], head: bytes) -> None:
        self._storages: dict[str, np.ndarray] = {}
        self.formats: dict[str, str] = {}
        self.tensors: dict[str, tuple[Any, ...]] = {}
        with blaming(DAMAGED):
            self.pickled = self._read(file, head)
        self.size = len(self.pickled) + sum(array.nbytes for array in self._storages.values())

    def _read(self, file: IO[bytes], head: bytes) -> bytes:
        streams.read_exactly(file, len(OPENINGS[head]) - len(head))
        if skimming.plain_data(file) != _VERSION:
            raise CheckpointError(f"{DAMAGED}: its format's version is not {_VERSION}")
        self.formats = skimming.plain_data(file).get(_FORMATS, {})
        limits.require_strings([*self.formats, *self.formats.values()])
        # A storage's size in bytes follows from its dtype, which only the pickle tells.
        pickled, ids = skimming.skim(file)
        ids = [reference for reference in ids if reference[0] == "storage"]
        keys = skimming.plain_data(file)
        limits.require_strings([*keys, *(name for reference in ids for name in reference[1:3])])
        kinds = {reference[2]: rebuild.storage_type(reference[1]) for reference in ids}
        self._storages = {key: read_storage(file, kinds[key]) for key in keys}
        return pickled

    def finish(self) -> None:
        """There is no need to seek to the next object."""

    def storage(self, key: str, dtype: np.dtype, count: int) -> np.ndarray:
        """The `count` elements of one storage."""
        array = self._storages.pop(key, None)
        if array is None or (array.dtype, array.size) != (dtype, count):
            found = "is missing" if array is None else f"has {array.nbytes} bytes"
            raise CheckpointError(f"{DAMAGED}: storage {key}, of {count} x {dtype}, {found}")
        return array
