"""Where a zip ends. zipfile takes it for the end of the stream, and so finds only the last one."""

import re
import struct

from minitorch.serialization.streams import CHUNK, Window

# The record that ends a zip, with its directory's size and offset and its comment's length.
_END = struct.Struct("<12xIIH")
_END_MARK = re.compile(rb"PK\x05\x06(?=.{18})", re.DOTALL)
# In a 64-bit zip this precedes it, with the offset of a record of 56 bytes that precedes both.
_LOCATOR = struct.Struct("<4s4xQ4x")


def length_of_first(stream: Window) -> int:
    """The length of the zip that starts the stream, or of the stream if no end of it is found."""
    last = max(stream.size - _END.size, 0)
    for start in (last, *range(0, last, CHUNK)):  # a single zip needs no search
        stream.seek(start)
        for mark in _END_MARK.finditer(stream.read(CHUNK + _END.size)):
            if length := _length_if_end(stream, start + mark.start()):
                return min(length, stream.size)
    return stream.size


def _length_if_end(stream: Window, position: int) -> int | None:
    """Another zip's record, or the same bytes in a tensor, would state another position."""
    if position < _LOCATOR.size:
        return None
    stream.seek(position - _LOCATOR.size)
    mark, record_offset = _LOCATOR.unpack(stream.read(_LOCATOR.size))
    size, offset, comment = _END.unpack(stream.read(_END.size))
    stated = record_offset + 56 + _LOCATOR.size if mark == b"PK\x06\x07" else offset + size
    return position + _END.size + comment if stated == position else None
