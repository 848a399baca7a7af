"""Checks a table as a whole, and resolves every name in it."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from . import symbols
from .constants import CONSTANTS
from .derivatives import Backward, analyse
from .faults import Fault
from .formulas import NUMPY, Translator, parse_expression
from .results import needed_result
from .table import (
    BACKENDS,
    STORAGE_OPERANDS,
    STORAGE_RULES,
    VARIANTS,
    Entry,
    read_table,
    split_list,
)

ARITHMETIC_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
)
OPERATORS = (*ARITHMETIC_OPERATORS, "eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert")
PYTHON_NAMES = {"len", "range", "tuple", "list", "sorted", "reversed", "zip", "int", "float"}


@dataclass(frozen=True)
class Op:
    """An entry that has passed its checks."""

    entry: Entry
    kernels: dict[str, str]  # importable names, by backend
    rule: str
    check: str
    backward: Backward
    imports: dict[str, str]  # what its derivatives need: the statement that gives each name
    position: int  # among the ops whose nodes have its name

    @property
    def name(self) -> str:
        """As users see it in errors and traces."""
        return self.entry.schema.name.lstrip("_")

    @property
    def function(self) -> str:
        return self.entry.schema.full_name.replace(".", "__")

    @property
    def constant(self) -> str:
        return self.function.upper() + "_OP"

    @property
    def node(self) -> str:
        return f"{_node_stem(self.entry)}Backward{self.position}"

    @property
    def has_users_rule(self) -> bool:
        return bool(self.rule) and self.rule == self.entry.rule

    @property
    def has_native_loop(self) -> bool:
        """Users' tables need no compiler, so their formulas run on NumPy."""
        return bool(self.entry.elementwise) and self.entry.is_built_in


def _node_stem(entry: Entry) -> str:
    return entry.schema.name.title().replace("_", "")


@functools.cache
def _built_in_names() -> list[str]:
    return [entry.schema.name for entry in read_table(symbols.BUILT_IN_TABLE)]


def load(path: Path) -> list[Op]:
    """The ops of a table. Raises TableError at the first mistake."""
    if path.resolve() == symbols.BUILT_IN_TABLE:
        path = symbols.BUILT_IN_TABLE
    entries, resolve = read_table(path), functools.partial(symbols.resolve, path)
    if path == symbols.BUILT_IN_TABLE:
        return checked(path, entries, resolve)
    return checked(path, entries, resolve, _built_in_names(), symbols.composed_functions())


def checked(
    path: Path,
    entries: list[Entry],
    resolve: symbols.Resolver,
    built_in: Iterable[str] = (),
    composed: Iterable[str] = (),
) -> list[Op]:
    """Besides the table's own ops, its derivatives may call those `built_in` and `composed`."""
    own = {entry.schema.name for entry in entries}
    homes = symbols.derivative_helpers()
    homes |= dict.fromkeys(built_in, "minitorch.ops.generated.functions")
    homes |= dict.fromkeys(composed, "minitorch.ops") | dict.fromkeys(CONSTANTS, "math")
    shared = {name: f"from {home} import {name}" for name, home in homes.items()}

    ops: list[Op] = []
    defined: dict[str, Entry] = {}
    overloads: Counter[str] = Counter()
    for entry in entries:
        _claim_names(entry, defined)
        _check_variants(entry)
        kernels = _resolve_kernels(entry, resolve)
        _check_storage(entry)
        if path != symbols.BUILT_IN_TABLE:  # whose entries have PyTorch's dtypes
            with entry.at("elementwise"):
                entry = replace(entry, result=needed_result(entry))
        count = len(entry.schema.arguments)
        with entry.at("rule"):
            rule = entry.rule and resolve("rule", entry.rule, count)
        with entry.at("check"):
            check = entry.check and resolve("check", entry.check, count)
        backward = analyse(entry)
        imports = _check_derivatives(entry, backward, own, shared)
        stem = _node_stem(entry)
        ops.append(Op(entry, kernels, rule, check, backward, imports, overloads[stem]))
        overloads[stem] += 1
    return ops


def _claim_names(entry: Entry, defined: dict[str, Entry]) -> None:
    full_name = entry.schema.full_name
    with entry.at():
        for name in (full_name, f"{full_name}_") if "inplace" in entry.variants else (full_name,):
            if name in defined:
                raise Fault(
                    f"duplicate of {name}, which line {defined[name].lines['func']} defines; "
                    "an overload needs a name of its own, as in name.overload(...)"
                )
            defined[name] = entry


def _check_variants(entry: Entry) -> None:
    schema = entry.schema
    first = schema.arguments[0] if schema.arguments else None
    on_tensor = first and first.kind.is_tensor and not (first.is_list or first.optional)
    with entry.at("variants"):
        for variant in entry.variants:
            if variant not in VARIANTS:
                raise Fault(f"unknown variant {variant!r}; choose from {', '.join(VARIANTS)}")
            if variant in ("method", "inplace") and not on_tensor:
                raise Fault(f"the {variant} variant needs a Tensor as the first argument")
            if variant in ("inplace", "out") and any(r.alias for r in schema.returns):
                raise Fault(f"an op that returns an alias has no {variant} variant")
        if "inplace" in entry.variants and len(schema.returns) != 1:
            raise Fault("the inplace variant needs exactly one result")
    with entry.at("operator"):
        if entry.operator and entry.operator not in OPERATORS:
            raise Fault(f"unknown operator {entry.operator!r}; choose from {', '.join(OPERATORS)}")
    with entry.at():
        if not schema.tensors and any(a.type in ("Dim", "Dims") for a in schema.arguments):
            raise Fault("a Dim needs a tensor to be a dimension of")


def _resolve_kernels(entry: Entry, resolve: symbols.Resolver) -> dict[str, str]:
    schema = entry.schema
    kernels = {}
    for backends, kernel in entry.dispatch.items():
        with entry.at(f"dispatch.{backends}"):
            for backend in split_list(backends):
                if backend not in BACKENDS:
                    raise Fault(f"unknown backend {backend!r}; choose from {', '.join(BACKENDS)}")
                if backend in kernels:
                    raise Fault(f"duplicate kernel for {backend}")
                if entry.elementwise and backend not in ("Opaque", "Complex"):
                    raise Fault(f"the elementwise formula already gives the {backend} kernel")
                count = len(schema.arguments)
                kernels[backend] = resolve(backend, kernel, count)
    with entry.at("elementwise"):
        if entry.elementwise:
            _check_elementwise(entry)
        elif not entry.rule.startswith("views.") and not kernels.keys() & {
            "Strided",
            "Composite",
            "Sparse",
            "CUDA",
        }:
            raise Fault("missing kernel: give `elementwise`, or a Strided kernel under `dispatch`")
    return kernels


def _check_elementwise(entry: Entry) -> None:
    schema = entry.schema
    for argument in schema.arguments:
        plain = not (argument.is_list or argument.optional or argument.alias)
        if not plain or argument.type not in ("Tensor", "Mask", "Scalar", "float", "int", "bool"):
            raise Fault(f"an elementwise op takes tensors and numbers only, unlike {argument.name}")
    if len(schema.returns) != 1 or not any(a.type == "Tensor" for a in schema.arguments):
        raise Fault("an elementwise op takes a Tensor and returns one")
    names = [argument.name for argument in schema.arguments]
    Translator(NUMPY, names).value(parse_expression(entry.elementwise))


def _check_storage(entry: Entry) -> None:
    operands = sum(argument.type == "Tensor" for argument in entry.schema.arguments)
    for pattern, rule in entry.storage.items():
        with entry.at(f"storage.{pattern}"):
            if not entry.elementwise:
                raise Fault("storage rules are for formulas; give other ops a Sparse kernel")
            kinds = split_list(pattern)
            if len(kinds) != operands or not set(kinds) <= set(STORAGE_OPERANDS):
                raise Fault(
                    f"name {operands} operands, each as one of {', '.join(STORAGE_OPERANDS)}"
                )
            if rule not in STORAGE_RULES:
                raise Fault(
                    f"unknown storage rule {rule!r}; choose from {', '.join(STORAGE_RULES)}"
                )


def _check_derivatives(
    entry: Entry, backward: Backward, own_ops: set[str], shared: dict[str, str]
) -> dict[str, str]:
    arguments = ", ".join(argument.name for argument in entry.schema.arguments)
    tensors = [argument.name for argument in entry.schema.arguments if argument.type == "Tensor"]
    seen: set[str] = set()
    for key in entry.derivatives:
        with entry.at(f"derivatives.{key}"):
            for name in split_list(key):
                if name not in tensors:
                    raise Fault(
                        f"a derivative is given for {name!r}, which names no Tensor argument; "
                        f"the arguments are {arguments}"
                    )
                if name in seen:
                    raise Fault(f"duplicate derivative for {name!r}")
                seen.add(name)
    with entry.at("derivatives"):
        if len(entry.differentiable) > 1 and any(a.is_list for a in entry.differentiable):
            raise Fault("a list of tensors must be the only differentiable argument")

    local = {"grad", "grads", "requests", *(value.name for value in backward.saved)}
    imports = {}
    for derivative in [] if backward.is_formula else backward.derivatives:
        with entry.at(f"derivatives.{derivative.key}"):
            for name in sorted(derivative.names - local - own_ops - PYTHON_NAMES):
                if name not in shared:
                    raise Fault(f"a derivative mentions {name!r}; the arguments are {arguments}")
                imports[name] = shared[name]
    return imports
