"""Products of three operands, a block of rows at a time.

A matrix product covers the largest of the three widths, which leaves least to hold in between.
"""

from collections.abc import Iterator
from typing import Any

from minitorch import _native
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.native.reals import are_real

_MOST_HALFWAY = 1 << 18  # elements


def _blocks(plan: Draft, widths: tuple[int, int], *matrices: Place) -> Iterator[list[Place]]:
    """Room for (rows, *widths), and the same rows of each matrix. There is always a block."""
    total = matrices[0].shape[0]
    size = max(_MOST_HALFWAY // max(widths[0] * widths[1], 1), 64)
    room = plan.temporary((min(size, total), *widths), matrices[0].dtype)
    for start in range(0, max(total, 1), size):
        rows = min(size, total - start)
        yield [room.narrowed(0, 0, rows), *[x.narrowed(0, start, rows) for x in matrices]]


def _multiply(plan: Draft, a: Place, b: Place, c: Place, adds: bool = False) -> None:
    plan.add(_native.steps.multiply(a, b, None, c, adds))


def _as_columns(matrix: Place) -> Place:
    return matrix.viewed((*matrix.shape, 1), (*matrix.strides, 1))


def _flat(plan: Draft, place: Place) -> Place:
    count, height, width = place.shape
    return plan.reshaped(place, (count, height * width))


def _outer_rows(plan: Draft, left: Place, right: Place, room: Place) -> Place:
    _multiply(plan, _as_columns(left), _as_columns(right).permuted((0, 2, 1)), room)
    return _flat(plan, room)


def bilinear(plan: Draft, left: Place, right: Place, weight: Place) -> Any:
    if not are_real(left, right, weight):
        return NotImplemented
    if weight.shape[1] > max(weight.shape[0], weight.shape[2]):
        left, right, weight = right, left, weight.permuted((0, 2, 1))
    (count, height, width), result = weight.shape, plan.result()
    if count >= width:
        matrix = _flat(plan, weight).permuted((1, 0))
        for room, a, b, c in _blocks(plan, (height, width), left, right, result):
            _multiply(plan, _outer_rows(plan, a, b, room), matrix, c)
        return None
    matrix = plan.rows(weight).permuted((1, 0))
    for room, a, b, c in _blocks(plan, (count, height), left, right, result):
        _multiply(plan, b, matrix, _flat(plan, room))
        _multiply(plan, room, _as_columns(a), _as_columns(c))
    return None


def triple_outer_sum(plan: Draft, first: Place, second: Place, third: Place) -> Any:
    if not are_real(first, second, third):
        return NotImplemented
    result = plan.result()
    dims = sorted(range(3), key=lambda dim: -result.shape[dim])
    dims[1:] = sorted(dims[1:])
    target = result.permuted(dims)
    sums = plan.temporary(target.shape, target.dtype) if dims[0] else target
    matrices = [(first, second, third)[dim] for dim in dims]
    blocks = _blocks(plan, (target.shape[1], target.shape[2]), *matrices)
    for index, (room, a, b, c) in enumerate(blocks):
        _multiply(
            plan, a.permuted((1, 0)), _outer_rows(plan, b, c, room), _flat(plan, sums), index > 0
        )
    if sums is not target:
        plan.copy(target, sums)
    return None
