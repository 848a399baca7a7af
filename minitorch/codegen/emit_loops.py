"""Emits the C++ functors that native/kernels/elementwise.cpp wraps in its loop."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from .check import Op
from .emit_functions import fused_formulas
from .formulas import CPP, Translator, cost, functions_in, parse_expression
from .table import Entry

_FLOATS, _INTEGERS = ("Vec", "Doubles"), ("Longs", "Words")


class _Functor(NamedTuple):
    name: str
    inputs: list[str]
    formulas: list[ast.expr]
    vectors: tuple[str, ...] = _FLOATS  # the types that it computes in


class _Translator(Translator):
    def _call(self, name: str, arguments: list[ast.expr]) -> str:
        """`normal_cdf` computes the bell curve too, so a formula with both does that once."""
        for x in self.names:
            if name == "exp" and ast.unparse(arguments[0]) == f"-0.5 * {x} * {x}":
                return f"bell({self.prefix}{x})"
        return super()._call(name, arguments)


def loops(ops: list[Op], header: str) -> str:
    functors = list(_functors(ops))
    lines = [header]
    for functor in functors:
        lines += ["", *_struct(functor)]
    lines += ["", "constexpr Loop kLoops[] = {"]
    for name, _, _, vectors in functors:
        lines.append(f'    make_loop<Formula_{name.lstrip("_")}, {", ".join(vectors)}>("{name}"),')
    return "\n".join([*lines, "};", ""])


def _functors(ops: list[Op]) -> Iterator[_Functor]:
    for op in ops:
        if op.has_native_loop:
            names = [argument.name for argument in op.entry.schema.arguments]
            formula = parse_expression(op.entry.elementwise)
            yield _Functor(op.function, names, [formula], _vectors(op.entry, formula))
            if op.backward.is_fused:
                yield _Functor(f"{op.function}_backward", op.backward.operands, fused_formulas(op))
    # For the gradients of a sum that ops/derivatives/pointwise.py cannot pass along.
    shares = [parse_expression("grad"), parse_expression("grad * alpha")]
    yield _Functor("add_backward", ["grad", "alpha"], shares)
    # The second pass of batch norm on blocked data.
    normalized = parse_expression("(input - mean) * slope + offset")
    yield _Functor("normalize", ["input", "mean", "slope", "offset"], [normalized], ("Vec",))


def _vectors(entry: Entry, formula: ast.expr) -> tuple[str, ...]:
    """Bools with no loop of their own compute as integers, and integers with none in float64."""
    if entry.dtypes == "integral":
        return *_INTEGERS, "Truths"
    names = {node.id for node in ast.walk(formula) if isinstance(node, ast.Name)}
    if entry.dtypes == "float" or entry.result == "float" or "inf" in names:
        return _FLOATS
    has_bools = entry.dtypes == "all" and entry.result != "number"
    if has_bools and set(functions_in(formula)) <= {"where", "maximum", "minimum"}:
        return *_FLOATS, *_INTEGERS, "Truths"
    return *_FLOATS, *_INTEGERS


def _divisor(functor: _Functor) -> int:
    """Which input an integer formula divides by, or -1."""
    for node in ast.walk(functor.formulas[0]) if "Longs" in functor.vectors else ():
        match node:
            case ast.BinOp(_, ast.FloorDiv() | ast.Mod(), divisor) | ast.Call(
                ast.Name("floor_divide" | "remainder" | "fmod"), [_, divisor]
            ):
                return functor.inputs.index(ast.unparse(divisor))
    return -1


def _struct(functor: _Functor) -> list[str]:
    name, inputs, formulas, _ = functor
    translator = _Translator(CPP, inputs, prefix="in_")
    parameters = ", ".join(f"V in_{name}" for name in inputs)
    lines = [
        f"struct Formula_{name.lstrip('_')} {{",
        f"  static constexpr int kInputs = {len(inputs)}, kOutputs = {len(formulas)};",
        f"  static constexpr int kCost = {sum(map(cost, formulas))};",
        f"  static constexpr int kDivisor = {_divisor(functor)};",
    ]
    for output, formula in enumerate(formulas):
        lines += ["  template <class V>"]
        lines += [f"  MT_INLINE static V value(OutputNumber<{output}>, {parameters}) {{"]
        lines += [f"    return {translator.value(formula)};", "  }"]
    return [*lines, "};"]
