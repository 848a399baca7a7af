"""Where a tensor lives."""

import re
import threading
from typing import Any

from minitorch.core import gate, gpu, keys
from minitorch.core.constant import Constant
from minitorch.core.modes import mode

_NAME = re.compile(r"(cpu|cuda|mps|xpu|meta)(?::(\d+))?")


class device(Constant):
    """A device's name, such as "cpu" or "cuda:0". Naming one does not need it to exist.

    Inside `with device(...)`, new tensors are made there.
    """

    type: str
    index: int | None
    key: int  # its part of a dispatch key

    def __new__(cls, type: "str | int | device", index: int | None = None) -> "device":
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        name = name if index is None else f"{name}:{index}"
        if name not in _named:
            if not (match := _NAME.fullmatch(name)):
                raise RuntimeError(
                    f"device: expected a name such as 'cpu' or 'cuda:0', got {type!r}"
                )
            new = super().__new__(cls)
            new.type, new.index = match[1], None if match[2] is None else int(match[2])
            new.key = {"cuda": keys.CUDA, "meta": keys.META}.get(new.type, 0)
            _named[name] = _named.setdefault(str(new), new)
        return _named[name]

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        pass

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __enter__(self) -> "device":
        chosen = resolve("with device", self)
        _outer.devices.append(mode.device)
        mode.device = chosen
        return self

    def __exit__(self, *exception: object) -> None:
        mode.device = _outer.devices.pop()

    def __reduce__(self) -> Any:
        return device, (str(self),)


class _Outer(threading.local):
    def __init__(self) -> None:
        self.devices: list[device | None] = []  # the defaults that `with` blocks have replaced


Device = device | str | int | None

_named: dict[str, device] = {}  # each name has one object
_outer = _Outer()
cpu, meta = device("cpu"), device("meta")


def current_gpu() -> device:
    return device("cuda", gpu.index)


def of_key(key: int) -> device:
    """Where an op with this dispatch key puts its results."""
    return meta if key & keys.META else current_gpu() if key & keys.CUDA else cpu


def resolve(op: str, requested: Device) -> device:
    """`cpu`, `meta` or `current_gpu()`; for None, the default. A missing device raises."""
    if requested is None:
        return mode.device or cpu
    named = requested if isinstance(requested, device) else device(requested)
    if named.type in ("cpu", "meta"):
        return cpu if named.type == "cpu" else meta
    if named.type != "cuda":
        raise RuntimeError(f"{op}: minitorch has no {named.type} backend; use 'cpu' or 'cuda'")
    gate.never_replay()  # which GPU is in use, and on which thread, is in no key
    gpu.choose(op, named.index)
    return current_gpu()


def resolve_gpu(op: str, requested: Device) -> device:
    """Like `resolve`, for an argument that can only mean a GPU."""
    found = resolve(op, "cuda" if requested is None else requested)
    if found.type != "cuda":
        raise RuntimeError(f"{op}: expected a cuda device, but got {requested!r}")
    return found


def require_default(op: str, requested: Device) -> None:
    if requested is not None and resolve(op, requested) is not cpu:
        raise RuntimeError(
            f"{op}: a tensor type cannot choose the device. Call "
            f"set_default_device({str(requested)!r}) as well."
        )


def mismatch(op: str, first: device, second: device) -> RuntimeError:
    return RuntimeError(
        f"{op}: Expected all tensors to be on the same device, but found {first} and {second}. "
        "Move them to one with .to(device)."
    )
