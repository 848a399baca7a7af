"""What the distributions share that have a covariance matrix."""

import math
from collections.abc import Callable
from typing import Any

from minitorch import linalg, ops
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.utils import lazy_property

SCALE_CONSTRAINTS = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


def solve_lower(factor: Tensor, columns: Tensor) -> Tensor:
    return linalg.solve_triangular(factor, columns, upper=False)


def identity_like(matrices: Tensor) -> Tensor:
    return ops.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)


def log_diagonal(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log()


def on_vectors(op: Callable[[Tensor, Tensor], Tensor], matrices: Tensor, vectors: Tensor) -> Tensor:
    """`op` for each vector. Those that share a matrix go together, so no matrix is repeated."""
    batch = ops.broadcast_shapes(matrices.shape[:-2], vectors.shape[:-1])
    sizes = (1,) * (len(batch) + 2 - matrices.ndim) + tuple(matrices.shape[:-2])
    shared = [dim for dim, size in enumerate(sizes) if size == 1]
    own, many = [size for size in sizes if size != 1], [batch[dim] for dim in shared]
    last, (rows, columns) = list(range(-len(shared), 0)), matrices.shape[-2:]
    stacked = vectors.expand(*batch, -1).movedim(shared, last)
    found = op(
        matrices.reshape(*own, rows, columns), stacked.reshape(*own, columns, math.prod(many))
    )
    return found.reshape(*own, rows, *many).movedim(last, shared).contiguous()


class Scaled(Distribution):
    """Has a covariance in three forms. It computes with the unbroadcast Cholesky factor."""

    _unbroadcasted_scale_tril: Any = lazy_property(lambda self: self.scale_tril)
    scale_tril: Any = lazy_property(lambda self: self._for_batch(self._unbroadcasted_scale_tril))

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """scale_tril @ scale_tril.mT"""
        return self._for_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._for_batch(ops.cholesky_inverse(self._unbroadcasted_scale_tril))

    def _for_batch(self, matrices: Tensor) -> Tensor:
        return matrices.expand(*self.batch_shape, -1, -1)

    def _given_scale(self, *forms: Tensor | None) -> tuple[str, Tensor]:
        given = [(k, m) for k, m in zip(SCALE_CONSTRAINTS, forms, strict=True) if m is not None]
        if len(given) != 1 or given[0][1].ndim < 2 or len(set(given[0][1].shape[-2:])) != 1:
            raise ValueError(
                f"{type(self).__name__} takes square matrices as one of {list(SCALE_CONSTRAINTS)}, "
                f"but got { {name: list(matrix.shape) for name, matrix in given} }"
            )
        return given[0]

    def _set_scale(self, form: str, matrix: Tensor) -> None:
        """After `__init__`, which would factorise each broadcast copy to check it."""
        if self._validate_args:
            needed = constraints.lower_cholesky if form == "scale_tril" else constraints.symmetric
            self._require(form, matrix, needed)
        setattr(self, form, self._for_batch(matrix))
        try:
            if form == "covariance_matrix":
                matrix = linalg.cholesky(matrix)
            elif form == "precision_matrix":  # which is L.mT @ L, for the inverse L of our factor
                inverse = linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT
                matrix = solve_lower(inverse, identity_like(matrix))
        except linalg.LinAlgError as error:
            if not self._validate_args:
                raise
            raise ValueError(f"{type(self).__name__}: {form} is invalid: {error}") from None
        self._unbroadcasted_scale_tril = matrix

    def _half_log_det(self) -> Tensor:
        return log_diagonal(self._unbroadcasted_scale_tril).sum(-1)
