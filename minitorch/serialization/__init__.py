"""Checkpoints in PyTorch's `.pt` format and in safetensors. docs/checkpoints.md has the formats."""

from minitorch.serialization.checkpoints import load, save
from minitorch.serialization.errors import CheckpointError
from minitorch.serialization.unpickler import (
    add_safe_globals,
    clear_safe_globals,
    get_safe_globals,
    safe_globals,
)

__all__ = [
    "CheckpointError", "add_safe_globals", "clear_safe_globals", "get_safe_globals", "load",
    "safe_globals", "save",
]  # fmt: skip
