"""`save` and `load`."""

import contextlib
import io
import os
import pickle
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from minitorch.core.torch_function import without_modes
from minitorch.serialization import archive, containers, legacy, locations
from minitorch.serialization.atomic import replacing
from minitorch.serialization.errors import CheckpointError
from minitorch.serialization.pickler import PROTOCOL, Pickler
from minitorch.serialization.unpickler import SafeUnpickler, Unpickler

PathLike = str | os.PathLike[str]
File = PathLike | IO[bytes]


@without_modes
def save(
    obj: Any,
    f: File,
    pickle_module: ModuleType = pickle,
    pickle_protocol: int = PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path or a binary file, in PyTorch's format or, by suffix, as safetensors.

    A path is replaced whole or not at all. `_use_new_zipfile_serialization=False` gives the format
    of PyTorch before 1.6. The pickle's protocol is always 2.
    """
    _require_pickle("save", pickle_module)
    target = _path_or_file("save", f, "write")
    if isinstance(target, Path) and target.suffix == ".safetensors":
        from minitorch.serialization import safetensors_files

        with replacing(target) as file:
            file.write(safetensors_files.encode(obj))
        return
    pickled = io.BytesIO()
    pickler = Pickler(pickled, is_legacy=not _use_new_zipfile_serialization)
    pickler.dump(obj)
    container = archive if _use_new_zipfile_serialization else legacy
    with replacing(target) if isinstance(target, Path) else contextlib.nullcontext(target) as out:
        container.write(out, pickled.getvalue(), pickler)


@without_modes
def load(
    f: File,
    map_location: Any = None,
    pickle_module: ModuleType | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` wrote, here or in PyTorch. `map_location` says on which devices.

    No code from the file runs unless `weights_only` is False: it may hold tensors, plain data and
    the `safe_globals`. With `mmap`, the tensors of a path are read only as they are used.
    """
    _require_pickle("load", pickle_module or pickle)
    locations.check(map_location)
    source = _path_or_file("load", f, "read")
    unpickler = SafeUnpickler if weights_only is None or weights_only else Unpickler
    try:
        if isinstance(source, Path) and source.suffix == ".safetensors":
            from minitorch.serialization import safetensors_files

            tensors = safetensors_files.read(source, bool(mmap))
            return {name: locations.restore(x, "cpu", map_location) for name, x in tensors.items()}
        with (
            source.open("rb")
            if isinstance(source, Path)
            else contextlib.nullcontext(source) as file
        ):
            reader = containers.read(file, bool(mmap) and isinstance(source, Path))
            loaded = unpickler(reader, map_location, **pickle_load_args).load()
            reader.finish()
            return loaded
    except CheckpointError as error:
        name = source if isinstance(source, Path) else getattr(source, "name", "the stream")
        raise CheckpointError(f"load: cannot read {name}: {error}.") from error.__cause__


def _path_or_file(op: str, f: Any, method: str) -> Path | IO[bytes]:
    if isinstance(f, str | os.PathLike):
        return Path(f)
    if not hasattr(f, method) or isinstance(f, io.TextIOBase):
        raise TypeError(f"{op}: expected a path or a file in binary mode, got {type(f).__name__}")
    return f


def _require_pickle(op: str, pickle_module: ModuleType) -> None:
    if pickle_module is not pickle:
        raise NotImplementedError(f"{op}: the only pickle_module is pickle, got {pickle_module}")
