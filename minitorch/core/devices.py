"""Where a tensor lives."""

import re
from typing import Any

_NAME = re.compile(r"(cpu|cuda|mps|xpu|meta)(?::(\d+))?")


class device:
    """A device's name, such as "cpu" or "cuda:0". Naming one does not need it to exist."""

    type: str
    index: int | None

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        match = _NAME.fullmatch(name if index is None else f"{name}:{index}")
        if not match:
            raise RuntimeError(f"device: expected a name such as 'cpu' or 'cuda:0', got {type!r}")
        self.type = match[1]
        self.index = None if match[2] is None else int(match[2])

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
        require_cpu("with device", self)
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)


Device = device | str | int | None

cpu = device("cpu")


def require_cpu(op: str, requested: Device) -> None:
    if requested is not None and requested is not cpu and device(requested).type != "cpu":
        raise RuntimeError(f"{op}: minitorch has no {device(requested).type} backend; use 'cpu'")
