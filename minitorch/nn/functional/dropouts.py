"""Dropout of elements and of whole channels. The masks come from PyTorch's random stream."""

from collections.abc import Callable

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.activations import SELU_ALPHA, SELU_SCALE
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = [
    "alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"
]  # fmt: skip


def _is_active(op: str, input: Tensor, p: float, training: bool) -> bool:
    if not 0 <= p <= 1:
        raise ValueError(f"{op}: the probability must be between 0 and 1, but is {p}")
    if 0 in arguments.tensor(op, "input", input)._shape or not training or p == 0:
        return False
    dtypes.require(op, input.dtype, "float")
    return True


def _factors(like: Tensor, p: float) -> Tensor:
    return like.new_zeros(()) if p == 1 else table._dropout_mask(like, 1 - float(p))


def _dropped(input: Tensor, like: Tensor, p: float, inplace: bool) -> Tensor:
    mask = _factors(like, p)
    return table.mul_(input, mask) if inplace else table.mul(input, mask)


def dropout_factors(like: Tensor, p: float) -> Tensor | None:
    """For a caller that multiplies itself. None if nothing is dropped."""
    return _factors(like, p) if _is_active("dropout", like, p, True) else None


def _one_for_each_channel(op: str, input: Tensor, leading: int) -> Tensor:
    if input.ndim < 2:
        raise RuntimeError(f"{op}: expected 2 or more dimensions, but got shape {input._shape}")
    return input.new_empty(input._shape[:leading] + (1,) * (input.ndim - leading))


@declare("function")
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the others by 1 / (1 - p).

    It takes any shape. Unless `training`, it returns its input.
    """
    if not _is_active("dropout", input, p, training):
        return input
    return _dropped(input, input, p, inplace)


def _channel_dropout(rank: int) -> Callable[..., Tensor]:
    op = f"dropout{rank}d"

    @declare("function", name=op)
    def channel_dropout(
        input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        """`dropout` of whole channels.

        Input (N, C, *spatial) keeps its shape. Unless `training`, it is returned as it is.
        """
        if rank == 1 and input.ndim not in (2, 3):
            raise RuntimeError(f"{op}: expected a 2D or 3D input, but got shape {input._shape}")
        if not _is_active(op, input, p, training):
            return input
        is_batched = rank == 2 or input.ndim == rank + 2  # dropout2d takes 3D input as (N, C, L)
        return _dropped(input, _one_for_each_channel(op, input, 1 + is_batched), p, inplace)

    return channel_dropout


dropout1d, dropout2d, dropout3d = map(_channel_dropout, (1, 2, 3))


def _saturated(input: Tensor, like: Tensor, p: float, inplace: bool) -> Tensor:
    """Dropped values become SELU's lower limit; then mean and variance are restored."""
    if p == 1:
        return _dropped(input, like, p, inplace)
    depth = SELU_ALPHA * SELU_SCALE
    scale = ((1 - p) * (1 + p * depth**2)) ** -0.5
    kept = table._dropout_mask(like, 1 - p).sign()
    scaled = input.mul_(kept * scale) if inplace else input * (kept * scale)
    return scaled.add_((kept - 1 + p) * (depth * scale))


@declare("function")
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout that keeps the mean and the variance of SELU's output.

    It takes any shape. Unless `training`, it returns its input.
    """
    if not _is_active("alpha_dropout", input, p, training):
        return input
    return _saturated(input, input, p, inplace)


@declare("function")
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels.

    Input (N, C, ...) keeps its shape. It acts in training only.
    """
    op = "feature_alpha_dropout"
    if not _is_active(op, input, p, training):
        return input
    return _saturated(input, _one_for_each_channel(op, input, 2), p, inplace)
