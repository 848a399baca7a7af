"""What the kernels that compute in float32 or float64 share."""

from minitorch.core import dtypes
from minitorch.kernels.drafts import Place


def are_real(first: Place, *others: Place | None) -> bool:
    """Whether they are all float32, or all float64."""
    dtype = first.spec.dtype
    for other in others:
        if other and other.spec.dtype is not dtype:
            return False
    return dtype is dtypes.float32 or dtype is dtypes.float64
