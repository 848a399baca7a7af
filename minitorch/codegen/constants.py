"""Works out the constant parts of a formula in Python, whose integers neither wrap nor truncate."""

import ast
import copy
import math
from collections.abc import Collection

from .faults import Fault

CONSTANTS = {"pi": math.pi, "inf": math.inf}
_OPERATIONS = ast.UnaryOp | ast.BinOp | ast.BoolOp | ast.Compare | ast.IfExp


def folded(formula: ast.expr, names: Collection[str]) -> ast.expr:
    """The formula with a number for each operation on numbers alone. `names` are its variables."""
    return _Folder(names).visit(copy.deepcopy(formula))


class _Folder(ast.NodeTransformer):
    def __init__(self, names: Collection[str]) -> None:
        self.names = names

    def visit(self, node: ast.AST) -> ast.expr:
        match node := self.generic_visit(node):
            case ast.Name(name) if name in CONSTANTS and name not in self.names:
                return ast.Constant(CONSTANTS[name])
            case ast.Call(ast.Name("pow"), [base, exponent], []):
                node = ast.BinOp(base, ast.Pow(), exponent)
        operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        if isinstance(node, _OPERATIONS) and all(map(is_number, operands)):
            return ast.Constant(_evaluate(node))
        return node  # type: ignore[return-value]


def is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _evaluate(node: ast.expr) -> float:
    """One operation on numbers."""
    try:
        match node:  # Python would take any time and memory over these
            case ast.BinOp(ast.Constant(int(base)), ast.Pow(), ast.Constant(int(exponent))):
                float(base) ** exponent
            case ast.BinOp(ast.Constant(int(bits)), ast.LShift(), ast.Constant(int(shift))):
                math.ldexp(bits, shift)
        value = eval(compile(ast.fix_missing_locations(ast.Expression(node)), "", "eval"), {})
        float(value)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise Fault(f"a constant in the formula is not a real number: {error}") from None
    return value
