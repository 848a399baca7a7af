"""What kernels along lines share. Their operands are listed in native/kernels/reduce."""

import math
from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.kernels.drafts import Draft, Output, Place

_LARGE, _STRETCH = 1 << 16, 1 << 11  # in elements
_LEAST_STRETCH = 32  # in rows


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
    is_float_sum = kernel in ("sum", "mean") and dtype.is_floating_point
    may_take_stages = is_float_sum and tuple(dims) == tuple(range(len(dims)))
    plan.fits_any_size = not may_take_stages
    if may_take_stages and (stages := _in_stages(input, dims)):
        partial = plan.temporary(stages.shape[::2], dtypes.float64)
        along(plan, kernel, (1,), stages, partial, dtype=dtype)
        input, dims, result, dtype = (
            partial,
            (0,),
            plan.reshaped(result, stages.shape[2:]),
            partial.dtype,
        )
    along(plan, kernel, dims, input, result, dtype=dtype)


def _in_stages(input: Place, dims: Sequence[int]) -> Place | None:
    """A large sum over the leading dimensions, seen as (stretches, rows of one, columns).

    The stretches do not depend on each other, so their sums can join a chain.
    """
    spec = input.spec
    if spec.numel < _LARGE or not spec.is_contiguous:
        return None
    rows = math.prod(spec.shape[: len(dims)])
    columns = spec.numel // rows
    length = math.gcd(rows, max(_LEAST_STRETCH, 1 << (_STRETCH // columns).bit_length()))
    if not _LEAST_STRETCH <= length < rows // 4:
        return None
    return input.viewed((rows // length, length, columns), (length * columns, columns, 1))
