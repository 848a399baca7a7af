"""Elementwise formulas: a small, closed subset of Python, translated for each backend."""

import ast
import math
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from .constants import folded, is_number
from .faults import DEEPEST, LONGEST, Fault, look_alike

# Every backend supplies these once: native/kernels/simd_math.h, kernels/strided/vocabulary.py,
# kernels/cuda/vocabulary.cuh, and the table's ops of the same names. The number is how many
# arguments each takes.
CHEAP = {"abs": 1, "floor": 1, "ceil": 1, "round": 1, "trunc": 1, "sqrt": 1}
CHEAP |= {"maximum": 2, "minimum": 2, "copysign": 2, "where": 3}
COSTLY = dict.fromkeys(["exp", "expm1", "log", "log1p", "sigmoid", "tanh", "erf"], 1)
COSTLY |= {"sin": 1, "cos": 1, "tan": 1, "pow": 2, "atan2": 2, "hypot": 2, "fmod": 2}
COSTLY |= dict.fromkeys(["log2", "log10", "sinh", "cosh", "erfc", "normal_cdf"], 1)
COSTLY |= {"floor_divide": 2, "remainder": 2}
FUNCTIONS = CHEAP | COSTLY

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
    indicator: str  # a condition as 1 or 0; it may read the dtype of {operand}
    typed: str = "{}"  # a value made of numbers alone, in the dtype of {operand}
    compared: str = "{}"  # a side of a comparison
    inverted: str = "(~{})"


def _python_number(value: float) -> str:
    if not math.isfinite(value):
        return f'float("{value}")'
    return repr(value if value < 2**63 else float(value))


def _cpp_number(value: float) -> str:
    return f"number<V>({'kInfinity' if value == math.inf else repr(float(value))})"


NUMPY = Dialect(
    _python_number,
    "vocabulary.{name}({arguments})",
    "vocabulary.where({}, {}, {})",
    "vocabulary.indicator({}, {operand})",
    "vocabulary.indicator({}, {operand})",
)
# V is a vector of the type to compute in.
CPP = Dialect(
    _cpp_number,
    "{name}({arguments})",
    "({} ? {} : {})",
    "({} ? number<V>(1) : V{{}})",
    compared="ordered({})",
    inverted="invert({})",
)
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
    return 1 + 3 * sum(name in COSTLY for name in functions_in(formula))


def functions_in(formula: ast.expr) -> Iterator[str]:
    """The name of each function that it calls, by that name or by an operator."""
    for node in ast.walk(formula):
        match node:
            case ast.Call(ast.Name(name)):
                yield name
            case ast.BinOp(_, operator, _) if type(operator) in _AS_FUNCTIONS:
                yield _AS_FUNCTIONS[type(operator)]


def is_condition(node: ast.expr) -> bool:
    """Whether its value is True or False."""
    match node:
        case ast.Compare(_, operators, _):
            return all(type(operator) in _COMPARISONS for operator in operators)
        case ast.BinOp(left, operator, right) if type(operator) in _BITWISE:
            return is_condition(left) and is_condition(right)
        case ast.BoolOp(_, values):
            return all(map(is_condition, values))
        case ast.UnaryOp(ast.Not(), _):
            return True
    return False


class Translator:
    """Spells a formula over `names` in a dialect. Anything outside the subset is a Fault."""

    def __init__(self, dialect: Dialect, names: Collection[str], prefix: str = "") -> None:
        self.dialect, self.names, self.prefix = dialect, names, prefix
        self.operand = prefix + next(iter(names))

    def value(self, formula: ast.expr) -> str:
        return self._value(folded(formula, self.names))

    def condition(self, formula: ast.expr) -> str:
        return self._condition(folded(formula, self.names))

    def _value(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int() | float() as number):
                return self._number(number)
            case ast.Name(name) if name in self.names:
                return self.prefix + name
            case ast.Name(name):
                raise Fault(
                    f"a formula mentions {name!r}; the arguments are {', '.join(self.names)}"
                )
            case _ if is_condition(node):
                return self.dialect.indicator.format(self._condition(node), operand=self.operand)
            case ast.UnaryOp(ast.Invert(), operand) if is_condition(operand):
                raise Fault("`~` makes True -2 in Python, but False in a tensor; write `not`")
            case ast.UnaryOp(ast.Invert(), operand):
                return self.dialect.inverted.format(self._value(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self._value(operand)})"
            case ast.BinOp(left, operator, right) if type(operator) in _AS_FUNCTIONS:
                return self._call(_AS_FUNCTIONS[type(operator)], [left, right])
            case ast.BinOp(left, op, right) if symbol := (_ARITHMETIC | _BITWISE).get(type(op)):
                return f"({self._value(left)} {symbol} {self._value(right)})"
            case ast.BoolOp(operator, values):
                return self._deciding_operand(isinstance(operator, ast.And), values)
            case ast.IfExp(test, body, otherwise):
                return self._call("where", [test, body, otherwise])
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, arguments)
        raise Fault(f"`{ast.unparse(node)}` cannot stand in an elementwise formula")

    def _number(self, number: float) -> str:
        if math.isnan(number):
            return f"({self._number(math.inf)} - {self._number(math.inf)})"
        if math.copysign(1, number) < 0:
            return f"(-{self._number(-number)})"
        return self.dialect.number(number)

    def _typed(self, text: str) -> str:
        return self.dialect.typed.format(text, operand=self.operand)

    def _deciding_operand(self, is_and: bool, values: list[ast.expr]) -> str:
        """`a or b` is `a` or `b`, not True or False."""
        if len(values) > DEEPEST // 2:
            raise Fault(f"`and` and `or` choose among {DEEPEST // 2} numbers at most")
        text = self._value(values[-1])
        for node in reversed(values[:-1]):
            value = self._twice(node)
            test = f"({value} != {self._number(0)})"
            text = self.dialect.where.format(test, *((text, value) if is_and else (value, text)))
        return self._typed(text)

    def _twice(self, node: ast.expr) -> str:
        """A value that is written twice, so that nesting would double the text with each level."""
        text = self._value(node)
        if len(text) > LONGEST:
            raise Fault("chained comparisons, `and` or `or` are nested too deeply; use `where`")
        return text

    def _condition(self, node: ast.expr) -> str:
        match node:
            case ast.BoolOp(operator, values):
                joint = " & " if isinstance(operator, ast.And) else " | "
                return f"({joint.join(map(self._condition, values))})"
            case _ if not is_condition(node):
                value = self._typed(self._value(node)) if is_number(node) else self._value(node)
                return f"({value} != {self._number(0)})"
            case ast.Compare(first, operators, [*middle, last]):
                sides = [self._value(first), *map(self._twice, middle), self._value(last)]
                sides = list(map(self.dialect.compared.format, sides))
                parts = [
                    f"({left} {_COMPARISONS[type(operator)]} {right})"
                    for left, operator, right in zip(sides, operators, sides[1:], strict=False)
                ]
                return parts[0] if len(parts) == 1 else f"({' & '.join(parts)})"
            case ast.BinOp(left, op, right):
                return f"({self._condition(left)} {_BITWISE[type(op)]} {self._condition(right)})"
            case _:
                assert isinstance(node, ast.UnaryOp)
                return f"(~{self._condition(node.operand)})"

    def _call(self, name: str, arguments: list[ast.expr]) -> str:
        if name not in FUNCTIONS:
            raise Fault(f"a formula calls {name!r}; the functions are {', '.join(FUNCTIONS)}")
        if len(arguments) != FUNCTIONS[name]:
            raise Fault(f"{name} takes {FUNCTIONS[name]} arguments, not {len(arguments)}")
        nodes = arguments[1:] if name == "where" else arguments
        values = [self._value(node) for node in nodes]
        if all(map(is_number, nodes)):  # NumPy would compute on them as integers
            values[0] = self._typed(values[0])
        if name == "where":
            return self.dialect.where.format(self._condition(arguments[0]), *values)
        return self.dialect.call.format(name=name, arguments=", ".join(values))
