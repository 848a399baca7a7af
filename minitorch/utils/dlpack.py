"""Sharing memory with other array libraries, through DLPack."""

from minitorch.ops.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
