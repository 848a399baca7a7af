"""What kernels along lines share. Their operands are listed in native/kernels/reduce."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.kernels.drafts import Draft, Output, Place


def working_dtype(dtype: dtypes.dtype) -> dtypes.dtype:
    if not dtype.is_floating_point:
        return dtypes.int64
    return dtype if dtype is dtypes.float64 else dtypes.float32


def along(
    plan: Draft,
    kernel: str,
    dims: Sequence[int],
    first: Place,
    *others: Place | Output | None,
    numbers: tuple[Any, ...] = (),
    dtype: dtypes.dtype | None = None,
) -> None:
    """Run `kernel` on the lines over `dims`. It computes in `dtype`, or in what suits `first`."""
    name = (dtype or working_dtype(first.dtype)).name
    plan.add(_native.steps.along_lines(kernel, name, dims, (first, *others), numbers))


def accumulate(plan: Draft, kernel: str, dims: Sequence[int], input: Place) -> None:
    """For the ops that take a `dtype`, to which each element is cast first."""
    result = plan.result()
    dtype = working_dtype(result.dtype)
    if result.dtype not in (dtype, input.dtype):
        input = plan.contiguous(input, result.dtype)
    along(plan, kernel, dims, input, result, dtype=dtype)
