"""Tools for writing distributions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from minitorch import ops
from minitorch.autograd import enable_grad
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare

euler_constant = 0.5772156649015329


class lazy_property(functools.cached_property):
    """An attribute that is computed on first use. It has its history even under `no_grad`."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        super().__init__(enable_grad()(wrapped))
        self.__name__ = wrapped.__name__


def _options_of(tensor: Tensor) -> dict[str, Any]:
    return {"dtype": tensor.dtype, "device": tensor.device}


def broadcast_all(*values: Tensor | float) -> Sequence[Tensor]:
    """Tensors of one shape. Numbers take the dtype and device of the first tensor, if any."""
    for value in values:
        if not isinstance(value, Tensor) and not hasattr(value, "__float__"):
            raise ValueError(f"a parameter is a tensor or a number, not a {type(value).__name__}")
    first = next((v for v in values if isinstance(v, Tensor)), None)
    like = {"dtype": dtypes.get_default_dtype()} if first is None else _options_of(first)
    if not like["dtype"].is_floating_point and any(isinstance(v, float) for v in values):
        like["dtype"] = dtypes.get_default_dtype()  # or a fraction would be cut off
    tensors = [v if isinstance(v, Tensor) else ops.tensor(v, **like) for v in values]
    return ops.broadcast_tensors(*tensors)


@declare("")
def _random(like: Tensor, shape: Sequence[int], fill: str, *args: float) -> Tensor:
    """A new tensor, drawn by the method `fill`. As one op, it can differ for `vmap`'s samples."""
    return getattr(like.new_empty(shape), fill)(*args)


def _standard_normal(shape: Sequence[int], dtype: dtypes.dtype, device: Any) -> Tensor:
    return ops.randn(shape, dtype=dtype, device=device)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities kept the dtype's `eps` away from 0 and 1."""
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """The softmax along the last dimension, or if `is_binary` the sigmoid."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """log(p), or if `is_binary` log(p / (1 - p)), after `clamp_probs`."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The entries of (..., n, n) matrices on and below diagonal `diag`, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"tril_matrix_to_vec: matrices of size {size} have no diagonal {diag}")
    rows, columns = ops.tril_indices(size, size, diag, device=mat.device)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above diagonal `diag`."""
    size = _triangle_side(vec.shape[-1], diag)
    rows, columns = ops.tril_indices(size, size, diag, device=vec.device)
    matrix = vec.new_zeros(*vec.shape[:-1], size, size)
    matrix[..., rows, columns] = vec
    return matrix


def _triangle_side(count: int, diag: int) -> int:
    """The size of the matrix that has `count` entries on and below diagonal `diag`."""
    whole = count + max(diag, 0) * (diag + 1)  # with the two corners that the matrix cuts off
    side = math.isqrt(2 * whole)
    if side * (side + 1) != 2 * whole:
        raise ValueError(f"{count} numbers do not fill a lower triangle up to diagonal {diag}")
    return side - diag
