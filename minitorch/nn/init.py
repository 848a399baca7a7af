"""Ways to fill a tensor with initial values. Each works in place, unseen by autograd.

None fills through another, for a script may replace any one of them.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.autograd import no_grad
from minitorch.core.generator import Generator
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import named
from minitorch.ops.generated import functions as table

_LINEAR = ("linear", "sigmoid", *(f"conv{t}{n}d" for t in ("", "_transpose") for n in (1, 2, 3)))
_GAINS = {**dict.fromkeys(_LINEAR, 1), "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on weights that keeps the variance through `nonlinearity`."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"calculate_gain: the negative slope {slope!r} is not a number")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain: {nonlinearity!r} is none of {[*_GAINS, 'leaky_relu']}")
    return _GAINS[nonlinearity]


@no_grad()
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw evenly from [a, b)."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution."""
    return tensor.normal_(mean, std, generator=generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies in [a, b]."""
    if std <= 0 or a > b:
        raise ValueError(f"trunc_normal_ needs std > 0 and a <= b, but got {std=}, {a=}, {b=}")
    low, high = (math.erf((bound - mean) / (std * math.sqrt(2))) for bound in (a, b))
    peak = (min(max(mean, a), b) - mean) / std

    def draw_normally() -> tuple[Tensor, Tensor]:
        values = ops.empty_like(tensor).normal_(mean, std, generator=generator)
        return values, (values < a) | (values > b)

    def draw_evenly() -> tuple[Tensor, Tensor]:
        values = ops.empty_like(tensor).uniform_(a, b, generator=generator)
        log_odds = (peak**2 - ((values - mean) / std).square()) / 2
        return values, ops.rand_like(tensor, generator=generator).log() > log_odds

    # Rejection sampling. Normal draws are too wasteful when few of them land in [a, b].
    draw = draw_normally if (high - low) / 2 > 0.3 else draw_evenly
    result, rejected = draw()
    while not tensor.is_meta and rejected.any():
        values, rejected_again = draw()
        result, rejected = ops.where(rejected, values, result), rejected & rejected_again
    return tensor.copy_(result)


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    return tensor.fill_(val)


@no_grad()
def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return tensor.fill_(1)


@no_grad()
def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return tensor.zero_()


def _require_rank(op: str, tensor: Tensor, fits: bool, wanted: str) -> None:
    if not fits:
        raise ValueError(f"{op} needs {wanted} dimensions, but got shape {list(tensor.shape)}")


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity."""
    _require_rank("eye_", tensor, tensor.ndim == 2, "2")
    return tensor.copy_(ops.eye(*tensor.shape, device=tensor.device))


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass on as many of its input channels as it can."""
    _require_rank("dirac_", tensor, tensor.ndim in (3, 4, 5), "3, 4 or 5")
    outputs, inputs, *kernel = tensor.shape
    if outputs % groups:
        raise ValueError(f"dirac_: {outputs} output channels do not divide into {groups} groups")
    centre = [size // 2 for size in kernel]
    identity = ops.eye(outputs // groups, inputs, device=tensor.device)
    tensor.zero_()[..., *centre] = ops.cat([identity] * groups)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _require_rank("computing fan in and fan out", tensor, tensor.ndim >= 2, "at least 2")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', but got {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    return calculate_gain(nonlinearity, a) / math.sqrt(max(_calculate_correct_fan(tensor, mode), 1))


@no_grad()
def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    bound = math.sqrt(3) * std
    return tensor.uniform_(-bound, bound, generator=generator)


@no_grad()
def _normal_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return tensor.normal_(0.0, std, generator=generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw evenly, with std = gain * sqrt(2 / (fan_in + fan_out))."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with std = gain * sqrt(2 / (fan_in + fan_out))."""
    return _normal_with_std(tensor, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw evenly, with std = gain / sqrt(fan). `a` is the slope of a leaky ReLU."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with std = gain / sqrt(fan). `a` is the slope of a leaky ReLU."""
    return _normal_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw a matrix with orthonormal rows or columns. Trailing dimensions count as one."""
    _require_rank("orthogonal_", tensor, tensor.ndim >= 2, "at least 2")
    if not tensor.numel():
        return tensor
    matrix = tensor.new_empty(tensor.shape).flatten(1).normal_(generator=generator)
    wide = matrix.shape[0] < matrix.shape[1]
    q, r = table._qr(matrix.t() if wide else matrix, False)
    q = q * r.diagonal().sign()  # without this, the draw would not be uniform
    return tensor.copy_((q.t() if wide else q).reshape(tensor.shape) * gain)


@no_grad()
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draw normally, then zero the share `sparsity` of each column."""
    _require_rank("sparse_", tensor, tensor.ndim == 2, "2")
    rows, columns = tensor.shape
    tensor.normal_(0, std, generator=generator)
    for column in range(0 if tensor.is_meta else columns):
        tensor[ops.randperm(rows, device="cpu")[: math.ceil(sparsity * rows)], column] = 0
    return tensor


def _fan_in_uniform_(weight: Tensor, bias: Tensor | None) -> None:
    """The default of linear and convolution layers: both even within 1 / sqrt(fan_in)."""
    kaiming_uniform_(weight, a=math.sqrt(5))
    if bias is not None:
        fan_in, _ = _calculate_fan_in_and_fan_out(weight)
        bound = 1 / math.sqrt(fan_in) if fan_in else 0
        uniform_(bias, -bound, bound)


def _old_spelling(fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    name = fill.__name__.removesuffix("_")

    def deprecated(*args: Any, **kwargs: Any) -> Tensor:
        warnings.warn(f"nn.init.{name} is deprecated; use {name}_", FutureWarning, stacklevel=2)
        return fill(*args, **kwargs)

    deprecated.__doc__ = f"The old name of `{name}_`. It warns."
    return named(name, deprecated)


uniform = _old_spelling(uniform_)
normal = _old_spelling(normal_)
constant = _old_spelling(constant_)
eye = _old_spelling(eye_)
dirac = _old_spelling(dirac_)
xavier_uniform = _old_spelling(xavier_uniform_)
xavier_normal = _old_spelling(xavier_normal_)
kaiming_uniform = _old_spelling(kaiming_uniform_)
kaiming_normal = _old_spelling(kaiming_normal_)
orthogonal = _old_spelling(orthogonal_)
sparse = _old_spelling(sparse_)
