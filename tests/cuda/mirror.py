"""Repeats each call of the double on real CuPy, which must take it and give the same kind of array.

The double has the values, and CuPy has the say on what is allowed and how results lie.
"""

import contextlib
import functools
import importlib
import inspect
import operator
import sys
import threading
from types import ModuleType

import double
import idle_cupy

# The sizes of their results depend on values, which the idle GPU does not have.
SIZED_BY_VALUES = {"argwhere", "unique"}
# These take no array, or take one of any kind.
UNMIRRORED = {"cuda", "errstate", "from_dlpack", "__init__", "__iter__"}
UNMIRRORED |= {"get_default_memory_pool", "get_default_pinned_memory_pool"}
UNMIRRORED |= {"__dlpack__", "__dlpack_device__"}
UNMIRRORED |= {"svd", "qr", "cholesky", "eigh", "eigvalsh"}  # these are linked to cuSOLVER itself
# How their results lie is CuPy's affair. Ours are copied into place.
ANY_STRIDES = {"cumsum", "cumprod", "solve", "inv", "astype"}

real = idle_cupy.load()
_local = threading.local()


def twin(value):
    """With real arrays in place of the double's, at the same addresses."""
    if isinstance(value, double.ndarray):
        start, size = value._mem.ctypes.data, value._mem.nbytes
        memory = real.cuda.UnownedMemory(start, size, None, 0)
        pointer = real.cuda.MemoryPointer(memory, value._host.ctypes.data - start)
        return real.ndarray(value.shape, value.dtype, pointer, value.strides)
    if isinstance(value, double.ufunc):
        return getattr(real, value.name)
    if type(value) in (tuple, list):
        return type(value)(map(twin, value))
    if isinstance(value, dict):
        return {key: twin(item) for key, item in value.items()}
    return real.ndarray if value is double.ndarray else value


def described(result, operand, name):
    if isinstance(result, tuple):
        return [described(item, operand, name) for item in result]
    if not isinstance(result, real.ndarray):
        return type(result)
    if name in SIZED_BY_VALUES or not result.size:
        return result.dtype, result.ndim if name in SIZED_BY_VALUES else result.shape
    strides = [step for step, size in zip(result.strides, result.shape, strict=True) if size > 1]
    is_view = isinstance(operand, real.ndarray) and real.may_share_memory(result, operand)
    return result.dtype, result.shape, name in ANY_STRIDES or strides, is_view and result.data.ptr


def mirrored(ours, theirs, name):
    @functools.wraps(ours)
    def both(*args, **options):
        if getattr(_local, "is_inside", False):
            return ours(*args, **options)
        _local.is_inside = True
        try:
            result = ours(*args, **options)
        finally:
            _local.is_inside = False
        called = args[1].__name__ if name == "__array_function__" else name
        if called in UNMIRRORED:
            return result
        twins = twin(args)
        with real_modules():
            expected = described(theirs(*twins, **twin(options)), twins[0], called)
        got = described(twin(result), twins[0], called)
        assert got == expected, f"{called}: the double gives {got}, and CuPy {expected}"
        return result

    return both


@contextlib.contextmanager
def real_modules():
    """CuPy imports itself as it runs."""
    before = {name: sys.modules[name] for name in _REAL}
    sys.modules.update(_REAL)
    try:
        yield
    finally:
        sys.modules.update(before)


def _mirror_members(ours, theirs):
    for name, member in list(vars(ours).items()):
        if name in UNMIRRORED or (name.startswith("_") and not name.endswith("__")):
            continue
        if inspect.isfunction(member):
            setattr(ours, name, mirrored(member, getattr(theirs, name), name))
        elif isinstance(member, ModuleType):
            _mirror_members(member, getattr(theirs, name))


_REAL = {name: importlib.import_module(name) for name in double.MODULES}
for _name, _module in _REAL.items():
    _mirror_members(double.MODULES[_name], _module)
_mirror_members(double.ndarray, real.ndarray)
_mirror_members(double.ufunc, real.ufunc)
# matmul is a ufunc of another class.
double.ufunc.__call__ = mirrored(double.ufunc.__call__.__wrapped__, operator.call, "ufunc")
