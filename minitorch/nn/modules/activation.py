"""Activation functions as layers."""

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.modules.attention import MultiheadAttention
from minitorch.nn.modules.layer import Layer, describe
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh",
    "LeakyReLU", "LogSigmoid", "LogSoftmax", "Mish", "MultiheadAttention", "PReLU", "ReLU", "ReLU6",
    "SiLU", "Sigmoid", "Softmax", "Softmax2d", "Softmin", "Softplus", "Softshrink", "Softsign",
    "Tanh", "Tanhshrink", "Threshold",
]  # fmt: skip

MultiheadAttention.__module__ = __name__  # where PyTorch looks for it in a pickle


class ReLU(Layer, function=F.relu):
    """max(x, 0)"""

    inplace: bool = False


class LeakyReLU(Layer, function=F.leaky_relu):
    """x if x > 0, else negative_slope * x"""

    negative_slope: float = 0.01
    inplace: bool = False


class Threshold(Layer, function=F.threshold):
    """x if x > threshold, else value"""

    threshold: float
    value: float
    inplace: bool = False


class Hardtanh(Layer, function=F.hardtanh):
    """x, clamped to [min_val, max_val]"""

    min_val: float = -1.0
    max_val: float = 1.0
    inplace: bool = False

    def _settle(self) -> None:
        if self.min_val >= self.max_val:
            raise AssertionError(f"Hardtanh needs min_val < max_val, but got {self.extra_repr()}")


class ReLU6(Hardtanh):
    """x, clamped to [0, 6]"""

    inplace: bool = False

    def _settle(self) -> None:
        self.min_val, self.max_val = 0.0, 6.0


class ELU(Layer, function=F.elu):
    """x if x > 0, else alpha * (exp(x) - 1)"""

    alpha: float = 1.0
    inplace: bool = False


class CELU(Layer, function=F.celu):
    """x if x > 0, else alpha * (exp(x / alpha) - 1)"""

    alpha: float = 1.0
    inplace: bool = False


class SELU(Layer, function=F.selu):
    """The scaled ELU that keeps a mean of 0 and a variance of 1."""

    inplace: bool = False


class GELU(Layer, function=F.gelu):
    """x times the normal distribution function at x; with "tanh", an approximation of it."""

    approximate: str = "none"


class SiLU(Layer, function=F.silu):
    """x * sigmoid(x)"""

    inplace: bool = False


class Mish(Layer, function=F.mish):
    """x * tanh(softplus(x))"""

    inplace: bool = False


class Hardsigmoid(Layer, function=F.hardsigmoid):
    """x / 6 + 1 / 2, clamped to [0, 1]"""

    inplace: bool = False
    _shown = ()


class Hardswish(Layer, function=F.hardswish):
    """x * hardsigmoid(x)"""

    inplace: bool = False
    _shown = ()


class Sigmoid(Layer, function=F.sigmoid):
    """1 / (1 + exp(-x))"""


class LogSigmoid(Layer, function=F.logsigmoid):
    """log(sigmoid(x))"""


class Tanh(Layer, function=F.tanh):
    """tanh(x)"""


class Tanhshrink(Layer, function=F.tanhshrink):
    """x - tanh(x)"""


class Softsign(Layer, function=F.softsign):
    """x / (1 + |x|)"""


class Softplus(Layer, function=F.softplus):
    """log(1 + exp(beta * x)) / beta, or x where beta * x > threshold"""

    beta: float = 1.0
    threshold: float = 20.0


class _Shrink(Layer):
    lambd: float = 0.5

    def extra_repr(self) -> str:
        return str(self.lambd)


class Hardshrink(_Shrink, function=F.hardshrink):
    """x if |x| > lambd, else 0"""


class Softshrink(_Shrink, function=F.softshrink):
    """x, moved towards 0 by up to lambd"""


class GLU(Layer, function=F.glu):
    """a * sigmoid(b), for the halves a and b along `dim`"""

    dim: int = -1


class Softmax(Layer, function=F.softmax):
    """exp(x) / sum(exp(x)) along `dim`"""

    dim: int | None = None


class Softmin(Layer, function=F.softmin):
    """softmax(-x)"""

    dim: int | None = None


class LogSoftmax(Layer, function=F.log_softmax):
    """log(softmax(x))"""

    dim: int | None = None


class Softmax2d(Module):
    """Softmax over the channels of each pixel."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4):
            raise ValueError(f"Softmax2d: expected 3D or 4D input, but got {list(input.shape)}")
        return F.softmax(input, -3)


class PReLU(Module):
    """A leaky ReLU that learns its slope: one in all, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(ops.empty(num_parameters, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope to `init`."""
        init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)

    def extra_repr(self) -> str:
        return describe(self, "num_parameters")
