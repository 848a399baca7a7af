"""Functions of one number that the formulas' vocabulary cannot express."""

from minitorch.core import dtypes, gpu
from minitorch.kernels.cuda import copies


def erfinv(self: gpu.Array) -> gpu.Array:
    if self.dtype.kind != "f":
        self = copies.copied(self, dtypes.get_default_dtype().numpy)
    return gpu.special.erfinv(self)
