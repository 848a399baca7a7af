"""Emits the C++ functors that native/kernels/elementwise.cpp wraps in its loop."""

import ast

from .check import Op
from .emit_functions import fused_formulas
from .formulas import CPP, Translator, cost, parse_expression


def loops(ops: list[Op], header: str) -> str:
    functors = {}
    for op in ops:
        if op.has_native_loop:
            names = [argument.name for argument in op.entry.schema.arguments]
            functors[op.function] = (names, [parse_expression(op.entry.elementwise)])
            if op.backward.is_fused:
                functors[f"{op.function}_backward"] = (op.backward.operands, fused_formulas(op))
    lines = [header]
    for name, (names, formulas) in functors.items():
        lines += ["", *_functor(name, names, formulas)]
    lines += ["", "constexpr Loop kLoops[] = {"]
    lines += [f'    make_loop<Formula_{name.lstrip("_")}>("{name}"),' for name in functors]
    return "\n".join([*lines, "};", ""])


def _functor(name: str, names: list[str], formulas: list[ast.expr]) -> list[str]:
    translator = Translator(CPP, names, prefix="in_")
    parameters = ", ".join(f"Vec in_{name}" for name in names)
    sizes = (
        f"kInputs = {len(names)}, kOutputs = {len(formulas)}, kCost = {sum(map(cost, formulas))}"
    )
    lines = [f"struct Formula_{name.lstrip('_')} {{", f"  static constexpr int {sizes};"]
    for output, formula in enumerate(formulas):
        lines += [f"  MT_INLINE static Vec value(OutputNumber<{output}>, {parameters}) {{"]
        lines += [f"    return {translator.value(formula)};", "  }"]
    return [*lines, "};"]
