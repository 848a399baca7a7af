"""The container of a `.pt` file: a zip with a pickle, and one member for each storage."""

import io
import json
import struct
import sys
import zipfile
from typing import IO

import numpy as np

from minitorch.core import buffers
from minitorch.serialization import limits
from minitorch.serialization.errors import CheckpointError, blaming

FORMATS = "minitorch/opaque.json"  # the format of each opaque storage; PyTorch does not read it
ALIGNMENT = 64
CHUNK = 2**20
_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}  # zipfile puts no bound on the others' output
DAMAGED = "the file is truncated or damaged"

_LEGACY = "it has the legacy format of PyTorch before 1.6. Load it in PyTorch and save it again"
_FOREIGN = [  # where a mark lies, the mark, and what it means
    (2, b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", _LEGACY),
    (
        257,
        b"ustar",
        "it is a tar archive. Unpack it; if an early PyTorch wrote it, resave it there",
    ),
    (8, b'{"', "it is a safetensors file. Give it a name that ends in .safetensors"),
    (0, b"\x80", "it is a plain pickle. Read it with pickle.load, if you trust it"),
    (0, b"\x93NUMPY", "it is a NumPy array. Read it with numpy.load"),
    (0, b"\x1f\x8b", "it is compressed with gzip. Unpack it first"),
    (0, b"version https://git-lfs", "it is a Git LFS pointer. Fetch the file with `git lfs pull`"),
    (0, b"<", "it is a web page or XML, perhaps from a failed download"),
]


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


def write(
    file: IO[bytes], pickled: bytes, storages: dict[str, np.ndarray], formats: dict[str, str]
) -> None:
    """Write an archive, given each storage's bytes and each opaque one's format, by their keys."""
    members = {"data.pkl": pickled, "byteorder": sys.byteorder.encode(), "version": b"3\n"}
    if formats:
        members[FORMATS] = json.dumps(formats).encode()
    views = {name: memoryview(data) for name, data in members.items()}
    views |= {f"data/{key}": array.data for key, array in storages.items()}
    stream = _Stream(file)
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in views.items():
            info = zipfile.ZipInfo(f"archive/{name}")
            is_large = len(data) > 2**30
            # An extra field of padding aligns the data, for readers that map the file.
            header = 30 + len(info.filename) + 4 + (20 if is_large else 0)
            padding = -(stream.position + header) % ALIGNMENT
            info.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=is_large) as member:
                for start in range(0, len(data), CHUNK):
                    member.write(data[start : start + CHUNK])


class Reader:
    """An open archive. Every member that it reads is checked against its checksum."""

    def __init__(self, file: IO[bytes]) -> None:
        start = file.tell()
        _require_zip(file.read(512))
        self.size = file.seek(0, io.SEEK_END) - start
        with blaming(DAMAGED):
            self._zip = zipfile.ZipFile(file)
        infos = self._zip.infolist()
        self._members = {info.filename.partition("/")[2]: info for info in infos}
        if "constants.pkl" in self._members:
            raise CheckpointError("it is a TorchScript archive. Save its state_dict() in PyTorch")
        if "data.pkl" not in self._members:
            raise CheckpointError("it is a zip archive but not a checkpoint: it has no data.pkl")
        self._check_expansion(infos)
        with blaming(DAMAGED):
            self.pickled = self._read("data.pkl")
            self.formats: dict[str, str] = dict(json.loads(self._read(FORMATS) or "{}"))
            self._is_swapped = (self._read("byteorder") or b"little") != sys.byteorder.encode()

    def _check_expansion(self, infos: list[zipfile.ZipInfo]) -> None:
        """Nobody writes compressed checkpoints, but people unpack them and zip them again."""
        methods = {info.compress_type for info in infos}
        if not methods <= _METHODS:
            raise CheckpointError("it is damaged, or compressed by another method than deflate")
        claimed = sum(info.file_size for info in infos)
        claim = f"its {self.size} bytes claim to hold {claimed}"
        if zipfile.ZIP_DEFLATED not in methods and claimed > self.size:
            raise CheckpointError(f"{DAMAGED}: {claim}")
        # One byte of a pickle or of JSON can become a whole Python object.
        parsed = sum(
            self._members[n].file_size for n in ("data.pkl", FORMATS) if n in self._members
        )
        if claimed > limits.allowance(self.size) or parsed > 2**18 + 10 * self.size:
            raise CheckpointError(f"{claim}. If that is right, zip it again without compression")

    def _read(self, name: str) -> bytes:
        if name not in self._members:
            return b""
        with self._zip.open(self._members[name]) as member:
            return b"".join(iter(lambda: member.read(CHUNK), b""))

    def storage(self, key: str, dtype: np.dtype, count: int) -> np.ndarray:
        """The `count` elements of one storage, in new memory."""
        info = self._members.get(f"data/{key}")
        if info is None or info.file_size != count * dtype.itemsize:
            found = "is missing" if info is None else f"has {info.file_size} bytes"
            raise CheckpointError(f"{DAMAGED}: storage {key}, of {count} x {dtype}, {found}")
        array = buffers.empty((count,), dtype)
        raw = array.view(np.uint8).data
        with blaming(DAMAGED), self._zip.open(info) as member:
            for start in range(0, len(raw), CHUNK):
                raw[start : start + CHUNK] = member.read(CHUNK)
        if self._is_swapped:
            array.view(f"u{dtype.itemsize}").byteswap(inplace=True)
        return array


def _require_zip(head: bytes) -> None:
    if head.startswith(b"PK\x03\x04"):
        return
    if b"PK\x03\x04".startswith(head):
        raise CheckpointError(DAMAGED if head else "the file is empty, or was read to its end")
    for offset, mark, cause in _FOREIGN:
        if head.startswith(mark, offset):
            raise CheckpointError(cause)
    raise CheckpointError(
        f"it is not a checkpoint: it starts with {head[:16]!r}, not as a zip does"
    )
