"""Reads a checkpoint's pickle: freely, or with only what is known to be harmless."""

import collections
import contextlib
import io
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from minitorch.core import devices, dtypes
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor, from_array
from minitorch.serialization import containers, limits, locations, names, rebuild
from minitorch.serialization.errors import CheckpointError, blaming


def _no_backend() -> None:
    """Until PyTorch 1.3, every module held an object that nothing reads now."""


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
    collections.OrderedDict: [(), (list,)],  # Python 2 passes the items
    Tensor: [()],
}
_PARAMETER_CALLS: list[tuple[Any, ...]] = [(), (Tensor, bool)]

# What any file may name, with the dtypes and classes under PyTorch's names.
_KNOWN: dict[str, Any] = {
    **{".".join(name): obj for obj, name in rebuild.NAMES.items()},
    **rebuild.STORAGE_NAMES,
    **{f"torch.{dtype.name}": dtype for dtype in dtypes.BY_NAME.values()},
    **{f"builtins.{cls.__name__}": cls for cls in (set, frozenset, bytes, bytearray, complex)},
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "torch.Size": Size,
    "torch.Tensor": Tensor,
    "torch.autograd.variable.Variable": Tensor,
    "torch.nn.backends.thnn._get_thnn_function_backend": _no_backend,
    "torch.device": devices.device,
    "torch.torch_version.TorchVersion": str,
}

# How the names start of PyTorch's other ways to rebuild a tensor, and of its other dtypes.
_NOT_CODE = ("_rebuild", "float", "complex", "bits", "int", "uint")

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


Instructions = dict[int, Callable[[Any], None]]


def _with_early_tensors(instructions: Instructions) -> Instructions:
    def build(unpickler: Any) -> None:
        if rebuild.is_early_state(*unpickler.stack[-2:]):
            state = unpickler.stack.pop()
            rebuild.fill(unpickler.stack[-1], state)
        else:
            instructions[pickle.BUILD[0]](unpickler)

    return instructions | {pickle.BUILD[0]: build}


def _as_text(item: Any) -> Any:
    """With `encoding="bytes"`, so come the strings that Python 2 wrote."""
    return item.decode("latin1") if type(item) is bytes and len(item) < 100 else item


class Unpickler(pickle._Unpickler):
    """Gives our classes for PyTorch's, and tensors their memory. Runs whatever the file names."""

    dispatch: ClassVar[Instructions] = _with_early_tensors(pickle._Unpickler.dispatch)

    def __init__(self, reader: containers.Reader, map_location: Any, **options: Any) -> None:
        super().__init__(io.BytesIO(reader.pickled), **{"encoding": "utf-8", **options})
        self._reader = reader
        self._map_location = map_location
        self._stored: dict[str, rebuild.Stored] = {}

    def find_class(self, module: str, name: str) -> Any:
        if names.our_module(module) is None:
            return super().find_class(module, name)
        return _KNOWN.get(f"{module}.{name}") or names.import_ours(module, name)

    def persistent_load(self, reference: Any) -> Any:
        if type(reference) in (str, bytes):  # the first format lists its tensors apart
            storage, *geometry = self._reader.tensors[_as_text(reference)]
            return rebuild.early_tensor(storage and self.persistent_load(storage), *geometry)
        match [*map(_as_text, reference[:7])] if type(reference) is tuple else None:
            case ["module", type() as cls, _, _] | [type() as cls, _, _]:  # with its source code
                return cls
            case ["storage", rebuild.StorageType() as kind, str(key), str(place), int(n), *view]:
                stored = self._storage(kind, key, place, n)
                match view:
                    case [] | [None]:
                        return stored
                    case [(_, int(start), int(length))] if 0 <= start <= start + length <= n:
                        return rebuild.Part(stored, start, length)
        raise CheckpointError("the file is damaged: a storage has no dtype, name or length")

    def _storage(
        self, kind: rebuild.StorageType, key: str, location: str, count: int
    ) -> rebuild.Stored:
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

    dispatch: ClassVar[Instructions] = _with_early_tensors(limits.BoundedUnpickler.dispatch)

    def __init__(self, reader: containers.Reader, map_location: Any, **options: Any) -> None:
        super().__init__(reader, map_location, **options)
        self._allowed = dict(_with_names(_safe_globals))
        self.changeable = list(self._allowed.values())
        self._early_classes: set[type] = set()
        self.allowance = limits.allowance(reader.size)

    def load(self) -> Any:
        with blaming("its pickle is damaged"):
            try:
                return super().load()
            except UnicodeDecodeError as error:
                raise CheckpointError(
                    "its pickle is damaged, or has text that is not UTF-8. If Python 2 wrote it, "
                    "pass encoding='latin1'"
                ) from error

    def find_class(self, module: str, name: str) -> Any:
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"  # Python 2's name
        if path == "_codecs.encode":
            return _latin1
        if path in _KNOWN or path in self._allowed:
            return _KNOWN.get(path) or self._allowed[path]
        if path in rebuild.EARLY_CLASSES:
            cls = names.import_ours(*rebuild.EARLY_CLASSES[path])
            self._early_classes.add(cls)
            return cls
        if ours := names.our_module(module):  # PyTorch may define it in another file than we do
            found = vars(sys.modules[ours]).get(name) if ours in sys.modules else None
            if any(found is allowed for allowed in self._allowed.values()):
                return found
            if name.endswith("Storage") or name.startswith(_NOT_CODE):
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
        elif is_valid and isinstance(function, type) and function in self._early_classes:
            calls = _PARAMETER_CALLS if function is rebuild.parameter_class() else [()]
            is_valid = any(_has_types(args, types) for types in calls)
        if is_valid and function is collections.OrderedDict and args:
            is_valid = all(type(pair) in (list, tuple) and len(pair) == 2 for pair in args[0])
            args = [pair[0] for pair in args[0] if is_valid]  # the values are not copied
            self.spend_on([[None] * len(args)])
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
