"""Reads a pickle out of a longer stream without running it."""

import io
import pickletools
from typing import IO, Any

from minitorch.serialization import limits, streams


class _Recorder:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.recorded = file, bytearray()

    def read(self, count: int) -> bytes:
        data = streams.read_exactly(self.file, count)
        self.recorded += data
        return bytes(data)

    def readline(self) -> bytes:
        line = self.file.readline()
        self.recorded += line
        return line


def skim(file: IO[bytes]) -> tuple[bytes, list[Any]]:
    """The next pickle, and its persistent ids.

    Only strings, numbers and tuples are made. A global is its dotted name, and all else is None.
    """
    recorder: Any = _Recorder(file)
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    ids = []
    for opcode, argument, _ in pickletools.genops(recorder):
        name, operands = opcode.name, opcode.stack_before
        if name == "MARK":
            marks.append(len(stack))
            continue
        if name.endswith(("PUT", "MEMOIZE")):
            memo[len(memo) if argument is None else argument] = stack[-1]
            continue
        if pickletools.markobject in operands:
            first = marks.pop() - operands.index(pickletools.markobject)
        else:
            first = len(stack) - len(operands)
        taken, stack[first:] = stack[first:], []
        value = argument
        if name.endswith("GET"):
            value = memo[argument]
        elif "TUPLE" in name:
            value = tuple(taken)
        elif name == "GLOBAL":
            value = str(argument).replace(" ", ".")
        elif name == "STACK_GLOBAL":  # only short names matter, and the memo can repeat a long one
            value = ".".join(part[:100] for part in taken)
        elif name == "BINPERSID":
            ids += taken
        stack += [value] * len(opcode.stack_after)
    return bytes(recorder.recorded), ids


class _PlainUnpickler(limits.BoundedUnpickler):
    def find_class(self, module: str, name: str) -> str:
        return f"{module[:100]}.{name[:100]}"


def plain_data(file: IO[bytes]) -> Any:
    """The value of the next pickle, which may call nothing. A global is its dotted name."""
    pickled, _ = skim(file)
    unpickler = _PlainUnpickler(io.BytesIO(pickled))
    unpickler.allowance = limits.allowance(len(pickled))
    return unpickler.load()
