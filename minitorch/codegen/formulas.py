"""Elementwise formulas: a small, closed subset of Python, translated for each backend."""

import ast
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass

from .faults import DEEPEST, LONGEST, Fault, look_alike

# Every backend supplies these once: native/kernels/simd_math.h, kernels/strided/vocabulary.py,
# kernels/cuda/vocabulary.cuh, and the table's ops of the same names. The number is how many
# arguments each takes.
CHEAP = {"abs": 1, "floor": 1, "ceil": 1, "round": 1, "trunc": 1, "sqrt": 1}
CHEAP |= {"maximum": 2, "minimum": 2, "copysign": 2, "where": 3}
COSTLY = dict.fromkeys(["exp", "expm1", "log", "log1p", "sigmoid", "tanh", "erf"], 1)
COSTLY |= {"sin": 1, "cos": 1, "tan": 1, "pow": 2, "atan2": 2, "hypot": 2, "fmod": 2}
COSTLY |= {"floor_divide": 2, "remainder": 2}
FUNCTIONS = CHEAP | COSTLY
CONSTANTS = {"pi": 3.141592653589793, "inf": float("inf")}

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_BITWISE = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
_AS_FUNCTIONS = {ast.Pow: "pow", ast.FloorDiv: "floor_divide", ast.Mod: "remainder"}
_COMPARISONS = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="
}  # fmt: skip


@dataclass(frozen=True)
class Dialect:
    """How one backend spells what differs between them."""

    number: Callable[[float], str]
    call: str  # on {name} and {arguments}
    where: str  # on the condition and the two values
    indicator: str  # a condition as 1 or 0


def _python_number(value: float) -> str:
    return 'float("inf")' if value == CONSTANTS["inf"] else repr(value)


def _cpp_number(value: float) -> str:
    return "splat(kInfinity)" if value == CONSTANTS["inf"] else f"splat({float(value)!r}f)"


NUMPY = Dialect(
    _python_number,
    "vocabulary.{name}({arguments})",
    "vocabulary.where({}, {}, {})",
    "vocabulary.indicator({})",
)
CPP = Dialect(_cpp_number, "{name}({arguments})", "({} ? {} : {})", "({} ? splat(1.0f) : Vec{{}})")
# Ordinary ops, for a derivative that must itself be differentiated.
OPS = Dialect(
    lambda value: f"grad.new_tensor({_python_number(value)})",
    "builtin.{name}({arguments})",
    "builtin._where({}, {}, {})",
    "{}.to(grad.dtype)",
)


def parse_expression(text: str) -> ast.expr:
    if len(text) > LONGEST:
        raise Fault(f"an expression has over {LONGEST} characters; move it into a function")
    try:
        expression = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Fault(f"cannot read {text!r} as a Python expression{look_alike(text)}") from None
    level: list[ast.AST] = [expression]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Fault(f"an expression is over {DEEPEST} levels deep; move it into a function")
    for node in ast.walk(expression):
        match node:
            case ast.Constant(int() as number) if number > sys.float_info.max:
                raise Fault("an expression has a number that is too large for a float")
            case ast.Yield() | ast.YieldFrom() | ast.Await() | ast.comprehension(is_async=1):
                raise Fault("an expression cannot yield or await")
    return expression


def cost(formula: ast.expr) -> int:
    """Roughly how many simple formulas this one takes the time of."""
    return 1 + 3 * sum(isinstance(n, ast.Name) and n.id in COSTLY for n in ast.walk(formula))


class Translator:
    """Spells a formula over `names` in a dialect. Anything outside the subset is a Fault."""

    def __init__(self, dialect: Dialect, names: Collection[str], prefix: str = "") -> None:
        self.dialect, self.names, self.prefix = dialect, names, prefix

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int() | float() as number):
                return self.dialect.number(number)
            case ast.Name(name) if name in self.names:
                return self.prefix + name
            case ast.Name(name) if name in CONSTANTS:
                return self.dialect.number(CONSTANTS[name])
            case ast.Name(name):
                raise Fault(
                    f"a formula mentions {name!r}; the arguments are {', '.join(self.names)}"
                )
            case _ if self._is_condition(node):
                return self.dialect.indicator.format(self.condition(node))
            case ast.UnaryOp(ast.USub() | ast.Invert() as sign, operand):
                return f"({'-' if isinstance(sign, ast.USub) else '~'}{self.value(operand)})"
            case ast.BinOp(left, operator, right) if type(operator) in _AS_FUNCTIONS:
                return self._call(_AS_FUNCTIONS[type(operator)], [left, right])
            case ast.BinOp(left, op, right) if symbol := (_ARITHMETIC | _BITWISE).get(type(op)):
                return f"({self.value(left)} {symbol} {self.value(right)})"
            case ast.IfExp(test, body, otherwise):
                return self._call("where", [test, body, otherwise])
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, arguments)
        raise Fault(f"`{ast.unparse(node)}` cannot stand in an elementwise formula")

    def condition(self, node: ast.expr) -> str:
        if not self._is_condition(node):
            return f"({self.value(node)} != {self.dialect.number(0)})"
        match node:
            case ast.Compare(first, operators, rest):
                sides = [self.value(side) for side in (first, *rest)]
                if any(len(side) > LONGEST for side in sides[1:-1]):  # each is written twice
                    raise Fault("chained comparisons are nested too deeply; join them with `and`")
                parts = [
                    f"({left} {_COMPARISONS[type(operator)]} {right})"
                    for left, operator, right in zip(sides, operators, sides[1:], strict=False)
                ]
                return parts[0] if len(parts) == 1 else f"({' & '.join(parts)})"
            case ast.BoolOp(operator, values):
                joint = " & " if isinstance(operator, ast.And) else " | "
                return f"({joint.join(map(self.condition, values))})"
            case ast.BinOp(left, bitwise, right):
                return f"({self.condition(left)} {_BITWISE[type(bitwise)]} {self.condition(right)})"
            case _:
                assert isinstance(node, ast.UnaryOp)
                return f"(~{self.condition(node.operand)})"

    def _is_condition(self, node: ast.expr) -> bool:
        match node:
            case ast.Compare(_, operators, _):
                return all(type(operator) in _COMPARISONS for operator in operators)
            case ast.BinOp(left, operator, right) if type(operator) in _BITWISE:
                return self._is_condition(left) and self._is_condition(right)
            case ast.BoolOp() | ast.UnaryOp(ast.Not(), _):
                return True
        return False

    def _call(self, name: str, arguments: list[ast.expr]) -> str:
        if name not in FUNCTIONS:
            raise Fault(f"a formula calls {name!r}; the functions are {', '.join(FUNCTIONS)}")
        if len(arguments) != FUNCTIONS[name]:
            raise Fault(f"{name} takes {FUNCTIONS[name]} arguments, not {len(arguments)}")
        if name == "where":
            test, *values = arguments
            return self.dialect.where.format(self.condition(test), *map(self.value, values))
        return self.dialect.call.format(name=name, arguments=", ".join(map(self.value, arguments)))
