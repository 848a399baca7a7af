"""Parses `name.overload(Type name=default, *, ...) -> returns`."""

import ast
import keyword
import re
from dataclasses import dataclass

from .faults import LONGEST, Fault, look_alike
from .formulas import parse_expression
from .kinds import KINDS, Kind

_NAME = r"[A-Za-z_]\w*"
_SCHEMA = re.compile(rf"({_NAME})(?:\.({_NAME}))?\s*\((.*?)\)\s*->\s*(.+)", re.ASCII)
_TYPE = r"(\w+)(?:\(([a-z])(!?)\))?(\??)(?:\[(\d{0,2})\](\??))?"
_ARGUMENT = re.compile(rf"{_TYPE}(?:\s+({_NAME}))?(?:\s*=\s*(.+))?", re.ASCII)
# Generated code has its own use for these.
RESERVED = {"grad", "grads", "requests", "out", "arguments"}


@dataclass(frozen=True)
class Value:
    """An argument or a result."""

    name: str
    type: str
    alias: str | None = None  # values with the same letter may share memory
    mutated: bool = False
    optional: bool = False  # for a list: the list as a whole
    is_list: bool = False
    optional_items: bool = False
    length: int | None = None  # of `int[2]`, for which one int stands too
    default: str | None = None
    keyword_only: bool = False

    @property
    def kind(self) -> Kind:
        return KINDS[self.type]


@dataclass(frozen=True)
class Schema:
    text: str
    name: str
    overload: str | None
    arguments: tuple[Value, ...]
    returns: tuple[Value, ...]

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def tensors(self) -> list[Value]:
        return [argument for argument in self.arguments if argument.kind.is_tensor]

    @property
    def returns_view(self) -> bool:
        return any(result.alias and not result.mutated for result in self.returns)

    @property
    def returns_mutated(self) -> bool:
        return any(result.mutated for result in self.returns)


def parse_schema(text: str) -> Schema:
    if len(text) > LONGEST:
        raise Fault(f"bad schema: it has over {LONGEST} characters")
    match = _SCHEMA.fullmatch(text)
    if not match or keyword.iskeyword(match[1]):
        expected = "name(Type argument, ...) -> Tensor"
        raise Fault(f"bad schema {text!r}: expected {expected}{look_alike(text)}")
    schema = Schema(text, match[1], match[2], _parse_arguments(match[3]), _parse_returns(match[4]))
    names = [value.name for value in schema.arguments + schema.returns]
    for name in names:
        if names.count(name) > 1:
            raise Fault(f"bad schema: the name {name!r} is used twice")
        if name in RESERVED or keyword.iskeyword(name):
            raise Fault(f"bad schema: the name {name!r} is reserved; choose another")
    if {"self", "input"} <= set(names):
        raise Fault("bad schema: `self` is called `input` in functions, so both cannot be used")
    _check_aliases(schema)
    return schema


def _split(text: str) -> list[str]:
    """At the commas that are not inside a default's brackets."""
    return [part.strip() for part in re.split(r",(?![^\[\]]*\])", text)] if text.strip() else []


def _parse_value(text: str, unnamed: str | None = None, keyword_only: bool = False) -> Value:
    match = _ARGUMENT.fullmatch(text)
    if not match or not (name := match[7] or unnamed):
        raise Fault(f"bad schema: cannot read {text!r} as `Type name` or `Type name=default`")
    type_name, alias, bang, first_mark, length, second_mark, _, default = match.groups()
    if type_name not in KINDS:
        raise Fault(f"bad schema: unknown type {type_name!r}; the types are {', '.join(KINDS)}")
    is_list = length is not None
    if alias and type_name != "Tensor":
        raise Fault(f"bad schema: only a Tensor takes an alias mark, not {text!r}")
    if is_list and type_name not in ("Tensor", "Data", "int", "float"):
        raise Fault(f"bad schema: there are no lists of {type_name}")
    if default is not None:
        default = _parse_default(name, default)
    return Value(
        name,
        type_name,
        alias,
        mutated=bool(bang),
        optional=bool(second_mark if is_list else first_mark),
        is_list=is_list,
        optional_items=is_list and bool(first_mark),
        length=int(length) if length else None,
        default=default,
        keyword_only=keyword_only,
    )


def _parse_default(name: str, text: str) -> str:
    try:
        literal = ast.literal_eval(parse_expression(text))
        spelling = repr(tuple(literal) if isinstance(literal, list) else literal)
    except (Fault, ValueError, TypeError):
        raise Fault(
            f"bad schema: the default of {name} is not a literal: {text}{look_alike(text)}"
        ) from None
    # Infinity, as in `1e999`, prints as a name.
    return re.sub(r"\binf\b", "1e999", spelling) if not isinstance(literal, str) else spelling


def _parse_arguments(text: str) -> tuple[Value, ...]:
    arguments: list[Value] = []
    keyword_only = False
    for part in _split(text):
        if part == "*" and not keyword_only:
            keyword_only = True
            continue
        argument = _parse_value(part, keyword_only=keyword_only)
        if not keyword_only and argument.default is None and any(a.default for a in arguments):
            raise Fault(f"bad schema: {argument.name} needs a default, as those before it have")
        arguments.append(argument)
    return tuple(arguments)


def _parse_returns(text: str) -> tuple[Value, ...]:
    parts = _split(text[1:-1]) if text.startswith("(") and text.endswith(")") else [text]
    names = ["result"] if len(parts) == 1 else [f"result{i}" for i in range(len(parts))]
    results = tuple(map(_parse_value, parts, names))
    if any(r.type not in ("Tensor", "Data") or r.is_list or r.default for r in results):
        raise Fault(f"bad schema: an op returns a Tensor, a tuple of them, or (), not {text}")
    return results


def _check_aliases(schema: Schema) -> None:
    for result in schema.returns:
        if not result.alias:
            continue
        marks = [(a.alias, a.mutated, a.is_list or a.optional) for a in schema.arguments[:1]]
        if len(schema.returns) > 1 or marks != [(result.alias, result.mutated, False)]:
            raise Fault("bad schema: a result's alias mark must be its first argument's")
