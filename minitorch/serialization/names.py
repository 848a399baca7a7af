"""A checkpoint names classes and functions as PyTorch does. This translates, in both directions."""

import importlib
import sys
from typing import Any

from minitorch.core import dtypes
from minitorch.serialization.errors import CheckpointError

PACKAGES = {"torchvision": "minitorch.vision", "torch": "minitorch"}

# Users see these namespaces as flat, whichever file defines a name.
_FLAT = ("minitorch.nn.functional", "minitorch")
# PyTorch's pickles record where its native functions are defined.
_NATIVE = {"torch._C._nn": "minitorch.nn.functional", "torch._C": "minitorch"}


def _translate(module: str, packages: dict[str, str]) -> str | None:
    for old, new in packages.items():
        if module == old or module.startswith(f"{old}."):
            return new + module.removeprefix(old)
    return None


def our_module(module: str) -> str | None:
    """Our name for one of PyTorch's modules. None for any other module."""
    return _NATIVE.get(module) or _translate(module, PACKAGES)


def their_name(obj: Any, name: str) -> tuple[str, str] | None:
    """PyTorch's module and name for one of our globals. None for anyone else's."""
    module = getattr(obj, "__module__", None) or ""
    if module.partition(".")[0] != "minitorch":
        return None
    for flat in _FLAT:
        members = vars(sys.modules[flat]) if flat in sys.modules else {}
        spellings = [spelling for spelling, member in members.items() if member is obj]
        if spellings and (flat == "minitorch" or not isinstance(obj, type | dtypes.dtype)):
            module, name = flat, name if name in spellings else spellings[0]
            break
    return str(_translate(module, {ours: theirs for theirs, ours in PACKAGES.items()})), name


def import_ours(module: str, name: str) -> Any:
    """What we have for PyTorch's `module.name`."""
    try:
        found = importlib.import_module(str(our_module(module)))
        if name == "_VariableFunctionsClass":  # the object that holds `torch.relu` and its kind
            return found
        for part in name.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError):
        raise CheckpointError(f"it needs {module}.{name}, which minitorch does not have") from None
    return found
