"""The container of a `.pt` file: a zip with a pickle, and one member for each storage."""

import json
import struct
import sys
import zipfile
from typing import IO, Any

import numpy as np

from minitorch.core import buffers
from minitorch.core.mapping import MappedFile
from minitorch.serialization import limits, zip_ends
from minitorch.serialization.errors import DAMAGED, CheckpointError, blaming
from minitorch.serialization.pickler import Pickler
from minitorch.serialization.streams import CHUNK, Window, write_in_chunks

FORMATS = "minitorch/opaque.json"  # the format of each opaque storage; PyTorch does not read it
ALIGNMENT = 64
_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}  # zipfile puts no bound on the others' output
_HEADER = struct.Struct("<26xHH")  # before each member: the lengths of its name and extra field


class _Stream:
    """Hides `seek` from zipfile, so that pipes, gzip files and files opened to append all work."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.flush = file, file.flush
        self.position = 0

    def write(self, data: bytes) -> int:
        self.file.write(data)
        self.position += len(data)
        return len(data)

    def close(self) -> None:
        """The file stays open: it is the caller's."""


def write(file: IO[bytes], pickled: bytes, pickler: Pickler) -> None:
    """Write a pickle with the storages that its pickler has set aside."""
    members = {"data.pkl": pickled, "byteorder": sys.byteorder.encode(), "version": b"3\n"}
    if pickler.formats:
        members[FORMATS] = json.dumps(pickler.formats).encode()
    views = {name: memoryview(data) for name, data in members.items()}
    views |= {f"data/{key}": x.view(np.uint8).data for key, x in pickler.storages.items()}
    stream = _Stream(file)
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in views.items():
            info = zipfile.ZipInfo(f"archive/{name}")
            is_large = len(data) > 2**30
            # An extra field of padding aligns the data, for readers that map the file.
            header = _HEADER.size + len(info.filename) + 4 + (20 if is_large else 0)
            padding = -(stream.position + header) % ALIGNMENT
            info.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=is_large) as member:
                write_in_chunks(member, data)


def check_expansion(infos: list[zipfile.ZipInfo], size: int) -> None:
    """Nobody writes compressed checkpoints, but people unpack them and zip them again."""
    methods = {info.compress_type for info in infos}
    if not methods <= _METHODS:
        raise CheckpointError("it is damaged, or compressed by another method than deflate")
    claimed = sum(info.file_size for info in infos)
    claim = f"its {size} bytes claim to hold {claimed}"
    if zipfile.ZIP_DEFLATED not in methods and claimed > size:
        raise CheckpointError(f"{DAMAGED}: {claim}")
    # One byte of a pickle or of JSON can become a whole Python object.
    parsed = sum(i.file_size for i in infos if not i.filename.partition("/")[2].startswith("data/"))
    if claimed > limits.allowance(size) or parsed > 2**18 + 10 * size:
        raise CheckpointError(f"{claim}. If that is right, zip it again without compression")


class Reader:
    """The first archive in the `rest` of a file. What it reads is checked against its checksum."""

    def __init__(self, file: IO[bytes], rest: Window, mapped: MappedFile | None) -> None:
        self.size = zip_ends.length_of_first(rest)
        self.tensors: dict[str, tuple[Any, ...]] = {}
        self._file, self._mapped = file, mapped
        self._window: Any = Window(file, rest.start, rest.start + self.size)
        with blaming(DAMAGED):
            self._zip = zipfile.ZipFile(self._window)
        infos = self._zip.infolist()
        if all(info.header_offset for info in infos):  # the directory is a later archive's
            raise CheckpointError(DAMAGED)
        for info in infos:
            info.CRC = info.CRC or None  # type: ignore[assignment]  # PyTorch may leave them out
        self._members = {info.filename.partition("/")[2]: info for info in infos}
        if "constants.pkl" in self._members:
            raise CheckpointError("it is a TorchScript archive. Save its state_dict() in PyTorch")
        if "data.pkl" not in self._members:
            raise CheckpointError("it is a zip archive but not a checkpoint: it has no data.pkl")
        check_expansion(infos, self.size)
        with blaming(DAMAGED):
            self.pickled = self._read("data.pkl")
            self.formats: dict[str, str] = dict(json.loads(self._read(FORMATS) or "{}"))
            self._is_swapped = (self._read("byteorder") or b"little") != sys.byteorder.encode()

    def finish(self) -> None:
        """Leave the file where the next object would start."""
        self._file.seek(self._window.start + self.size)

    def _read(self, name: str) -> bytes:
        if name not in self._members:
            return b""
        with self._zip.open(self._members[name]) as member:
            return b"".join(iter(lambda: member.read(CHUNK), b""))

    def storage(self, key: str, dtype: np.dtype, count: int) -> np.ndarray:
        """The `count` elements of one storage, in new memory or in the map."""
        info = self._members.get(f"data/{key}")
        if info is None or info.file_size != count * dtype.itemsize:
            found = "is missing" if info is None else f"has {info.file_size} bytes"
            raise CheckpointError(f"{DAMAGED}: storage {key}, of {count} x {dtype}, {found}")
        if self._mapped and info.compress_type == zipfile.ZIP_STORED and not self._is_swapped:
            with blaming(DAMAGED):
                return self._mapped.array(self._data_offset(info), dtype, count)
        array = buffers.empty((count,), dtype)
        raw = array.view(np.uint8).data
        with blaming(DAMAGED), self._zip.open(info) as member:
            for start in range(0, len(raw), CHUNK):
                raw[start : start + CHUNK] = member.read(CHUNK)
        if self._is_swapped:
            array.view(f"u{array.real.itemsize}").byteswap(inplace=True)
        return array

    def _data_offset(self, info: zipfile.ZipInfo) -> int:
        self._zip.open(info).close()  # checks the header
        self._window.seek(info.header_offset)
        lengths = _HEADER.unpack(self._window.read(_HEADER.size))
        return self._window.start + info.header_offset + _HEADER.size + sum(lengths)
