"""`accelerator`, and most of `cuda`. Without a GPU, what needs none does nothing or gives zero."""

from types import SimpleNamespace
from typing import Any

from minitorch.core import devices, gpu
from minitorch.core.devices import Device
from minitorch.core.generator import gpu_generator


def is_available() -> bool:
    """Whether the `cuda` extra, a driver and a GPU are all there."""
    return gpu.missing() is None


def is_initialized() -> bool:
    """Whether this process has chosen its GPU."""
    return gpu.index is not None


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU: bfloat16 computes in float32 on any."""
    return is_available()


def device_count() -> int:
    """The number of GPUs that this process may choose from."""
    return gpu.cupy.cuda.runtime.getDeviceCount() if is_available() else 0


def current_accelerator(check_available: bool = False) -> devices.device | None:
    """The device "cuda", or None."""
    return devices.device("cuda") if is_available() else None


def current_device() -> int:
    """The index of the GPU that "cuda" means."""
    return gpu.require("current_device")


def set_device(device: Device) -> None:
    """Choose this process's one GPU, before any tensor goes there. A negative index is none."""
    if not (isinstance(device, int) and device < 0):
        devices.resolve_gpu("set_device", device)


def synchronize(device: Device = None) -> None:
    """Wait for all the work that the GPU was given, and raise any error that it found."""
    gpu.synchronize()


def get_device_properties(device: Device = None) -> Any:
    """A GPU's `name`, `major`, `minor`, `total_memory` and `multi_processor_count`."""
    wanted = None if device is None else devices.device(device).index
    index = gpu.require("get_device_properties", wanted)
    found = gpu.cupy.cuda.runtime.getDeviceProperties(index)
    return SimpleNamespace(
        name=found["name"].decode(),
        major=found["major"],
        minor=found["minor"],
        total_memory=found["totalGlobalMem"],
        multi_processor_count=found["multiProcessorCount"],
    )


def get_device_name(device: Device = None) -> str:
    """A GPU's name."""
    return get_device_properties(device).name


def get_device_capability(device: Device = None) -> tuple[int, int]:
    """A GPU's compute capability."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def _pool() -> Any:
    gpu.make_current()
    return gpu.cupy.get_default_memory_pool()


def memory_allocated(device: Device = None) -> int:
    """The bytes that tensors hold on the GPU."""
    return _pool().used_bytes() if is_initialized() else 0


def memory_reserved(device: Device = None) -> int:
    """The bytes that the allocator holds on the GPU, in use or not."""
    return _pool().total_bytes() if is_initialized() else 0


def max_memory_allocated(device: Device = None) -> int:
    """`memory_reserved`: no peak is kept, but the allocator holds on to what it once needed."""
    return memory_reserved()


def empty_cache() -> None:
    """Give the allocator's unused memory back to the driver."""
    if is_initialized():
        _pool().free_all_blocks()
        gpu.cupy.get_default_pinned_memory_pool().free_all_blocks()  # what uploads went through


def reset_peak_memory_stats(device: Device = None) -> None:
    """`empty_cache`, after which `max_memory_allocated` starts from what is in use."""
    empty_cache()


def manual_seed(seed: int) -> None:
    """Restart the GPU's default random stream."""
    gpu_generator.manual_seed(int(seed))


def seed() -> None:
    """Restart the GPU's default random stream from an unpredictable seed."""
    gpu_generator.seed()


def initial_seed() -> int:
    """The seed that the GPU's default random stream started from."""
    return gpu_generator.initial_seed()


max_memory_reserved = max_memory_allocated
manual_seed_all, seed_all = manual_seed, seed
current_device_index, set_device_index = current_device, set_device
