"""MNIST's file format: two zero bytes, a type, a rank, big-endian sizes, then the values."""

import gzip
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from minitorch.serialization import limits

_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\0\0\x08"
_CHUNK_BYTES = 1 << 20


def find(folder: Path, name: str) -> Path | None:
    """The file for `name` in `folder`: unpacked, gzipped, or named as Windows unpacks it."""
    name = name.removesuffix(".gz")
    candidates = (folder / x for x in (name, f"{name}.gz", name.replace("-idx", ".idx")))
    return next(filter(Path.is_file, candidates), None)


def _take(stream: Any, count: int, what: str) -> bytearray:
    """In chunks, so that memory follows what the file holds and not what it claims."""
    taken = bytearray()
    while len(taken) < count:
        if not (chunk := stream.read(min(count - len(taken), _CHUNK_BYTES))):
            raise EOFError(f"it is truncated, with {len(taken)} of the {count} bytes of {what}")
        taken += chunk
    return taken


def _parse(stream: Any, rank: int, allowance: int) -> np.ndarray:
    magic = bytes(_take(stream, 4, "its magic number"))
    if magic != _UNSIGNED_BYTES + bytes([rank]):
        raise ValueError(f"it starts with {magic!r}, which does not mean {rank}-D unsigned bytes")
    shape = np.frombuffer(_take(stream, 4 * rank, "its sizes"), ">u4").tolist()
    values = _take(stream, min(math.prod(shape), allowance), f"shape {shape}")
    if len(values) < math.prod(shape):
        raise ValueError(
            f"it expands to over {limits.LARGEST_EXPANSION} times its size. If shape {shape} is "
            "right, unpack it with gunzip"
        )
    if stream.read(1):  # at the end, gzip also checks its CRC
        raise ValueError(f"it holds more than the {len(values)} bytes of shape {shape}")
    return np.frombuffer(values, np.uint8).reshape(shape)


def read(path: Path, rank: int) -> np.ndarray:
    """The bytes in an IDX file, gzipped or not."""
    with open(path, "rb") as file:
        try:
            stream = gzip.open(file) if file.peek().startswith(_GZIP_MAGIC) else file  # noqa: SIM115
            return _parse(stream, rank, limits.allowance(path.stat().st_size))
        except (EOFError, ValueError, gzip.BadGzipFile, zlib.error) as error:
            raise RuntimeError(
                f"{path} is not a sound IDX file: {error}. Delete it and fetch it again."
            ) from error


def read_split(folder: Path, train: bool) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels of the training or the test set, from MNIST's files in `folder`."""
    return read_pair(folder, "train" if train else "t10k")


def pair_names(split: str) -> tuple[str, str]:
    return f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"


def read_pair(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels from the two files whose names start with `split`."""
    arrays = []
    for name, rank in zip(pair_names(split), (3, 1), strict=True):
        if (path := find(folder, name)) is None:
            raise FileNotFoundError(f"{folder} has neither {name} nor {name}.gz")
        arrays.append(read(path, rank))
    images, labels = arrays
    if len(images) != len(labels):
        raise RuntimeError(f"{folder} has {len(images)} {split} images but {len(labels)} labels")
    return images, labels.astype(np.int64)
