"""Where a tensor lives."""

import functools
import re
from typing import Any

from minitorch.core import gpu, keys

_NAME = re.compile(r"(cpu|cuda|mps|xpu|meta)(?::(\d+))?")


class device:
    """A device's name, such as "cpu" or "cuda:0". Naming one does not need it to exist."""

    type: str
    index: int | None
    key: int  # its part of a dispatch key

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        match = _NAME.fullmatch(name if index is None else f"{name}:{index}")
        if not match:
            raise RuntimeError(f"device: expected a name such as 'cpu' or 'cuda:0', got {type!r}")
        self.type = match[1]
        self.index = None if match[2] is None else int(match[2])
        self.key = keys.CUDA if self.type == "cuda" else 0

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __enter__(self) -> "device":
        require_default("with device", self)
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)


Device = device | str | int | None

cpu = device("cpu")


_numbered_gpu = functools.cache(device)


def current_gpu() -> device:
    return _numbered_gpu("cuda", gpu.index)


def resolve(op: str, requested: Device) -> device:
    """`cpu` or `current_gpu()`, which `is` tells apart. A device that is not there raises."""
    if requested is None or requested is cpu:
        return cpu
    named = requested if isinstance(requested, device) else device(requested)
    if named.type == "cpu":
        return cpu
    if named.type != "cuda":
        raise RuntimeError(f"{op}: minitorch has no {named.type} backend; use 'cpu' or 'cuda'")
    gpu.choose(op, named.index)
    return current_gpu()


def resolve_gpu(op: str, requested: Device) -> device:
    """Like `resolve`, for an argument that can only mean a GPU."""
    found = resolve(op, "cuda" if requested is None else requested)
    if found is cpu:
        raise RuntimeError(f"{op}: expected a cuda device, but got {requested!r}")
    return found


def require_default(op: str, requested: Device) -> None:
    if resolve(op, requested) is not cpu:
        raise RuntimeError(
            f"{op}: the default device is always the CPU. Pass device={str(requested)!r} to "
            "factories and layers, or move their results with .to()."
        )


def mismatch(op: str, first: device, second: device) -> RuntimeError:
    return RuntimeError(
        f"{op}: Expected all tensors to be on the same device, but found {first} and {second}. "
        "Move them to one with .to(device)."
    )
