"""Layers, losses and what they are built from."""
# mypy: implicit-reexport

import importlib as _importlib
import typing as _typing

from minitorch.nn import attention, common_types, functional, grad, init, utils
from minitorch.nn.modules import *
from minitorch.nn.modules.linear_cross_entropy_options import LinearCrossEntropyOptions
from minitorch.nn.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter

if _typing.TYPE_CHECKING:
    from minitorch.nn import parallel
    from minitorch.nn.parallel import DataParallel, SyncBatchNorm


def __getattr__(name: str) -> _typing.Any:
    """What needs several processes loads on first use, which keeps importing `nn` quick."""
    if name not in ("parallel", "DataParallel", "SyncBatchNorm"):
        raise AttributeError(f"minitorch.nn has no attribute {name!r}")
    parallel = _importlib.import_module("minitorch.nn.parallel")
    return parallel if name == "parallel" else getattr(parallel, name)
