"""A layout is what a tensor promises; a format is how its memory lies."""

import math

from minitorch.core import keys
from minitorch.core.constant import Constant


class layout(Constant):
    """What the user may rely on: strides and views, values only, or indices and values."""

    def __init__(self, name: str, key: int, compressed_dim: int | None = None) -> None:
        super().__init__(name)
        self.key, self.is_sparse = key, bool(key & keys.SPARSE)
        self.compressed_dim = compressed_dim  # by which a sparse matrix's entries are grouped


strided = layout("strided", 0)
opaque = layout("opaque", keys.OPAQUE)
sparse_coo = layout("sparse_coo", keys.SPARSE)
sparse_csr = layout("sparse_csr", keys.SPARSE | keys.CSR, compressed_dim=0)
sparse_csc = layout("sparse_csc", keys.SPARSE | keys.CSC, compressed_dim=1)

COMPRESSED = (sparse_csr, sparse_csc)


class memory_format(Constant):
    """An order of a strided tensor's dimensions in memory."""

    def __init__(self, name: str, order: tuple[int, ...] | None = None) -> None:
        super().__init__(name)
        self.order = order


contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last", (0, 2, 3, 1))
channels_last_3d = memory_format("channels_last_3d", (0, 2, 3, 4, 1))

CHANNELS_LAST = {4: channels_last.order, 5: channels_last_3d.order}

# A blocked format keeps this many channels side by side: one cache line for each pixel.
BLOCK = 16
PLAIN = "plain"
BLOCKED_FORMATS = {3: "nCw16c", 4: "nChw16c", 5: "nCdhw16c"}  # by the tensor's rank


# Images of no more channels than this would be mostly padding if they were blocked.
FEW_CHANNELS = 4


def wastes_blocks(shape: tuple[int, ...]) -> bool:
    """Whether blocked images of this shape would take a megabyte or more, mostly for padding."""
    return shape[1] <= FEW_CHANNELS and shape[0] * math.prod(shape[2:]) >= 2**14
