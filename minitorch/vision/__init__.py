"""Image datasets, transforms and models, under torchvision's names. Each loads on first use."""

import importlib as _importlib
import importlib.util as _importlib_util
import types as _types

__version__ = "0.28.0"  # the torchvision release that goes with the PyTorch that we follow


def __getattr__(name: str) -> _types.ModuleType:
    if name.startswith("_") or _importlib_util.find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"minitorch.vision has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{name}")
