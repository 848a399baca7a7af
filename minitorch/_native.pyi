"""The compiled module. native/bindings/ documents each function, beside its checks."""

from typing import Any

def __getattr__(name: str) -> Any: ...
