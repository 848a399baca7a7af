"""`map_location`: the device that each storage of a file goes to."""

from collections.abc import Mapping
from typing import Any

from minitorch.core import devices, gpu
from minitorch.core.tensor import Tensor


def check(map_location: Any) -> None:
    """Refuse a device that is not there before the file is read, and not as the file's fault."""
    if not callable(map_location) and not isinstance(map_location, Mapping):
        devices.resolve("load", map_location)


def restore(elements: Tensor, location: Any, map_location: Any) -> Tensor:
    """By default, what was on any GPU goes to this process's, or to the CPU if there is none."""
    if isinstance(map_location, Mapping):
        map_location = map_location.get(location)
    elif callable(map_location):
        moved = None if gpu.missing() else map_location(elements, location)
        if isinstance(moved, Tensor):
            return moved
        map_location = None
    if map_location is None and str(location).startswith("cuda") and not gpu.missing():
        map_location = "cuda"
    return (
        elements
        if map_location is None
        else elements.to(devices.resolve("map_location", map_location))
    )
