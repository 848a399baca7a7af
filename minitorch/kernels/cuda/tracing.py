"""Turns a formula into C++, by calling its NumPy twin on symbols that write down what is done.

So a module generated from a user's table needs nothing more to run on a GPU.
"""

import functools
import itertools
import math
import re
import types
from collections.abc import Callable
from typing import Any

import numpy as np

BOOL = np.dtype(bool)
_DIVISIONS = {"floor_divide", "remainder", "fmod"}
# What gives integers for integers. Anything else computes on them in float64, as NumPy does.
_KEEPS_INTEGERS = {"+", "-", "*", "&", "|", "^", "~", "?", "pow", *_DIVISIONS}
_KEEPS_INTEGERS |= {"abs", "floor", "ceil", "round", "trunc", "maximum", "minimum"}


class Symbol:
    """A C++ variable. The operators are given to it below."""

    def __init__(self, trace: "Trace", name: str, dtype: np.dtype) -> None:
        self.trace, self.name, self.dtype = trace, name, dtype


Value = Symbol | int | float


class Trace:
    """The statements that some functions of the same operands come to. None is written twice.

    To those functions it is the `vocabulary` module. `dtype` is the operands', and `are_arrays`
    tells those that are from those that are numbers.
    """

    def __init__(self, are_arrays: tuple[bool, ...], dtype: np.dtype) -> None:
        self.dtype = dtype
        self.operands = [Symbol(self, f"x{i}", dtype) for i in range(len(are_arrays))]
        self._varying = {x.name for x in itertools.compress(self.operands, are_arrays)}
        self.read: set[str] = set()
        self.integer_divisors: set[str] = set()
        self._variables: dict[str, Symbol] = {}

    def result(self, function: Callable[..., Any]) -> str:
        """Write down one more function, and spell its value."""
        value = types.FunctionType(function.__code__, {"vocabulary": self})(*self.operands)
        return self._spell(value, value.dtype if isinstance(value, Symbol) else self.dtype)

    def statements(self) -> list[str]:
        return [f"const {v.dtype} {v.name} = {text};" for text, v in self._variables.items()]

    def operate(self, operator: str, *values: Value) -> Symbol:
        is_bitwise = operator in "&|^~"
        if is_bitwise and all(isinstance(v, Symbol) and v.dtype == BOOL for v in values):
            operator, dtype = operator.replace("~", "!"), BOOL
        else:
            dtype = self._common(operator, values)
        if is_bitwise and dtype.kind == "f":
            raise TypeError(f"a formula applies {operator} to {dtype}, but it takes only integers")
        *left, right = (self._spell(value, dtype) for value in values)
        return self._define(f"{left[0]} {operator} {right}" if left else operator + right, dtype)

    def compare(self, operator: str, *values: Value) -> Symbol:
        dtype = self._common("-", values)
        if dtype.kind != "f" and not all(isinstance(value, Symbol) for value in values):
            dtype = np.dtype(np.int64)  # the constant need not fit the operand's type
        return self._define(f" {operator} ".join(self._spell(v, dtype) for v in values), BOOL)

    def where(self, condition: Value, *values: Value) -> Symbol:
        dtype = self._common("?", values)
        choices = " : ".join(self._spell(value, dtype) for value in values)
        return self._define(f"{self._spell(condition, BOOL)} ? {choices}", dtype)

    def indicator(self, value: Value, operand: Value = 0) -> Symbol:
        wide = np.result_type(value.dtype if isinstance(value, Symbol) else value, np.int64)
        dtype = self.dtype if self.dtype.kind == "f" else wide
        return self._define(self._spell(value, dtype), dtype)

    def __getattr__(self, function: str) -> Callable[..., Symbol]:
        return functools.partial(self._call, function)

    def _call(self, function: str, *values: Value) -> Symbol:
        dtype = self._common(function, values)
        if function in _DIVISIONS and dtype.kind != "f" and isinstance(values[1], Symbol):
            self.integer_divisors.add(values[1].name)
        # Its shortcuts pay only if all threads take the same one.
        if function == "pow" and not self._varies(self._spell(values[1], dtype)):
            function = "pow_of_number"
        arguments = ", ".join(self._spell(value, dtype) for value in values)
        return self._define(f"vocabulary::{function}({arguments})", dtype)

    def _common(self, operation: str, values: tuple[Value, ...]) -> np.dtype:
        if self.dtype.kind == "f":
            return self.dtype
        if operation not in _KEEPS_INTEGERS:
            return np.dtype(np.float64)
        return np.result_type(*[v.dtype if isinstance(v, Symbol) else v for v in values])

    def _spell(self, value: Value, dtype: np.dtype) -> str:
        if isinstance(value, Symbol):
            self.read.add(value.name)
            return value.name if value.dtype == dtype else f"{dtype}({value.name})"
        if not math.isfinite(value):
            return f"{dtype}(__uint_as_float({np.float32(value).view(np.uint32):#x}u))"
        return f"{dtype}({float(value) if dtype.kind == 'f' else int(value)})"

    def _define(self, text: str, dtype: np.dtype) -> Symbol:
        symbol = self._variables.setdefault(text, Symbol(self, f"v{len(self._variables)}", dtype))
        if self._varies(text):
            self._varying.add(symbol.name)
        return symbol

    def _varies(self, text: str) -> bool:
        """Whether an expression may differ from one element to the next."""
        return not self._varying.isdisjoint(re.findall(r"\w+", text))


def _give_operators() -> None:
    def method(write: Callable[..., Symbol], operator: str, step: int = 1) -> Any:
        return lambda *values: write(values[0].trace, operator, *values[::step])

    binary = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "and": "&", "or": "|", "xor": "^"}
    for name, operator in (binary | {"neg": "-", "invert": "~"}).items():
        setattr(Symbol, f"__{name}__", method(Trace.operate, operator))
    for name, operator in binary.items():
        setattr(Symbol, f"__r{name}__", method(Trace.operate, operator, step=-1))
    comparisons = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
    for name, operator in comparisons.items():
        setattr(Symbol, f"__{name}__", method(Trace.compare, operator))


_give_operators()
