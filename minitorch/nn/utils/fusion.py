"""Folding a batch norm into the layer before it, for inference."""

import copy
from typing import Any, TypeVar

from minitorch.autograd import no_grad
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter

__all__ = [
    "fuse_conv_bn_eval", "fuse_conv_bn_weights", "fuse_linear_bn_eval", "fuse_linear_bn_weights"
]  # fmt: skip

M = TypeVar("M", bound=Module)


def fuse_conv_bn_eval(conv: M, bn: Module, transpose: bool = False) -> M:
    """A copy of `conv` that computes bn(conv(x)). Both must be in evaluation mode."""
    return _fused("fuse_conv_bn_eval", conv, bn, transpose)


def fuse_linear_bn_eval(linear: M, bn: Module) -> M:
    """A copy of `linear` that computes bn(linear(x)). Both must be in evaluation mode."""
    return _fused("fuse_linear_bn_eval", linear, bn, False)


def _fused(op: str, layer: Any, bn: Module, transpose: bool) -> Any:
    if layer.training or bn.training or bn.running_mean is None:
        raise AssertionError(f"{op}: call eval() on both layers. The norm must track statistics.")
    fused = copy.deepcopy(layer)
    norm = (bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias)
    fused.weight, fused.bias = fuse_conv_bn_weights(layer.weight, layer.bias, *norm, transpose)
    return fused


@no_grad()
def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """The weight and bias of a convolution that includes the norm after it.

    The outputs lie along the weight's first dimension, or with `transpose` along its second.
    """
    outputs = conv_w.size(int(transpose))
    if len(bn_rm) not in (1, outputs):
        raise AssertionError(f"cannot fuse a norm of {len(bn_rm)} channels into {outputs} outputs")
    scale = (bn_rv + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    weight = conv_w * scale.reshape(-1, *[1] * (conv_w.ndim - 1 - transpose))
    bias = ((0 if conv_b is None else conv_b) - bn_rm) * scale + (0 if bn_b is None else bn_b)
    like = conv_w if conv_b is None else conv_b
    return (
        Parameter(weight.to(conv_w.dtype), conv_w.requires_grad),
        Parameter(
            bias.to(like.dtype).expand(outputs).clone(), conv_b is not None and like.requires_grad
        ),
    )


def fuse_linear_bn_weights(
    linear_w: Tensor,
    linear_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
) -> tuple[Parameter, Parameter]:
    """The weight (out, in) and bias (out,) of a linear layer that includes the norm after it."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)
