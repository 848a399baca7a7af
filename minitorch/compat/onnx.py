"""`onnx`: it imports, for scripts import it whether or not they export."""

from typing import Any, NoReturn


def export(*args: Any, **kwargs: Any) -> NoReturn:
    """Raises: minitorch cannot export to ONNX."""
    raise NotImplementedError(
        "onnx.export: minitorch cannot write ONNX. Save the state dict, and export from PyTorch."
    )


def is_in_onnx_export() -> bool:
    """False."""
    return False
