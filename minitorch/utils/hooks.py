"""The handle that every `register_*_hook` returns."""

from minitorch.autograd.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
