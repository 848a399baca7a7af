"""For the derivatives of Fourier transforms."""

from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def _mirrored_times(half: Tensor, dim: int, size: int, factor: float) -> Tensor:
    """Half a spectrum of `size` points, times `factor` where a frequency stands for two."""
    parts = table.view_as_real(half)
    weights = parts.new_ones(half._shape[dim], *[1] * (half.ndim - dim - 1), 2)
    weights[1 : (size + 1) // 2] = factor
    return table.view_as_complex((parts * weights).contiguous())


def rfft_backward(grad: Tensor, size: int, dims: Shape, power: float) -> Tensor:
    return table._irfft(_mirrored_times(grad, dims[-1], size, 0.5), dims, size, power)


def irfft_backward(grad: Tensor, dims: Shape, power: float) -> Tensor:
    half = table._rfft(grad, dims, power)
    return _mirrored_times(half, dims[-1], grad._shape[dims[-1]], 2)
