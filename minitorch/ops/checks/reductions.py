"""Checks of reductions."""

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor


def mean(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> None:
    if not (dtype or self.dtype).is_floating_point:
        raise RuntimeError(
            f"mean: the dtype must be floating point, not {dtype or self.dtype}. Use float()."
        )


def has_elements(self: Tensor) -> None:
    if 0 in self._shape:
        raise RuntimeError(
            f"a tensor of shape {list(self._shape)} has no largest or smallest element"
        )


def has_extreme(self: Tensor, dim: Shape | int | None, keepdim: bool) -> None:
    dims = range(self.ndim) if dim is None else (dim,) if isinstance(dim, int) else dim
    if self._shape and any(self._shape[d] == 0 for d in dims):
        error = RuntimeError if isinstance(dim, tuple) and len(dim) == self.ndim > 1 else IndexError
        raise error(
            f"Expected reduction dim {dim} of shape {list(self._shape)} to have non-zero size"
        )
