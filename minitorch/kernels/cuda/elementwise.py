"""Runs a formula over device arrays, in one launch for all its outputs."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minitorch.core import gpu
from minitorch.core.shapes import Shape
from minitorch.kernels.cuda import geometry, source
from minitorch.kernels.cuda.geometry import Footprint
from minitorch.kernels.cuda.launching import Kernel
from minitorch.kernels.elementwise import Formula
from minitorch.rules.pointwise import Typing

# A device array and whether to add to it. None skips the output.
Output = tuple[gpu.Array, bool] | None

_COPY = Formula(Typing("copy"), [lambda value: value], None)


class Description(NamedTuple):
    """All that a plan depends on in an array."""

    dtype: np.dtype
    shape: Shape
    byte_strides: Shape
    misalignment: int

    def strides_for(self, shape: Shape) -> Shape:
        """In elements, as broadcast to `shape`."""
        sizes = (1,) * (len(shape) - len(self.shape)) + self.shape
        if len(sizes) > len(shape) or any(
            n not in (1, full) for n, full in zip(sizes, shape, strict=True)
        ):
            raise RuntimeError(f"an operand of shape {self.shape} does not broadcast to {shape}")
        steps = zip(sizes, (0,) * (len(shape) - len(self.shape)) + self.byte_strides, strict=True)
        return tuple([0 if size == 1 else step // self.dtype.itemsize for size, step in steps])


class Plan(NamedTuple):
    kernel: Kernel
    threads: int
    words: tuple[int, ...]  # the launch's fields after the formula
    shape: Shape
    arrays: list[Footprint]  # the outputs, then the inputs that are not numbers


def map(
    formula: Formula, operands: Sequence[Any], outputs: Sequence[Output], working: np.dtype
) -> None:
    """Operands are numbers, or arrays that broadcast to the outputs' shape. Any strides will do.

    Each is cast to `working`, and each result to its output's dtype.
    """
    wanted = [output for output in outputs if output]
    if not wanted or not wanted[0][0].size:
        return
    are_arrays = tuple([not _is_number(operand) for operand in operands])
    traced = source.traced(
        formula, working, are_arrays, tuple([bool(output) for output in outputs])
    )
    targets, adds = zip(*wanted, strict=True)
    inputs = [_as_input(operands[position], working) for position in traced.reads]
    for position in traced.integer_divisors:
        divisor = inputs[traced.reads.index(position)]
        if isinstance(divisor, np.generic):
            _check_divisor(divisor)
        else:  # a kernel cannot raise
            gpu.check_later(divisor.all(), _check_divisor)

    def planned() -> Plan:
        described = tuple([_describe(operand) for operand in (*targets, *inputs)])
        return _plan(formula.name, traced, working, described, adds)

    plan = planned()
    if clashing := _clashing(plan, targets, inputs):
        inputs = [x.copy() if i in clashing else x for i, x in enumerate(inputs)]
        plan = planned()
    plan.kernel.launch(plan.threads, [*[_word(x) for x in (*targets, *inputs)], *plan.words])


def copy(target: gpu.Array, value: Any, adds: bool = False) -> None:
    """Write an array or a number over `target`, or add it: broadcast, and cast to its dtype."""
    map(_COPY, [value], [(target, adds)], target.dtype)


def _check_divisor(is_nonzero: Any) -> None:
    if not is_nonzero:
        raise RuntimeError("ZeroDivisionError: integer division by zero")


def _is_number(operand: Any) -> bool:
    return operand is None or isinstance(operand, int | float | np.generic)


def _as_input(operand: Any, working: np.dtype) -> Any:
    """An array as it is; a number as a NumPy scalar, cast as on the CPU."""
    if not _is_number(operand):
        return operand
    with np.errstate(all="ignore"):
        return np.asarray(0 if operand is None else operand).astype(working)[()]


def _describe(operand: Any) -> Description | None:
    if isinstance(operand, np.generic):
        return None
    misalignment = operand.data.ptr % geometry.VECTOR_BYTES
    return Description(operand.dtype, operand.shape, operand.strides, misalignment)


def _word(operand: Any) -> int:
    if isinstance(operand, np.generic):
        return int.from_bytes(operand.tobytes(), "little")
    return operand.data.ptr


@functools.lru_cache(maxsize=4096)
def _plan(
    name: str,
    traced: source.Traced,
    working: np.dtype,
    operands: tuple[Description | None, ...],
    adds: tuple[bool, ...],
) -> Plan:
    """`operands` are the outputs and then the inputs, with None for a number."""
    described = [operand for operand in operands if operand]
    full = described[0].shape
    shape, strides = geometry.merged(full, [array.strides_for(full) for array in described])
    arrays = [
        Footprint(array.misalignment, array.dtype.itemsize, steps)
        for array, steps in zip(described, strides, strict=True)
    ]

    outputs = [source.Output(array.dtype, add) for array, add in zip(described, adds, strict=False)]
    kinds = iter(["Elements" if steps[-1] else "Repeated" for steps in strides[len(adds) :]])
    inputs = [
        source.Input(next(kinds), operand.dtype) if operand else source.Input("Number", working)
        for operand in operands[len(adds) :]
    ]
    struct = source.struct(traced, working, tuple(inputs), tuple(outputs))

    spread = _dense if geometry.is_dense(arrays) else _strided
    ends = [end for steps in strides for end in geometry.reach(shape, steps)]
    launch, threads, words = spread(shape, arrays, geometry.index_type(math.prod(shape), *ends))
    kernel = Kernel(f"{name}_{working}", "elementwise.cuh", f"{struct}using Launch = {launch};")
    return Plan(kernel, threads, words, shape, arrays)


def _dense(shape: Shape, arrays: list[Footprint], index: str) -> tuple[str, int, Shape]:
    width, head = geometry.dense_width(arrays)
    vector_threads, threads = geometry.dense_threads(shape[0], width, head)
    return f"Dense<Formula, {index}, {width}>", threads, (shape[0], head, vector_threads)


def _strided(shape: Shape, arrays: list[Footprint], index: str) -> tuple[str, int, Shape]:
    width = geometry.strided_width(shape, arrays)
    threads = math.prod(shape) // width
    words = [threads, *shape[:-1], shape[-1] // width]
    for array in arrays:
        words += [*array.strides[:-1], array.strides[-1] * width]
    return f"Strided<Formula, {index}, {width}, {len(shape)}, {len(arrays)}>", threads, tuple(words)


def _clashing(plan: Plan, targets: Sequence[gpu.Array], inputs: Sequence[Any]) -> list[int]:
    """The inputs that an output may overlap, other than element for element."""
    positions = [i for i, operand in enumerate(inputs) if not isinstance(operand, np.generic)]
    arrays = [*targets, *[inputs[i] for i in positions]]
    placed = [f._replace(address=a.data.ptr) for f, a in zip(plan.arrays, arrays, strict=True)]
    written, read = placed[: len(targets)], placed[len(targets) :]
    return [
        position
        for position, input in zip(positions, read, strict=True)
        if any(
            input != output and geometry.may_overlap(plan.shape, input, output)
            for output in written
        )
    ]
