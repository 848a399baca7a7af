"""Batch normalisation."""

from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.devices import Device
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.lazy import _LazyLayer, materialize
from minitorch.nn.modules.normalization import _Affine
from minitorch.nn.modules.utils import describe

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "LazyBatchNorm1d", "LazyBatchNorm2d",
    "LazyBatchNorm3d",
]  # fmt: skip


class _NormBase(_Affine):
    """A weight, a bias and running statistics for each channel; all are optional."""

    _version = 2

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, device, dtype, weight=affine, bias=affine and bias)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        statistics = {
            "running_mean": ops.zeros(num_features, device=device, dtype=dtype),
            "running_var": ops.ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": ops.zeros((), device=device, dtype=dtypes.int64),
        }
        for name, tensor in statistics.items():
            self.register_buffer(name, tensor if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Return to the identity, with no batches seen."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        raise NotImplementedError(f"{type(self).__name__} defines no _check_input_dim")

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        *rest: Any,
        **named: Any,
    ) -> None:
        if self.track_running_stats and (local_metadata.get("version") or 1) < 2:  # had no count
            count = self.num_batches_tracked
            if count is None or count.is_meta:
                count = ops.tensor(0, device="cpu")
            state_dict.setdefault(prefix + "num_batches_tracked", count)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest, **named)

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, {describe(self, 'eps', 'momentum', 'affine')}, "
            f"bias={self.bias is not None}, {describe(self, 'track_running_stats')}"
        )


def require_dims(layer: _NormBase, input: Tensor, *allowed: int) -> None:
    if input.ndim not in allowed:
        expected = " or ".join(f"{dims}D" for dims in allowed)
        raise ValueError(
            f"{layer._get_name()}: expected {expected} input (got {input.ndim}D input "
            f"of shape {list(input.shape)})"
        )


def count_batch(layer: _NormBase) -> float:
    """Returns this batch's share in the running statistics. With no momentum, all are equal."""
    count = layer.num_batches_tracked if layer.training and layer.track_running_stats else None
    if count is not None:
        count.add_(1)
        if layer.momentum is None and not count.is_meta:
            return 1 / int(count)
    return layer.momentum or 0.0


class _BatchNorm(_NormBase):
    """Training uses the batch's statistics and tracks them; evaluation uses the tracked ones."""

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance = self.running_mean, self.running_var
        if self.training and not self.track_running_stats:
            mean = variance = None
        from_batch = self.training or mean is None
        momentum = count_batch(self)
        return F.batch_norm(
            input, mean, variance, self.weight, self.bias, from_batch, momentum, self.eps
        )


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of (N, C) or (N, C, L) over the batch.

    y = (x - mean) / sqrt(var + eps) * weight + bias, in the input's shape. C is `num_features`.
    Training uses the batch's statistics, and moves the running ones towards them by `momentum`.
    Evaluation uses the running ones.
    """

    def _check_input_dim(self, input: Tensor) -> None:
        require_dims(self, input, 2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of (N, C, H, W) over the batch.

    y = (x - mean) / sqrt(var + eps) * weight + bias, in the input's shape. C is `num_features`.
    Training uses the batch's statistics, and moves the running ones towards them by `momentum`.
    Evaluation uses the running ones.
    """

    def _check_input_dim(self, input: Tensor) -> None:
        require_dims(self, input, 4)


class BatchNorm3d(_BatchNorm):
    """Normalises each channel of (N, C, D, H, W) over the batch.

    y = (x - mean) / sqrt(var + eps) * weight + bias, in the input's shape. C is `num_features`.
    Training uses the batch's statistics, and moves the running ones towards them by `momentum`.
    Evaluation uses the running ones.
    """

    def _check_input_dim(self, input: Tensor) -> None:
        require_dims(self, input, 5)


class _LazyNormBase(_LazyLayer, _NormBase):
    cls_to_become: Any

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        options = (eps, momentum, affine, track_running_stats)
        super().__init__(0, *options, device=device, dtype=dtype, bias=bias)

    def _check_input_dim(self, input: Tensor) -> None:
        self.cls_to_become._check_input_dim(self, input)

    def initialize_parameters(self, input: Tensor) -> None:
        self._check_input_dim(input)
        take_channels(self, input.size(1))


def take_channels(layer: _LazyNormBase, count: int) -> None:
    shape = (count,)
    materialize(layer, weight=shape, bias=shape, running_mean=shape, running_var=shape)
    layer.num_features = count


class LazyBatchNorm1d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm1d` that takes `num_features` from its first input, (N, C) or (N, C, L)."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm2d` that takes `num_features` from its first input, (N, C, H, W)."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm3d` that takes `num_features` from its first input, (N, C, D, H, W)."""

    cls_to_become = BatchNorm3d
