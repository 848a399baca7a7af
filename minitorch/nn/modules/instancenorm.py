"""Instance normalisation."""

from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.batchnorm import _LazyNormBase, _NormBase, require_dims, take_channels

__all__ = [
    "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "LazyInstanceNorm1d",
    "LazyInstanceNorm2d", "LazyInstanceNorm3d",
]  # fmt: skip


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def _get_no_batch_dim(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} defines no _get_no_batch_dim")

    def _check_input_dim(self, input: Tensor) -> None:
        unbatched = self._get_no_batch_dim()
        require_dims(self, input, unbatched, unbatched + 1)

    def _apply_instance_norm(self, input: Tensor) -> Tensor:
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        from_input = self.training or not self.track_running_stats
        return F.instance_norm(input, *tensors, from_input, self.momentum or 0.0, self.eps)

    def _handle_no_batch_input(self, input: Tensor) -> Tensor:
        return self._apply_instance_norm(input.unsqueeze(0)).squeeze(0)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        unbatched = self._get_no_batch_dim()
        if self.affine and input.size(-unbatched) != self.num_features:
            raise ValueError(
                f"{self._get_name()}: expected {self.num_features} channels, "
                f"but got input {list(input.shape)}"
            )
        if input.ndim == unbatched:
            return self._handle_no_batch_input(input)
        return self._apply_instance_norm(input)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of sequences, one sample at a time.

    y = (x - mean) / sqrt(var + eps), for input (N, C, L), which may lack N. With `affine`, a weight
    and a bias (C,) follow.
    """

    def _get_no_batch_dim(self) -> int:
        return 2


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of images, one sample at a time.

    y = (x - mean) / sqrt(var + eps), for input (N, C, H, W), which may lack N. With `affine`, a
    weight and a bias (C,) follow.
    """

    def _get_no_batch_dim(self) -> int:
        return 3


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of volumes, one sample at a time.

    y = (x - mean) / sqrt(var + eps), for input (N, C, D, H, W), which may lack N. With `affine`, a
    weight and a bias (C,) follow.
    """

    def _get_no_batch_dim(self) -> int:
        return 4


class _LazyInstanceNorm(_LazyNormBase, _InstanceNorm):
    def _get_no_batch_dim(self) -> int:
        return self.cls_to_become._get_no_batch_dim(self)

    def initialize_parameters(self, input: Tensor) -> None:
        self._check_input_dim(input)
        take_channels(self, input.size(-self._get_no_batch_dim()))


class LazyInstanceNorm1d(_LazyInstanceNorm):
    """An `InstanceNorm1d` that takes `num_features` from its first input, (N, C, L)."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm):
    """An `InstanceNorm2d` that takes `num_features` from its first input, (N, C, H, W)."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm):
    """An `InstanceNorm3d` that takes `num_features` from its first input, (N, C, D, H, W)."""

    cls_to_become = InstanceNorm3d
