"""A stand-in for CuPy 14 on NumPy arrays, with CuPy's refusals and none of NumPy's extras.

It has only names and keywords that real CuPy has, as test_double.py checks. Its arrays do not mix
with the host's or convert to them, reductions give 0-d arrays, indices out of range wrap around,
fresh memory holds rubbish, and a copy to the device happens late. It is stricter in one way: it
does not compute on bfloat16, where CuPy has gaps. `traffic` counts what crosses to and from it.
"""

import contextlib
import functools
import math
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.special
import shim
from double_device import (
    CAPACITY,
    CUDARuntimeError,
    Device,
    Event,
    MemoryPointer,
    MemoryPool,
    PinnedMemoryPointer,
    allocate,
    catch_up,
    in_flight,
    per_thread,
    reset,
    traffic,
    wait,
)

from minitorch.core import gate, gpu
from minitorch.kernels.cuda import elementwise
from minitorch.kernels.cuda.source import widened


def _new(values):
    """The result of a kernel: always an array, and in C order."""
    values = np.asarray(values)
    result = ndarray(values.shape, values.dtype)
    result._host[...] = values
    return result


def _operand(value):
    if isinstance(value, ndarray):
        catch_up()
        if value.dtype.name == "bfloat16":
            raise TypeError("the double does not compute on bfloat16")
        return value._host
    if type(value) in (bool, int, float) or isinstance(value, np.generic):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


def _array(value):
    if not isinstance(value, ndarray):
        raise TypeError(f"expected a cupy.ndarray, got {type(value)}")
    return _operand(value)


@np.errstate(all="ignore")
def _kernel(function, *operands, **options):
    results = function(*map(_operand, operands), **options)
    return tuple(map(_new, results)) if function is np.frexp else _new(results)


def _reduction(name):
    def reduce(self, axis=None, dtype=None, out=None, keepdims=False):
        assert out is None
        return _kernel(getattr(np, name), self, axis=axis, dtype=dtype, keepdims=keepdims)

    def without_dtype(self, axis=None, out=None, keepdims=False):
        assert out is None
        return _kernel(getattr(np, name), self, axis=axis, keepdims=keepdims)

    return reduce if name in ("sum", "prod") else without_dtype


class ndarray:
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        shape, dtype = (shape,) if np.ndim(shape) == 0 else tuple(shape), np.dtype(dtype)
        if memptr is None:
            assert strides is None
            memptr = MemoryPointer(allocate(math.prod(shape) * dtype.itemsize), 0)
        if 0 in shape and strides is None:
            strides = (0,) * len(shape)
        self._mem, offset = memptr.mem, 0 if 0 in shape else memptr._offset
        self._host = np.ndarray(shape, dtype, memptr.mem, offset, strides)  # checks the bounds

    def _viewing(self, host):
        view = object.__new__(ndarray)
        view._mem, view._host = self._mem, host
        return view

    shape = property(lambda self: self._host.shape)
    strides = property(lambda self: self._host.strides)
    dtype = property(lambda self: self._host.dtype)
    ndim = property(lambda self: self._host.ndim)
    size = property(lambda self: self._host.size)
    itemsize = property(lambda self: self._host.itemsize)
    nbytes = property(lambda self: self._host.nbytes)
    T = property(lambda self: self._viewing(self._host.T))
    mT = property(lambda self: self._viewing(self._host.mT))

    @property
    def data(self):
        return MemoryPointer(self._mem, self._host.ctypes.data - self._mem.ctypes.data)

    @property
    def flags(self):
        c, f = self._host.flags.c_contiguous, self._host.flags.f_contiguous
        return SimpleNamespace(c_contiguous=c, f_contiguous=f, forc=c or f)

    # ---- Views

    def view(self, dtype=None):
        return self._viewing(self._host.view() if dtype is None else self._host.view(dtype))

    def reshape(self, *shape):
        try:
            return self._viewing(self._host.reshape(*shape, copy=False))
        except ValueError:
            return self.copy()._viewing_as(*shape)

    def _viewing_as(self, *shape):
        return self._viewing(self._host.reshape(*shape))

    def transpose(self, *axes):
        return self._viewing(self._host.transpose(*axes))

    def swapaxes(self, axis1, axis2):
        return self._viewing(self._host.swapaxes(axis1, axis2))

    def squeeze(self, axis=None):
        return self._viewing(self._host.squeeze(axis))

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    # ---- Kernels

    def copy(self, order="C"):
        catch_up()
        return _new(self._host)

    def astype(self, dtype, order="K", casting=None, subok=None, copy=True):
        assert casting is None and subok is None and np.dtype(dtype).name != "bfloat16"
        return (
            self if not copy and self.dtype == dtype else _kernel(lambda x: x.astype(dtype), self)
        )

    sum, prod, max, min, all, any = map(_reduction, ("sum", "prod", "max", "min", "all", "any"))

    def take(self, indices, axis=None):
        return _kernel(np.take, self, _index_array(indices), axis=axis, mode="wrap")

    def _subscript(self, subscript):
        """It as NumPy's, and whether it has arrays. Those wrap around."""
        items = list(subscript) if isinstance(subscript, tuple) else [subscript]
        arrays = [i for i, x in enumerate(items) if isinstance(x, ndarray | np.ndarray | list)]
        if not any(item is Ellipsis for item in items):
            items.append(...)  # integers alone give a 0-d array
        dots = next(i for i, item in enumerate(items) if item is Ellipsis)
        for i in arrays:
            items[i] = _array(_index_array(items[i]))
            assert items[i].dtype.kind in "iu", "a mask would make the host wait"
            dims = items[:i] if i < dots else items[i:]
            dim = sum(item is not None for item in dims) * (1 if i < dots else -1)
            items[i] = np.asarray(items[i] % (self.shape[dim] or 1))
        return tuple(items), bool(arrays)

    def __getitem__(self, subscript):
        subscript, has_arrays = self._subscript(subscript)
        return _new(_array(self)[subscript]) if has_arrays else self._viewing(self._host[subscript])

    @np.errstate(all="ignore")
    def __setitem__(self, subscript, value):
        _array(self)[self._subscript(subscript)[0]] = _operand(value)

    # ---- Reading from the host

    def get(self):
        traffic["downloads"] += 1
        wait()
        return self._host.copy()

    def item(self):
        return self.get().item()

    def __bool__(self):
        return bool(self.get())

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __dlpack__(self, **options):
        return self

    def __dlpack_device__(self):
        return 2, 0

    def __array_ufunc__(self, function, method, *inputs, **options):
        if not all(isinstance(x, ndarray | np.ndarray | np.generic | int | float) for x in inputs):
            return NotImplemented  # so np.add.at takes no tuple of indices
        if "out" in options:
            (options["out"],) = options["out"]
        ours = getattr(cupy, function.__name__, None)
        return getattr(ours, method)(*inputs, **options) if ours else NotImplemented

    def __array_function__(self, function, types, args, options):
        path = [*function.__module__.split(".")[1:], function.__name__]
        try:
            ours = functools.reduce(getattr, path, cupy)
        except AttributeError:
            return NotImplemented
        return ours(*args, **options)


def _index_array(indices):
    """CuPy uploads an index that is on the host."""
    return indices if isinstance(indices, ndarray) else asarray(indices)


class ufunc:
    def __init__(self, name):
        self.name, self._function = name, getattr(np, name)

    @np.errstate(all="ignore")
    def __call__(self, *args, out=None):
        if out is None:
            return _kernel(self._function, *args)
        self._function(*map(_operand, args), out=_array(out))
        return out

    def reduce(self, array, axis=0, dtype=None, out=None, keepdims=False):
        method = {"add": array.sum, "multiply": array.prod}[self.name]
        return method(axis, dtype, out, keepdims)

    @np.errstate(all="ignore")
    def at(self, a, indices, b=None):
        if self.name != "add" or (a.itemsize < 4 and a.dtype != np.float16):
            raise TypeError(f"cupy.{self.name}.at does not support {a.dtype}")
        subscript = a._subscript(indices)[0]
        np.add.at(_array(a), subscript, np.broadcast_to(_operand(b), a._host[subscript].shape))


_OPERATORS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "matmul": "matmul",
    "floordiv": "floor_divide", "mod": "remainder", "and": "bitwise_and", "or": "bitwise_or",
}  # fmt: skip
_COMPARISONS = {
    "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal",
}  # fmt: skip
_OTHERS = (
    "negative", "exp", "log", "sqrt", "maximum", "isfinite", "sin", "fmod", "arcsinh", "arccosh",
    "nextafter", "gcd", "frexp",
)  # fmt: skip
_UFUNCS = {name: ufunc(name) for name in (*_OPERATORS.values(), *_COMPARISONS.values(), *_OTHERS)}


def _define_operators():
    for symbol, name in (_OPERATORS | _COMPARISONS).items():
        function = _UFUNCS[name]
        setattr(ndarray, f"__{symbol}__", lambda a, b, f=function: f(a, b))
        if symbol in _OPERATORS:
            setattr(ndarray, f"__r{symbol}__", lambda a, b, f=function: f(b, a))
        if symbol in _OPERATORS and symbol != "matmul":
            setattr(ndarray, f"__i{symbol}__", lambda a, b, f=function: f(a, b, out=a))
    ndarray.__neg__ = lambda a: _UFUNCS["negative"](a)


_define_operators()


# ---- Making arrays


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


def full(shape, fill_value, dtype=None):
    return _kernel(lambda value: np.full(shape, value, dtype), fill_value)


def zeros(shape, dtype=float):
    return full(shape, 0, dtype)


def ones(shape, dtype=float):
    return full(shape, 1, dtype)


def arange(start):
    return _new(np.arange(start))


def asarray(a, dtype=None, order=None, *, blocking=False):
    """From pinned memory it reads late. Any other it first copies aside, as CuPy does."""
    if isinstance(a, ndarray):
        return a if dtype is None else a.astype(dtype, copy=False)
    source = owner = np.asarray(a, dtype)
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    is_direct = isinstance(owner, PinnedMemoryPointer) and source.flags.c_contiguous
    result = ndarray(source.shape, source.dtype)
    in_flight.append((result._host, source if is_direct else source.copy()))
    traffic.update(uploads=1, uploaded_bytes=source.nbytes)
    if blocking:
        wait()
    return result


def from_dlpack(array):
    return array.__dlpack__().view()


# ---- Views


def moveaxis(a, source, destination):
    return a._viewing(np.moveaxis(a._host, source, destination))


def expand_dims(a, axis):
    return a._viewing(np.expand_dims(a._host, axis))


def flip(a, axis=None):
    return a._viewing(np.flip(a._host, axis))


def broadcast_to(array, shape):
    return array._viewing(np.broadcast_to(array._host, shape))


def atleast_1d(*arys):
    (a,) = arys
    return a if a.ndim else a.reshape(1)


def may_share_memory(a, b):
    return np.may_share_memory(a._host, b._host)


# ---- Kernels


def copyto(dst, src, casting="same_kind", where=None):
    np.copyto(_array(dst), _operand(src), casting, True if where is None else _array(where))


def where(condition, x, y):
    return _kernel(np.where, condition, x, y)


def concatenate(tup, axis=0):
    return _new(np.concatenate([_array(a) for a in tup], axis))


def einsum(*operands):
    return _kernel(functools.partial(np.einsum, operands[0]), *operands[1:])


def _along(function):
    def scan(a, axis=None, dtype=None):
        np.lib.array_utils.normalize_axis_index(axis, a.ndim)  # NumPy lets 0-d pass
        return _kernel(function, a, axis=axis, dtype=dtype)

    return scan


def _position(function):
    def find(a, axis=None, dtype=None, out=None, keepdims=False):
        assert dtype is None and out is None
        return _kernel(function, a, axis=axis, keepdims=keepdims).view(np.longlong)

    return find


cumsum, cumprod = _along(np.cumsum), _along(np.cumprod)
argmax, argmin = _position(np.argmax), _position(np.argmin)


def argsort(a, axis=-1, kind=None):
    assert kind in (None, "stable")
    return _kernel(np.argsort, a, axis=axis, kind="stable")


def searchsorted(a, v, side="left"):
    return _new(np.searchsorted(_array(a), _array(v), side))


def argwhere(a):
    traffic["downloads"] += 1  # of the result's size
    return _kernel(np.argwhere, a)


def unique(
    ar, return_index=False, return_inverse=False, return_counts=False, axis=None, *, equal_nan=True
):
    assert axis is None, "CuPy subtracts slices to compare them, which overflows"
    traffic["downloads"] += 1  # of the result's size
    options = return_index, return_inverse, return_counts, axis
    return tuple(map(_new, np.unique(_array(ar), *options, equal_nan=equal_nan)))


# ---- cupy.linalg and cupyx


@contextlib.contextmanager
def errstate(*, linalg=None):
    per_thread.linalg = linalg
    try:
        yield
    finally:
        per_thread.linalg = None


def _factorise(name, *matrices, **options):
    try:
        found = getattr(np.linalg, name)(*map(_array, matrices), **options)
    except np.linalg.LinAlgError:
        if getattr(per_thread, "linalg", None) == "raise":
            raise
        found = np.full_like(matrices[-1]._host, np.nan)
    return tuple(map(_new, found)) if isinstance(found, tuple) else _new(found)


def solve(a, b):
    if a.shape[:-1] != b.shape[:-1]:
        raise ValueError("CuPy does not broadcast a stack of systems")
    return _factorise("solve", a, b)


# ---- The modules


def _module(name, *functions, **members):
    module = ModuleType(name)
    vars(module).update({function.__name__: function for function in functions} | members)
    return module


_PROPERTIES = {
    "name": b"Test double", "major": 9, "minor": 0, "totalGlobalMem": CAPACITY,
    "multiProcessorCount": 132,
}  # fmt: skip

cupy = _module(
    "cupy",
    *(ndarray, empty, full, zeros, ones, arange, asarray, from_dlpack, moveaxis, expand_dims, flip),
    *(atleast_1d, may_share_memory, copyto, where, concatenate, einsum, argsort, searchsorted),
    *(argwhere, unique, broadcast_to),
    **_UFUNCS,
    cumsum=cumsum,
    cumprod=cumprod,
    argmax=argmax,
    argmin=argmin,
    __version__="14.2.0",
    get_default_memory_pool=lambda: MemoryPool(),
    get_default_pinned_memory_pool=lambda: MemoryPool(),
    linalg=_module(
        "cupy.linalg",
        solve,
        inv=lambda a: _factorise("inv", a),
        cholesky=lambda a: _factorise("cholesky", a),
        det=lambda a: _factorise("det", a),
        slogdet=lambda a: _factorise("slogdet", a),
        qr=lambda a, mode="reduced": _factorise("qr", a, mode=mode),
        **{name: functools.partial(_factorise, name) for name in ("svd", "eigh", "eigvalsh")},
    ),
    cuda=_module(
        "cupy.cuda",
        *(Device, Event, MemoryPointer, MemoryPool),
        alloc_pinned_memory=lambda size: PinnedMemoryPointer(size),
        get_elapsed_time=lambda start_event, end_event: 1e3 * (end_event._time - start_event._time),
        runtime=_module(
            "cupy.cuda.runtime",
            CUDARuntimeError,
            driverGetVersion=lambda: 13000,
            getDeviceCount=lambda: 2,
            getDeviceProperties=lambda device: _PROPERTIES,
        ),
    ),
)
_SPECIAL = """digamma entr erfcx erfinv gammainc gammaincc gammaln i0 i0e i1 i1e log_ndtr ndtri
    zeta""".split()  # noqa: SIM905
MODULES = {
    "cupy": cupy,
    "cupyx": _module("cupyx", errstate),
    "cupyx.scipy.special": _module(
        "cupyx.scipy.special",
        **{name: functools.partial(_kernel, getattr(scipy.special, name)) for name in _SPECIAL},
    ),
}


@np.errstate(all="ignore")
def map_formula(formula, operands, outputs, working):
    """What `elementwise.map` does, without compiling anything."""
    catch_up()
    assert all(isinstance(x, ndarray | int | float | np.generic) for x in operands)
    hosts = [x._host if isinstance(x, ndarray) else np.asarray(x) for x in operands]
    hosts = [x.astype(working).astype(widened(working)) for x in hosts]
    stores = []  # a kernel loads everything before it stores anything
    for function, output in zip(formula.functions, outputs, strict=True):
        if output:
            target, value = output[0]._host, np.asarray(function(*hosts))
            stores.append((target, value + target if output[1] else value))
    for target, value in stores:
        np.copyto(target, value, "unsafe")


def install(monkeypatch, formulas=False):
    """Until the test ends, minitorch finds two GPUs, and has chosen neither.

    With `formulas`, NumPy runs them in place of their CUDA source.
    """
    for name, module in MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(gpu, "NVRTC", "sys")  # the shim compiles in its place
    monkeypatch.setattr(gpu, "missing", functools.cache(gpu.missing.__wrapped__))
    monkeypatch.setattr(gpu, "index", None)
    monkeypatch.setattr(gpu, "_thread", gpu._Thread())
    monkeypatch.setattr(gpu, "_waiting_checks", [])
    gate.forget_plans()  # they hold the device that was chosen
    shim.install(monkeypatch)
    if formulas:
        monkeypatch.setattr(elementwise, "map", map_formula)
    reset()
