"""Forward-mode differentiation by hand: tensors that carry a tangent while a level is open."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.func.dual import Dual

__all__ = [
    "UnpackedDualTensor", "dual_level", "enter_dual_level", "exit_dual_level", "make_dual",
    "unpack_dual",
]  # fmt: skip


class UnpackedDualTensor(NamedTuple):
    """What `unpack_dual` returns."""

    primal: Tensor
    tangent: Tensor | None


def _open_levels() -> list[Dual]:
    return [level for level in mode.transforms or () if isinstance(level, Dual)]


def _level(op: str, number: int | None) -> Dual:
    levels = _open_levels()
    if not levels or not (number is None or 0 <= number < len(levels)):
        raise RuntimeError(f"{op}: no such level is open. Call it inside `with dual_level():`.")
    return levels[-1 if number is None else number]


def enter_dual_level() -> int:
    """Open a level, and return its number."""
    Dual().__enter__()
    return len(_open_levels()) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    """Close the level that was opened last. Its tensors lose their tangents."""
    last = _level("exit_dual_level", level)
    if not mode.transforms or last is not mode.transforms[-1]:
        raise RuntimeError("exit_dual_level: a level that was opened later is still open")
    last.__exit__()


@contextlib.contextmanager
def dual_level() -> Iterator[int]:
    """Tensors can carry tangents inside, which every op passes on to its results."""
    with Dual():
        yield len(_open_levels()) - 1


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor with the memory and the history of `tensor`, and a tangent of the same shape."""
    if not (tensor.dtype.is_inexact and tangent.dtype.is_inexact):
        raise ValueError(
            "make_dual: Expected primal and tangent to be floating point or complex, but got "
            f"{tensor.dtype} and {tangent.dtype}"
        )
    return _level("make_dual", level).make("make_dual", tensor, tangent)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The tensor without its tangent, and that tangent or None."""
    if not _open_levels():
        return UnpackedDualTensor(tensor, None)
    dual = _level("unpack_dual", level)
    dual.check_is_highest("unpack_dual", tensor)
    return UnpackedDualTensor(dual.primal(tensor), dual.tangent(tensor))
