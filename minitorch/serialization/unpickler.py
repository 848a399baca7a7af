"""Reads a checkpoint's pickle: freely, or with only what is known to be harmless."""

import collections
import contextlib
import io
import pickle
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from minitorch.core import devices, dtypes
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor, from_array
from minitorch.serialization import archive, limits, locations, names, rebuild
from minitorch.serialization.errors import CheckpointError, blaming


def _latin1(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes. No other codec is ever needed."""
    return str.encode(text, "latin1")


# The types that each class accepts. A few bytes must not make a huge object, as `bytearray(n)` or
# `Tensor(n)` would, nor choose a codec, as `bytes(text, name)` would.
_CALLS: dict[Any, list[tuple[Any, ...]]] = {
    set: [(), (list | tuple,)],
    frozenset: [(), (list | tuple,)],
    Size: [(), (list | tuple,)],
    collections.Counter: [(), (dict | list,)],
    bytes: [(), (bytes | list,)],
    bytearray: [(), (bytes | list,)],
    str: [(), (str,)],
    collections.OrderedDict: [()],
    Tensor: [],
}

# What any file may name, with the dtypes and classes under PyTorch's names.
_KNOWN: dict[str, Any] = {
    **{".".join(name): obj for obj, name in rebuild.NAMES.items()},
    **{f"torch.{dtype.name}": dtype for dtype in dtypes.BY_NAME.values()},
    **{f"builtins.{cls.__name__}": cls for cls in (set, frozenset, bytes, bytearray, complex)},
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "torch.Size": Size,
    "torch.Tensor": Tensor,
    "torch.device": devices.device,
    "torch.torch_version.TorchVersion": str,
}

_safe_globals: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions. An item may be `(object, "module.name")`."""
    _safe_globals.extend(safe_globals)


def get_safe_globals() -> list[Any]:
    """What has been allowed so far."""
    return list(dict.fromkeys(_safe_globals))


def clear_safe_globals() -> None:
    """Forget all that has been allowed."""
    _safe_globals.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals`, for the length of a `with` block."""
    added = list(safe_globals)
    add_safe_globals(added)
    try:
        yield
    finally:
        for item in added:
            if item in _safe_globals:
                _safe_globals.remove(item)


def _has_types(values: Any, types: tuple[Any, ...]) -> bool:
    is_as_long = type(values) is tuple and len(values) == len(types)
    return is_as_long and all(map(isinstance, values, types))


class Unpickler(pickle._Unpickler):
    """Gives our classes for PyTorch's, and tensors their memory. Runs whatever the file names."""

    def __init__(self, reader: archive.Reader, map_location: Any, **options: Any) -> None:
        super().__init__(io.BytesIO(reader.pickled), **{"encoding": "utf-8", **options})
        self._reader = reader
        self._map_location = map_location
        self._stored: dict[str, rebuild.Stored] = {}

    def find_class(self, module: str, name: str) -> Any:
        if names.our_module(module) is None:
            return super().find_class(module, name)
        return _KNOWN.get(f"{module}.{name}") or names.import_ours(module, name)

    def persistent_load(self, reference: Any) -> rebuild.Stored:
        expected = (str, rebuild.StorageType, str, str, int)
        if not _has_types(reference, expected):
            raise CheckpointError("the file is damaged: a storage has no dtype, name or length")
        _, kind, key, location, count = reference
        if key not in self._stored:
            elements = from_array(self._reader.storage(key, kind.dtype.numpy, count))
            format = self._reader.formats.get(key)
            if format is None:  # an opaque tensor stays on the CPU
                elements = locations.restore(elements, location, self._map_location)
            self._stored[key] = rebuild.Stored(elements, format)
        if self._stored[key].elements.dtype is not kind.dtype:
            raise CheckpointError(f"the file is damaged: storage {key} has two dtypes")
        return self._stored[key]


class SafeUnpickler(Unpickler, limits.BoundedUnpickler):
    """Knows only `_KNOWN` and the safe globals, imports nothing, and guards what it calls."""

    def __init__(self, reader: archive.Reader, map_location: Any, **options: Any) -> None:
        super().__init__(reader, map_location, **options)
        self._allowed = dict(_with_names(_safe_globals))
        self.changeable = list(self._allowed.values())
        self.allowance = limits.allowance(reader.size)

    def load(self) -> Any:
        with blaming("its pickle is damaged"):
            return super().load()

    def find_class(self, module: str, name: str) -> Any:
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"  # Python 2's name
        if path == "_codecs.encode":
            return _latin1
        if path in _KNOWN or path in self._allowed:
            return _KNOWN.get(path) or self._allowed[path]
        if ours := names.our_module(module):  # PyTorch may define it in another file than we do
            found = vars(sys.modules[ours]).get(name) if ours in sys.modules else None
            if any(found is allowed for allowed in self._allowed.values()):
                return found
            if name.endswith("Storage") or name.startswith("_rebuild"):
                raise CheckpointError(f"it needs {path}, which minitorch does not have")
        raise CheckpointError(
            f"it names {path}, which is not a tensor or plain data, and loading it could run code. "
            f"If you trust the file, allow it with serialization.add_safe_globals([{name}]), or "
            "pass weights_only=False"
        )

    def check_call(self, function: Any, args: Any) -> None:
        is_valid = type(args) is tuple and callable(function)
        if is_valid and isinstance(function, type) and function in _CALLS:
            is_valid = any(_has_types(args, types) for types in _CALLS[function])
        if not is_valid:
            raise CheckpointError("its pickle is damaged: a call has the wrong arguments")
        if function is rebuild.subclass or function is rebuild.parameter_with_state:
            *args, attributes = args
            self._spend_on_attributes(attributes)
        if function is rebuild.parameter or function is rebuild.parameter_with_state:
            args = args[1:]  # the values, which are shared and not copied
        if function is _latin1 or any(function is known for known in _KNOWN.values()):
            self.spend_on(args)

    def check_state(self, target: Any, state: Any) -> None:
        if type(target) is not collections.OrderedDict:
            return super().check_state(target, state)
        self._spend_on_attributes(state)
        # Later instructions would call what stands in for a method, with no check.
        if any(name.startswith("__") or hasattr(type(target), name) for name in state):
            raise CheckpointError("its pickle is damaged: it replaces a method of a dict")

    def _spend_on_attributes(self, attributes: Any) -> None:
        """Their values are only referred to, so they may be of any size."""
        is_dict = isinstance(attributes, dict)
        if attributes is not None and not (is_dict and all(type(n) is str for n in attributes)):
            raise CheckpointError("its pickle is damaged: an object's attributes are invalid")
        self.spend_on([list(attributes or ())])


def _with_names(items: list[Any]) -> Iterator[tuple[str, Any]]:
    for item in items:
        if isinstance(item, tuple):
            yield item[1], item[0]
        else:
            name = item.__qualname__
            yield ".".join(names.their_name(item, name) or (item.__module__, name)), item
