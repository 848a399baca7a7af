"""The compiled module. Its sources in native/ document each function, beside its checks."""

from typing import Any

def __getattr__(name: str) -> Any: ...
