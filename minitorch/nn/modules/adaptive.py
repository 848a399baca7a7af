"""The adaptive softmax (Grave et al., 2017), for very many classes of uneven frequency."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.container import ModuleList, Sequential
from minitorch.nn.modules.linear import Linear
from minitorch.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A softmax in two levels, over classes that are numbered from the most frequent.

    The head scores the classes below `cutoffs[0]`, and a cluster for each later range. A cluster's
    own layers, each `div_value` times narrower than the last, run only on the samples in it.
    Input (N, in_features) and target (N,) give the targets' log-probabilities (N,) and the loss.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        steps = itertools.pairwise([0, *self.cutoffs])
        if len(self.cutoffs) < 2 or not all(first < end == int(end) for first, end in steps):
            raise ValueError(
                f"{self._get_name()}: cutoffs must be rising whole numbers from 1 to "
                f"{n_classes - 1}, but are {list(cutoffs)}"
            )
        self.in_features, self.n_classes = in_features, n_classes
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for level, (first, end) in enumerate(itertools.pairwise(self.cutoffs), start=1):
            width = int(in_features // div_value**level)
            narrow = Linear(in_features, width, False, device, dtype)
            self.tail.append(Sequential(narrow, Linear(width, end - first, False, device, dtype)))

    def reset_parameters(self) -> None:
        """Draw all weights afresh."""
        for layer in (self.head, *itertools.chain(*self.tail)):
            layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        if target_.ndim > 1 or input_.ndim == 0 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"{self._get_name()}: expected input (N, in_features) and target (N,), with or "
                f"without N, but got {list(input_.shape)} and {list(target_.shape)}"
            )
        input, target = ops.atleast_2d(input_), target_.reshape(-1)
        if ((target < 0) | (target >= self.n_classes)).any():
            raise RuntimeError(
                f"{self._get_name()}: targets must be from 0 to {self.n_classes - 1}, but range "
                f"from {int(target.min())} to {int(target.max())}"
            )
        in_head, output = target, input.new_zeros(len(target))
        for cluster, (first, end) in enumerate(itertools.pairwise(self.cutoffs)):
            rows = ((target >= first) & (target < end)).nonzero().squeeze(1)
            if len(rows):
                in_head = in_head.index_fill(0, rows, self.shortlist_size + cluster)
                within = _at(self.tail[cluster](input[rows]), target[rows] - first)
                output = output.index_copy(0, rows, within.to(output.dtype))
        output = output + _at(self.head(input), in_head)
        return _ASMoutput(output.reshape(target_.shape), -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes: (N, in_features) to (N, n_classes)."""
        head = F.log_softmax(self.head(input), -1)
        shortlist, *clusters = head.split([self.shortlist_size, *[1] * self.n_clusters], -1)
        pairs = zip(self.tail, clusters, strict=True)
        return ops.cat([shortlist, *(F.log_softmax(f(input), -1) + odds for f, odds in pairs)], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class: (N, in_features) to (N,). Clusters run only where one leads."""
        best = self.head(input).argmax(-1)
        if (in_cluster := best >= self.shortlist_size).any():
            best[in_cluster] = self.log_prob(input[in_cluster]).argmax(-1)
        return best


def _at(scores: Tensor, classes: Tensor) -> Tensor:
    return F.log_softmax(scores, 1).gather(1, classes.unsqueeze(1)).squeeze(1)
