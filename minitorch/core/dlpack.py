"""DLPack capsules. NumPy and CuPy make and read them; this adds bare capsules and bfloat16."""

import ctypes
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from minitorch.core import devices, dtypes, gpu

_CUDA = 2
_INT, _BFLOAT = 0, 4  # NumPy's DLPack lacks bfloat16, so that passes through it as int16
_PLAIN, _VERSIONED = b"dltensor", b"dltensor_versioned"
_HEADER_OFFSETS = {_PLAIN: 0, _VERSIONED: 32}

_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Header(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


def _header(capsule: Any) -> _Header:
    for name, offset in _HEADER_OFFSETS.items():
        if _is_capsule(capsule, name):
            return _Header.from_address(_contents(capsule, name) + offset)
    raise RuntimeError(
        "from_dlpack needs an object with __dlpack__, or a capsule that has not been consumed yet, "
        f"but got {capsule!r:.80}"
    )


class _Producer(NamedTuple):
    """NumPy and CuPy take no bare capsule."""

    capsule: Any
    device: tuple[int, int]

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device


def exported(array: Any, **options: Any) -> Any:
    """A capsule that shares the memory of a NumPy or CuPy array."""
    if dtypes.FROM_NUMPY[array.dtype] is not dtypes.bfloat16:
        return array.__dlpack__(**options)
    capsule = array.view(np.int16).__dlpack__(**options)
    _header(capsule).type_code = _BFLOAT
    return capsule


def imported(source: Any) -> Any:
    """A NumPy or CuPy array on the memory of a capsule, or of an object with `__dlpack__`."""
    if not hasattr(source, "__dlpack__"):
        return _consumed(source)
    if source.__dlpack_device__()[0] == _CUDA:  # CuPy tells the producer of its stream
        return _on_gpu(source)
    try:
        capsule = source.__dlpack__(max_version=(1, 0))
    except TypeError:  # the protocol's way to meet a producer from before version 1
        capsule = source.__dlpack__()
    return _consumed(capsule)


def _consumed(capsule: Any) -> Any:
    header = _header(capsule)
    producer = _Producer(capsule, (header.device_type, header.device_id))
    if is_bfloat16 := header.type_code == _BFLOAT:
        header.type_code = _INT
    array = _on_gpu(producer) if header.device_type == _CUDA else _on_host(producer)
    return array.view(dtypes.bfloat16.numpy) if is_bfloat16 else array


def _on_gpu(producer: Any) -> gpu.Array:
    devices.resolve("from_dlpack", int(producer.__dlpack_device__()[1]))
    return gpu.cupy.from_dlpack(producer)


def _on_host(producer: _Producer) -> np.ndarray:
    is_versioned = _is_capsule(producer.capsule, _VERSIONED)
    array = np.from_dlpack(producer)
    if is_versioned:
        return array
    # The plain kind has no flag for read-only memory, and NumPy assumes the worst.
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
