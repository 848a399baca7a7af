"""A parametrization whose matrices have orthonormal rows or columns (Lezcano-Casado, 2019)."""

from collections.abc import Callable

from minitorch import linalg, ops
from minitorch.core import dtypes
from minitorch.core.layouts import contiguous_format
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.module import Module


def _identity(like: Tensor) -> Tensor:
    return ops.eye(*like.shape[-2:], dtype=like.dtype, device=like.device).expand_as(like)


def _skew(x: Tensor) -> Tensor:
    lower = F.pad(x.tril(), (0, x.size(-2) - x.size(-1)))
    return lower - lower.mH


def _matrix_exp(x: Tensor) -> Tensor:
    return linalg.matrix_exp(_skew(x))[..., : x.size(-1)]


def _cayley(x: Tensor) -> Tensor:
    half = _skew(x) / 2
    return linalg.solve(_identity(half) - half, _identity(half) + half)[..., : x.size(-1)]


def _householder(x: Tensor) -> Tensor:
    """The diagonal holds the signs of the columns, and is not trained."""
    vectors = x.tril(-1)
    reflections = linalg.householder_product(vectors, 2 / (1 + vectors.square().sum(-2)))
    return reflections * x.detach().diagonal(0, -2, -1).sign().unsqueeze(-2)


# Each takes what lies below the diagonal of a tall matrix to orthonormal columns.
_MAPS: dict[str, Callable[[Tensor], Tensor]] = {
    "matrix_exp": _matrix_exp,
    "cayley": _cayley,
    "householder": _householder,
}


class _Orthogonal(Module):
    """weight = base @ map(original). With a base, the original starts where the map gives I."""

    def __init__(self, weight: Tensor, orthogonal_map: str | None, has_base: bool) -> None:
        super().__init__()
        if orthogonal_map is None:
            is_square = weight.size(-2) == weight.size(-1)
            orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
        if orthogonal_map not in _MAPS or (orthogonal_map == "householder" and weight.is_complex()):
            raise ValueError(
                f"orthogonal: orthogonal_map must be one of {list(_MAPS)}, and for a complex "
                f"weight not the last, but is {orthogonal_map!r}"
            )
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        self.is_wide = weight.size(-2) < weight.size(-1)
        if has_base:
            self.register_buffer("base", None)

    def forward(self, original: Tensor) -> Tensor:
        q = _MAPS[self.orthogonal_map](self._turned(original))
        return self._turned(self.base @ q if hasattr(self, "base") else q)

    def right_inverse(self, weight: Tensor) -> Tensor:
        """An original that gives `weight`, or else the Q of its QR factors."""
        if weight.shape != self.shape:
            raise ValueError(f"orthogonal: expected shape {self.shape}, but got {weight.shape}")
        tall = self._turned(weight)
        if hasattr(self, "base"):
            self.base = _completed(tall)
            return -_identity(weight).contiguous()
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"orthogonal: to assign to a weight under {self.orthogonal_map!r}, pass "
                "use_trivialization=True"
            )
        factors, scales = ops.geqrf(tall)
        signs = factors.diagonal(0, -2, -1).sign()
        factors.diagonal(0, -2, -1).copy_(
            signs.where(scales != 0, -signs)
        )  # the map always reflects
        return self._turned(factors).contiguous()

    def _turned(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.is_wide else matrix


def _completed(tall: Tensor) -> Tensor:
    """A square orthogonal matrix whose first columns are those of `tall`, made orthonormal."""
    *batch, rows, columns = tall.shape
    if rows > columns:
        tall = ops.cat([tall, tall.new_empty(*batch, rows, rows - columns).normal_()], -1)
    elif (tall.mH @ tall).allclose(_identity(tall), atol=10 * rows * dtypes.finfo(tall.dtype).eps):
        return tall.clone(memory_format=contiguous_format)
    q, r = linalg.qr(tall)
    return q * ops.where(r.diagonal(0, -2, -1).real < 0, -1, 1).unsqueeze(-2)
