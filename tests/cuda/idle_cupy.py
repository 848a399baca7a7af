"""Real CuPy on a GPU that does nothing: every call is checked and planned, and no kernel runs.

CuPy's Cython modules reach CUDA through tables of C functions, which they read as they load. So
`load` must come before any other import of CuPy.
"""

import ctypes
import importlib
import itertools
import re
import sys
from types import ModuleType

DEVICE_TO_HOST = 2
# Threads in a block, shared memory, threads in a warp, multiprocessors, and the major version.
ATTRIBUTES = {1: 1024, 8: 49152, 10: 32, 16: 132, 75: 9}
C_TYPES = {"void": None, "int": ctypes.c_int, "PyObject *": ctypes.py_object}

_addresses = itertools.count(2**48, 2**40)
_kept = []  # C holds only their addresses


def _host_memory(size, *rest):
    _kept.append(ctypes.create_string_buffer(size))
    return ctypes.addressof(_kept[-1])


def _copy(target, source, size, kind, *rest):
    if kind == DEVICE_TO_HOST:
        ctypes.memset(target, 0, size)


def _constant(value):
    return lambda *args, **options: value


ANSWERS = {
    "malloc": lambda *args: next(_addresses),
    "hostAlloc": _host_memory,
    "memcpy": _copy,
    "memcpyAsync": _copy,
    "deviceGetAttribute": lambda attribute, *rest: ATTRIBUTES.get(attribute, 0),
    "getDeviceProperties": _constant({"warpSize": 32}),
    "getDeviceCount": _constant(1),
    "runtimeGetVersion": _constant(13000),
}


def _answer_for(module):
    """Replace each function of a Cython module, for Python's callers and for C's."""
    name_of, point = ctypes.pythonapi["PyCapsule_GetName"], ctypes.pythonapi["PyCapsule_SetPointer"]
    name_of.restype = ctypes.c_char_p
    for name, capsule in module.__pyx_capi__.items():
        signature = re.fullmatch(r"(.*?) ?\((.*)\)", name_of(ctypes.py_object(capsule)).decode())
        if signature and "struct" not in signature[1] and name != "get_build_version":
            answer = ANSWERS.get(name, _constant(0))
            returned, *taken = [
                C_TYPES.get(text, ctypes.c_ssize_t)
                for text in (signature[1], *signature[2].split(", "))
            ]
            _kept.append(ctypes.PYFUNCTYPE(returned, *filter(None, taken))(answer))
            point(ctypes.py_object(capsule), _kept[-1])
            setattr(module, name, answer)


def _library(name):
    def member(name):
        if name.startswith("__"):
            raise AttributeError(name)
        if name.isupper():
            return 0
        if name.endswith("getrsBatched"):  # its status goes to the host
            return lambda *args: ctypes.memset(args[9], 0, 4)
        return _constant((1, 1) if re.fullmatch("x.*_bufferSize", name) else 13000)

    library = ModuleType(name)
    library.__getattr__ = member
    return library


def load():
    assert "cupy" not in sys.modules
    for name in ("runtime", "driver"):
        _answer_for(importlib.import_module(f"cupy_backends.cuda.api.{name}"))
    libraries = importlib.import_module("cupy_backends.cuda.libs")
    for name in ("cublas", "cusolver"):
        sys.modules[f"{libraries.__name__}.{name}"] = vars(libraries)[name] = _library(name)
    cupy = importlib.import_module("cupy")

    def compile(*args, name_expressions=None, **options):
        module = cupy.cuda.Module()
        module._set_mapping(dict.fromkeys(name_expressions or (), "kernel"))
        return module

    cupy.cuda.compiler._compile_module_with_cache = compile
    for name in ("sort", "argsort", "lexsort"):
        setattr(cupy.cuda.thrust, name, _constant(None))
    return cupy
