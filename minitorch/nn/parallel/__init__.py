"""Modules that spread training over the ranks of a job."""

from minitorch.nn.parallel.data_parallel import DataParallel, data_parallel
from minitorch.nn.parallel.distributed import DistributedDataParallel
from minitorch.nn.parallel.model_parallel import ModelParallelLinear
from minitorch.nn.parallel.sync_batchnorm import SyncBatchNorm

__all__ = [
    "DataParallel", "DistributedDataParallel", "ModelParallelLinear", "SyncBatchNorm",
    "data_parallel",
]  # fmt: skip
