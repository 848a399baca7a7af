"""Writes a formula as a struct for elementwise.cuh, specialised for dtypes and write requests."""

import functools
from typing import NamedTuple

import numpy as np

from minitorch.core.buffers import FLOAT32
from minitorch.kernels.cuda.tracing import Trace
from minitorch.kernels.elementwise import Formula

_STRUCT = """\
struct Formula {{
{fields}

  template <class Place>
  MT_DEVICE void operator()(const Place& place) const {{
{loads}
#pragma unroll
    for (int lane = 0; lane < Place::kCount * Place::kWidth; ++lane) {{
{statements}
    }}
{stores}
  }}
}};
"""


class Traced(NamedTuple):
    """The wanted outputs of a formula, as C++ over x0, x1, ..., which stand for its operands."""

    statements: tuple[str, ...]
    results: tuple[str, ...]
    reads: tuple[int, ...]  # the operands that it needs; no other is loaded
    integer_divisors: tuple[int, ...]


class Input(NamedTuple):
    kind: str  # Elements, Repeated or Number, as in elementwise.cuh
    dtype: np.dtype


class Output(NamedTuple):
    dtype: np.dtype
    adds: bool


def widened(dtype: np.dtype) -> np.dtype:
    """16-bit floats compute in float32."""
    return FLOAT32 if dtype.itemsize == 2 and dtype.kind != "i" else dtype


@functools.cache
def traced(
    formula: Formula, working: np.dtype, are_arrays: tuple[bool, ...], wanted: tuple[bool, ...]
) -> Traced:
    trace = Trace(are_arrays, widened(working))
    results = [trace.result(f) for f, wants in zip(formula.functions, wanted, strict=True) if wants]

    def positions(names: set[str]) -> tuple[int, ...]:
        return tuple([i for i, operand in enumerate(trace.operands) if operand.name in names])

    reads, divisors = positions(trace.read), positions(trace.integer_divisors)
    return Traced(tuple(trace.statements()), tuple(results), reads, divisors)


@functools.cache
def struct(
    formula: Traced, working: np.dtype, inputs: tuple[Input, ...], outputs: tuple[Output, ...]
) -> str:
    """Its fields are the outputs and then the inputs, which is also how its arrays are numbered."""
    fields, loads, reads, writes, stores = [], [], [], [], []
    for array, ((dtype, adds), value) in enumerate(zip(outputs, formula.results, strict=True)):
        field, lanes = f"out{array}", f"results{array}"
        fields.append(f"Elements<{dtype}, {array}> {field};")
        if adds:
            loads.append(f"auto {lanes} = {field}.load(place);")
            value = f"widen({lanes}[lane]) + {value}"
        else:
            loads.append(f"Lanes<{dtype}, Place> {lanes};")
        writes.append(f"{lanes}[lane] = convert<{dtype}>({value});")
        stores.append(f"{field}.store(place, {lanes});")

    array = len(outputs)
    for position, (kind, dtype) in zip(formula.reads, inputs, strict=True):
        field, lanes = f"in{position}", f"lanes{position}"
        if kind == "Number":
            fields.append(f"Number<{dtype}> {field};")
        else:
            fields.append(f"{kind}<{dtype}, {array}> {field};")
            array += 1
        loads.append(f"auto {lanes} = {field}.load(place);")
        reads.append(f"const auto x{position} = widen(convert<{working}>({lanes}[lane]));")

    return _STRUCT.format(
        fields=_indented(fields, 1),
        loads=_indented(loads, 2),
        statements=_indented([*reads, *formula.statements, *writes], 3),
        stores=_indented(stores, 2),
    )


def _indented(lines: list[str], depth: int) -> str:
    return "\n".join("  " * depth + line for line in lines)
