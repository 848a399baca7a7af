"""Dropping whole residual branches (Huang et al., 2016)."""

from minitorch import nn
from minitorch.core.tensor import Tensor


def stochastic_depth(input: Tensor, p: float, mode: str, training: bool = True) -> Tensor:
    """Zero each sample ("row") or all ("batch") with probability `p`, and scale up what stays."""
    if not 0 <= p <= 1 or mode not in ("row", "batch"):
        raise ValueError(
            f"stochastic_depth: needs p in [0, 1] and mode 'row' or 'batch', got {p} and {mode!r}"
        )
    if not training or p == 0:
        return input
    shape = [len(input), *[1] * (input.ndim - 1)] if mode == "row" else [1] * input.ndim
    stays = input.new_empty(shape).bernoulli_(1 - p)
    return input * (stays / (1 - p) if p < 1 else stays)


class StochasticDepth(nn.Module):
    """`stochastic_depth` while training, and nothing otherwise."""

    def __init__(self, p: float, mode: str) -> None:
        super().__init__()
        self.p, self.mode = p, mode

    def forward(self, input: Tensor) -> Tensor:
        return stochastic_depth(input, self.p, self.mode, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}, mode={self.mode}"
