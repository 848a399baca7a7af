"""Tells from a file's first bytes which of PyTorch's containers it is, or what else."""

import io
from typing import IO, Any

from minitorch.core.mapping import MappedFile
from minitorch.serialization import archive, legacy, legacy_tar, streams
from minitorch.serialization.errors import DAMAGED, CheckpointError

Reader = archive.Reader | legacy.Reader

_ZIP = b"PK\x03\x04"
_FOREIGN = [  # where a mark lies, the mark, and what it means
    (8, b'{"', "it is a safetensors file. Give it a name that ends in .safetensors"),
    (0, b"\x80", "it is a plain pickle. Read it with pickle.load, if you trust it"),
    (0, b"\x93NUMPY", "it is a NumPy array. Read it with numpy.load"),
    (0, b"\x1f\x8b", "it is compressed with gzip. Unpack it first"),
    (0, b"version https://git-lfs", "it is a Git LFS pointer. Fetch the file with `git lfs pull`"),
    (0, b"<", "it is a web page or XML, perhaps from a failed download"),
]


def read(file: IO[bytes], mmap: bool) -> Reader:
    """The next checkpoint in the file."""
    head = bytes(streams.read_up_to(file, legacy.HEAD_BYTES))
    if head in legacy.OPENINGS:
        _refuse_to_map(mmap)
        return legacy.Reader(file, head)
    if file.seekable():
        start = file.tell() - len(head)
    else:
        file, start, mmap = io.BytesIO(head + file.read()), 0, False
    rest: Any = streams.Window(file, start, file.seek(0, io.SEEK_END))
    head = rest.read(512)
    rest.seek(0)
    if head.startswith(_ZIP):
        return archive.Reader(file, rest, MappedFile(file) if mmap else None)
    if head.startswith(b"ustar", 257):
        _refuse_to_map(mmap)
        return legacy_tar.Reader(rest, head)
    raise CheckpointError(_what_else(head))


def _refuse_to_map(mmap: bool) -> None:
    if mmap:
        raise CheckpointError(
            "mmap=True needs the zip format, and it has that of PyTorch before 1.6. "
            "Load it without mmap, and save it again"
        )


def _what_else(head: bytes) -> str:
    if not head:
        return "the file is empty, or was read to its end"
    if any(opening.startswith(head) for opening in (_ZIP, *legacy.OPENINGS)):
        return DAMAGED
    for offset, mark, cause in _FOREIGN:
        if head.startswith(mark, offset):
            return cause
    return f"it is not a checkpoint: it starts with {head[:16]!r}, not as a zip does"
