"""`cuda`: probes, seeds and timing for the GPU. docs/cuda.md describes the backend."""
# mypy: implicit-reexport

import contextlib
from collections.abc import Iterator

from minitorch.compat import tensor_types as _tensor_types
from minitorch.compat.accelerator import *
from minitorch.compat.cuda import amp
from minitorch.compat.cuda.streams import Event, Stream, current_stream, default_stream
from minitorch.core.devices import Device
from minitorch.core.generator import gpu_generator
from minitorch.core.gpu import OutOfMemoryError
from minitorch.core.tensor import Tensor

globals().update({kind.__name__: kind for kind in _tensor_types.CUDA_TYPES})


def get_rng_state(device: Device = "cuda") -> Tensor:
    """The position in the GPU's default random stream."""
    return gpu_generator.get_state()


def set_rng_state(new_state: Tensor, device: Device = "cuda") -> None:
    """Go back to a position that `get_rng_state` gave."""
    gpu_generator.set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """`get_rng_state`, once for each GPU."""
    return [get_rng_state() for _ in range(device_count())]


def set_rng_state_all(new_states: list[Tensor]) -> None:
    """Undo `get_rng_state_all`. With no GPU it does nothing, so that a run can resume here."""
    if is_available() and (states := list(new_states)):
        set_rng_state(states[current_device() % len(states)])


@contextlib.contextmanager
def device(device: Device) -> Iterator[None]:
    """`set_device` as a `with` block. The choice outlasts the block."""
    set_device(device)
    yield
