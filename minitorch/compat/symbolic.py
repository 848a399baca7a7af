"""What libraries write for the compiler's symbolic sizes. Here each size is a plain number."""

from collections.abc import Callable

from minitorch.core.tensor import Tensor

__all__ = [
    "_check", "_check_tensor_all", "_check_tensor_all_with", "_check_with", "sym_float", "sym_int",
    "sym_max", "sym_min",
]  # fmt: skip

Message = Callable[[], object] | None

sym_float, sym_int, sym_max, sym_min = float, int, max, min


def _check_with(error_type: type[Exception], cond: bool, message: Message = None) -> None:
    """Raise unless `cond`, with the text that `message()` gives."""
    if not cond:
        raise error_type(str(message()) if message else "a condition that was checked is False")


def _check(cond: bool, message: Message = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_tensor_all_with(
    error_type: type[Exception], cond: Tensor, message: Message = None
) -> None:
    _check_with(error_type, bool(cond.all()), message)


def _check_tensor_all(cond: Tensor, message: Message = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)
