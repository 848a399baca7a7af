"""Embeddings: tables whose rows are looked up by number."""

from typing import Any, Self

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe
from minitorch.nn.parameter import Parameter

__all__ = ["Embedding", "EmbeddingBag"]


def _set_table(
    layer: Module, rows: int, columns: int, padding_idx: int | None, given: Any, **options: Any
) -> None:
    name = layer._get_name()
    if padding_idx and not -rows <= padding_idx < rows:
        raise AssertionError(f"{name}: {padding_idx=} is out of range for {rows} embeddings")
    if given is not None and given.shape != (rows, columns):
        raise AssertionError(f"{name}: the weight is {list(given.shape)}, not {[rows, columns]}")
    layer.num_embeddings, layer.embedding_dim = rows, columns
    layer.padding_idx = padding_idx and padding_idx % rows
    layer.weight = Parameter(ops.empty(rows, columns, **options) if given is None else given)
    if given is None:
        layer.reset_parameters()


class _Table(Module):
    def reset_parameters(self) -> None:
        """Draw the rows afresh from N(0, 1), and zero the padding row."""
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *args: Any, **options: Any
    ) -> Self:
        """A layer on the memory of a matrix. The other arguments are the constructor's."""
        if embeddings.ndim != 2:
            raise AssertionError(f"from_pretrained needs a matrix, not {list(embeddings.shape)}")
        layer = cls(*embeddings.shape, *args, **options | {"_weight": embeddings})
        return layer.requires_grad_(not freeze)


def _described(layer: _Table, *names: str) -> str:
    """The sizes, and those of these options that are not at their defaults."""
    options = describe(layer, **{name: _DEFAULTS[name] for name in names})
    return f"{layer.num_embeddings}, {layer.embedding_dim}" + (options and f", {options}")


_DEFAULTS = {
    "padding_idx": None,
    "max_norm": None,
    "norm_type": 2,
    "scale_grad_by_freq": False,
    "sparse": False,
    "mode": None,
}


class Embedding(_Table):
    """The row for each index. With `sparse`, the gradient holds only the rows that were used.

    Indices (...) give (..., embedding_dim). The weight is (num_embeddings, embedding_dim).

    The row `padding_idx` starts at zero and is not trained. Used rows are shrunk to `max_norm`.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        _set_table(
            self, num_embeddings, embedding_dim, padding_idx, _weight, device=device, dtype=dtype
        )
        self.weight.requires_grad_(not _freeze)

    def forward(self, input: Tensor) -> Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse)
        return F.embedding(input, self.weight, self.padding_idx, *options)

    def extra_repr(self) -> str:
        return _described(
            self, "padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse"
        )


class EmbeddingBag(_Table):
    """The "sum", "mean" or "max" of the rows in each bag of indices.

    Indices (B, L), or flat ones with the offsets (B,) at which bags start, give (B, embedding_dim).
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.mode, self.include_last_offset = mode, include_last_offset
        _set_table(
            self, num_embeddings, embedding_dim, padding_idx, _weight, device=device, dtype=dtype
        )

    def forward(
        self,
        input: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor | None = None,
    ) -> Tensor:
        """Each row of a matrix is a bag. In a vector, bags start at `offsets`."""
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    def extra_repr(self) -> str:
        return _described(
            self, "max_norm", "norm_type", "scale_grad_by_freq", "mode", "padding_idx"
        )
