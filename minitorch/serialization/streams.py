"""Reading and writing parts of a file. It states their lengths itself, and may overstate them."""

import io
from typing import IO

CHUNK = 2**20


def read_up_to(file: IO[bytes], count: int) -> bytearray:
    """Memory grows as the bytes arrive, so a false count costs nothing."""
    data = bytearray()
    while len(data) < count and (chunk := file.read(min(count - len(data), CHUNK))):
        data += chunk
    return data


def read_exactly(file: IO[bytes], count: int) -> bytearray:
    data = read_up_to(file, count)
    if len(data) != count:
        raise EOFError(f"expected {count} bytes, but found {len(data)}")
    return data


def write_in_chunks(file: IO[bytes], data: memoryview) -> None:
    """An unbuffered file takes only part of a large write, and a compressing one copies it."""
    for start in range(0, len(data), CHUNK):
        file.write(data[start : start + CHUNK])


class Window(io.BufferedIOBase):
    """The bytes from `start` to `end` of a file, as a file of their own."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._position = file, 0
        self.start, self.size = start, end - start

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self.size)[whence] + offset
        if position < 0:
            raise OSError("an offset lies before the start")
        self._position = position
        return position

    def read(self, count: int | None = -1) -> bytes:
        left = max(self.size - self._position, 0)
        self._file.seek(self.start + min(self._position, self.size))
        data = self._file.read(left if count is None or count < 0 else min(count, left))
        self._position += len(data)
        return data
