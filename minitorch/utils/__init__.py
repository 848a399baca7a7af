"""Data loading, activation checkpointing and other tools. Each loads on first use."""

import importlib as _importlib
import importlib.util as _importlib_util
import types as _types


def __getattr__(name: str) -> _types.ModuleType:
    if name.startswith("__") or _importlib_util.find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"minitorch.utils has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{name}")
