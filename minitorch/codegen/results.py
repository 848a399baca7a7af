"""Tells when a formula's values cannot have the dtype of its operands."""

import ast

from .constants import folded
from .faults import Fault
from .formulas import is_condition, parse_expression
from .table import Entry

_ROUNDINGS = {"floor", "ceil", "round", "trunc"}
_KEEP_INTEGERS = {"abs", "maximum", "minimum", "fmod", "floor_divide", "remainder"}
_RULES = ("promoted", "number", "float")  # each holds the values of those before it


def needed_result(entry: Entry) -> str:
    """The entry's `result`, widened so that `self / 2` of integers is not cut to an integer."""
    if not entry.elementwise or entry.result == "bool" or entry.dtypes == "float":
        return entry.result
    names = [argument.name for argument in entry.schema.arguments]
    numbers = {a.name for a in entry.schema.arguments if a.type in ("Scalar", "int", "float")}
    needed = _rule(folded(parse_expression(entry.elementwise), names), numbers)
    if needed == "float" and entry.dtypes == "integral":
        raise Fault("the formula gives fractions, which `dtypes: integral` cannot hold; use //")
    takes_booleans = entry.result == "promoted" and entry.dtypes != "numeric"
    return needed if needed == "float" or takes_booleans else entry.result


def _rule(node: ast.expr, numbers: set[str]) -> str:
    least = "promoted"
    match node:
        case _ if is_condition(node):
            return least
        case ast.Constant(bool()):
            return least
        case ast.Constant(int(value)) if abs(value) < 2**63:
            return "number"
        case ast.Name(name):
            return "number" if name in numbers else least
        case ast.BinOp(_, ast.Div(), _):
            return "float"
        case ast.BinOp(_, ast.Pow(), ast.Constant(int(exponent))) if exponent < 0:
            return "float"
        case ast.Call(ast.Name(name)) if name in _ROUNDINGS:
            return "number"
        case ast.Call(ast.Name("where"), [_, *parts]) | ast.BoolOp(_, parts):
            pass
        case ast.Call(ast.Name(name), parts) if name in _KEEP_INTEGERS:
            pass
        case ast.IfExp(_, body, otherwise):
            parts = [body, otherwise]
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
            parts = [left, right]
        case ast.BinOp(left, _, right):
            least, parts = "number", [left, right]
        case ast.UnaryOp(_, operand):
            parts = [operand]
        case _:
            return "float"
    return max(least, *(_rule(part, numbers) for part in parts), key=_RULES.index)
