"""Layers that compare pairs of vectors."""

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.layer import Layer

__all__ = ["CosineSimilarity", "PairwiseDistance"]


class CosineSimilarity(Layer, function=F.cosine_similarity):
    """The cosine of the angle between vectors along `dim`."""

    dim: int = 1
    eps: float = 1e-8
    _shown = ()


class PairwiseDistance(Layer):
    """The p-norm of x1 - x2 + eps along the last dimension."""

    p: float = 2.0
    eps: float = 1e-6
    keepdim: bool = False
    _shown = ()

    def _settle(self) -> None:
        self.norm = vars(self).pop("p")  # the name in PyTorch's pickles

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
