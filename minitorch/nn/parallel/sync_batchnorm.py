"""Batch norm over the samples of all ranks."""

from typing import Any

from minitorch import distributed, ops
from minitorch.autograd import Function, no_grad
from minitorch.core import dtypes
from minitorch.core.devices import Device
from minitorch.core.tensor import Tensor
from minitorch.distributed import ProcessGroup
from minitorch.nn.modules.batchnorm import _BatchNorm, count_batch
from minitorch.nn.modules.module import Module


class SumOverRanks(Function):
    """Every rank's loss depends on the sum, so the gradients are summed too."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, group: ProcessGroup | None) -> Tensor:
        ctx.group, total = group, tensor.clone()
        distributed.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return SumOverRanks.apply(grad, ctx.group), None


@no_grad()
def _track(layer: _BatchNorm, mean: Tensor, variance: Tensor) -> None:
    momentum = count_batch(layer)
    for running, batch in ((layer.running_mean, mean), (layer.running_var, variance)):
        if layer.track_running_stats and running is not None:
            running.lerp_(batch.to(running.dtype), momentum)


class SyncBatchNorm(_BatchNorm):
    """Batch norm whose training statistics span a process group. Batches may differ in size."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: ProcessGroup | None = None,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        options = (eps, momentum, affine, track_running_stats, device, dtype)
        super().__init__(num_features, *options, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2 or input.shape[1] != self.num_features:
            raise ValueError(
                f"SyncBatchNorm: expected an input of shape (N, {self.num_features}, ...), "
                f"but got {list(input.shape)}"
            )

    def forward(self, input: Tensor) -> Tensor:
        shared = distributed.is_initialized() and distributed.get_world_size(self.process_group) > 1
        if not (self.training and shared):
            return super().forward(input)
        self._check_input_dim(input)
        x = input.to(dtypes.promote_types(input.dtype, dtypes.float32))
        dims, per_channel = [0, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
        count = x.numel() // self.num_features
        own_mean = x.detach().sum(dims) / max(count, 1)
        centered = x - own_mean.reshape(per_channel)

        # Each rank fills a row with its moments about its own center, so no large mean is squared.
        center, group = own_mean.double(), self.process_group
        own = [
            ops.full_like(center, count),
            center,
            centered.sum(dims),
            centered.square().sum(dims),
        ]
        moments = center.new_zeros(distributed.get_world_size(group), len(own), len(center))
        moments[distributed.get_rank(group)] = ops.stack([moment.double() for moment in own])
        counts, centers, sums, squares = SumOverRanks.apply(moments, group).unbind(1)
        total = int(counts[:, 0].sum())
        if total < 2:
            raise ValueError("SyncBatchNorm: training needs more than 1 value for each channel")
        mean = (counts * centers + sums).sum(0) / total
        gaps = centers - mean
        variance = ((squares + gaps * (2 * sums + counts * gaps)).sum(0) / total).clamp_min(0)
        _track(self, mean, variance * total / (total - 1))

        scale = (variance + self.eps).rsqrt() * (1 if self.weight is None else self.weight)
        shift = (center - mean) * scale + (0 if self.bias is None else self.bias)
        scale, shift = (factor.to(x.dtype).reshape(per_channel) for factor in (scale, shift))
        return ops.addcmul(shift, centered, scale).to(input.dtype)

    @classmethod
    def convert_sync_batchnorm(
        cls, module: Module, process_group: ProcessGroup | None = None
    ) -> Module:
        """`module`, with a SyncBatchNorm on the same tensors in place of each batch norm."""
        result = module
        if isinstance(module, _BatchNorm):
            options = (module.eps, module.momentum, module.affine, module.track_running_stats)
            result = cls(module.num_features, *options, process_group).train(module.training)
            result._parameters.update(module._parameters)
            result._buffers.update(module._buffers)
        for name, child in list(module._modules.items()):
            if child is not None:
                result._modules[name] = cls.convert_sync_batchnorm(child, process_group)
        return result
