"""The one stream on which the GPU's work runs, in order, and events on it."""

from typing import Any

from minitorch.core import devices, gpu
from minitorch.core.devices import Device
from minitorch.core.gpu import cupy


class Stream:
    """What `current_stream` gives. No other can be made."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "cuda.Stream: minitorch runs all work on one stream. Use cuda.current_stream()."
        )

    def synchronize(self) -> None:
        """The same as `cuda.synchronize`."""
        gpu.synchronize()


def current_stream(device: Device = None) -> Stream:
    """The one stream."""
    devices.resolve_gpu("current_stream", device)
    return object.__new__(Stream)


default_stream = current_stream


class Event:
    """A mark in the GPU's work, to wait for or to time."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        devices.resolve_gpu("cuda.Event", None)
        self._event = cupy.cuda.Event(block=blocking, disable_timing=not enable_timing)

    def record(self, stream: Stream | None = None) -> None:
        """Put the mark after the work given so far."""
        gpu.make_current()
        self._event.record()

    def query(self) -> bool:
        """Whether the GPU has passed the mark."""
        return self._event.done

    def synchronize(self) -> None:
        """Wait until the GPU has passed the mark."""
        self._event.synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from this mark to a later one. The GPU must have passed both."""
        return cupy.cuda.get_elapsed_time(self._event, end_event._event)
