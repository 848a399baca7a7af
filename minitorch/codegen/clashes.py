"""Refuses a user's table if a name in it would replace or hide another in the generated module."""

import ast
import functools
from collections.abc import Iterator

from . import emit_functions, exports, signatures, symbols
from .check import Op, load
from .derivatives import METADATA
from .faults import Fault
from .source import join_blocks

_PYTHON_NAMES = {"isinstance", "type", "int", "float", "bool", "str", "list", "tuple", "map", "len"}
_PYTHON_NAMES |= {"NotImplementedError", "__all__", "__builtins__"}
_LOCALS = {"operands", "spread"}
_SUFFIXES = ("grad", *METADATA)  # of the variables that go with each argument


def check(ops: list[Op], members: set[str]) -> None:
    """`members` are the names that Tensor has."""
    _check_methods(ops, members)
    fixed = {*_PYTHON_NAMES, *_bound(ast.parse(emit_functions.IMPORTS))}
    owners = dict.fromkeys(fixed, "the generated code")
    owners |= {name: "a derivative" for op in ops for name in op.imports}
    for name, overloads in exports.by_name(ops).items():
        blocks = [emit_functions.check_imports(overloads), *emit_functions.named(name, overloads)]
        with overloads[0].entry.at():
            defined = list(_bound(_parsed(join_blocks(blocks))))
            for new in defined:
                if new in owners:
                    raise Fault(f"{owners[new]} uses the name {new} too; give the op another name")
                owners[new] = f"the op on line {overloads[0].entry.lines['func']}"
        for op in overloads:
            with op.entry.at():
                _check_arguments(op, (fixed | _LOCALS | set(defined)) - {name})


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError as error:
        raise Fault(f"its names do not make valid Python: {error.msg}") from None


def _bound(module: ast.Module) -> Iterator[str]:
    for statement in module.body:
        match statement:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                yield name
            case ast.ImportFrom(_, aliases):
                yield from (alias.asname or alias.name for alias in aliases)


def _check_arguments(op: Op, taken: set[str]) -> None:
    values = op.entry.schema.arguments + op.entry.schema.returns
    tensors = [value for value in values if value.kind.is_tensor]
    stems = {name for value in tensors for name in (value.name, signatures.python_name(value))}
    taken = taken | {f"{stem}_{suffix}" for stem in stems for suffix in _SUFFIXES}
    if signatures.has_inplace_flag(op):
        taken.add("inplace")
    for value in values:
        if value.name in taken:
            raise Fault(f"bad schema: the name {value.name!r} is reserved; choose another")


@functools.cache
def members_of_tensor() -> set[str]:
    """Read from the source, since a table can be checked where nothing has been built."""
    return symbols.tensor_members().union(exports.methods(load(symbols.BUILT_IN_TABLE)))


def _check_methods(ops: list[Op], members: set[str]) -> None:
    for op in ops:
        with op.entry.at("variants"):
            for name in exports.methods([op]):
                if name in members or name.startswith("__"):
                    raise Fault(f"Tensor has a method {name} already; give the op another name")
            if op.entry.operator:
                raise Fault("Tensor's operators belong to the built-in table")
