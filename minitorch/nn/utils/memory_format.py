"""Changing the memory format of the convolutions' weights alone."""

from typing import TypeVar

from minitorch.core import layouts
from minitorch.nn.modules.conv import _ConvNd
from minitorch.nn.modules.module import Module

M = TypeVar("M", bound=Module)


def convert_conv2d_weight_memory_format(module: M, memory_format: layouts.memory_format) -> M:
    """Put the weights of all 2-D convolutions in `module` into `memory_format`."""
    return _converted(module, memory_format, 2)


def convert_conv3d_weight_memory_format(module: M, memory_format: layouts.memory_format) -> M:
    """Put the weights of all 3-D convolutions in `module` into `memory_format`."""
    return _converted(module, memory_format, 3)


def _converted(module: M, memory_format: layouts.memory_format, rank: int) -> M:
    for layer in module.modules():
        if isinstance(layer, _ConvNd) and len(layer.kernel_size) == rank:
            layer.weight.data = layer.weight.data.clone(memory_format=memory_format)
    return module
