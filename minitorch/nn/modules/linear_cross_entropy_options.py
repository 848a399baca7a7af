"""The options of `linear_cross_entropy`, at the module path that PyTorch's pickles record."""

import dataclasses

from minitorch.core.dtypes import dtype

__all__ = ["LinearCrossEntropyOptions"]


@dataclasses.dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """How PyTorch cuts a batch into chunks. Here the scores of a batch are computed at once."""

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: dtype | None = None
