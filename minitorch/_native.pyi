"""The compiled module. native/steps/ and native/bindings/ document each function, beside its checks."""

from typing import Any

def __getattr__(name: str) -> Any: ...
