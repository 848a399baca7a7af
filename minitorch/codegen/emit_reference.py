"""Emits the operator reference, and the listing of ops against backends."""

import inspect
import re

from . import catalog
from .catalog import Member
from .check import Op
from .exports import docstring
from .table import BACKENDS

_INTRODUCTION = """\
# Operator reference

`make docs` writes this page from the declarations, and `minitorch codegen --list` prints the same
ops. An op is either a [primitive](#primitives) of [the table](table.md), or is
[composed](#composed-ops-and-other-names) of other ops.

## Primitives

A name that starts with `_` is a helper, which only other ops and their derivatives call.
"""
_COMPOSED = """
## Composed ops and other names

These are the ops that are made of others, the in-place forms, the operators and the second names.
Each row says in which namespaces the name stands.
"""
_QUERIES = """
## What a tensor tells about itself

These methods and properties of `Tensor` are no ops, so `__torch_function__` does not see them.
"""


def _backends(op: Op) -> list[str]:
    given = set(op.kernels)
    if op.entry.elementwise:
        given |= {"Strided", "Native", "Blocked"} if op.has_native_loop else {"Strided"}
    if op.entry.elementwise or op.kernels.get("Strided", "").startswith("minitorch."):
        given.add("CUDA")
    if op.entry.storage:
        given.add("Sparse")
    return [backend for backend in BACKENDS if backend in given]


def _description(op: Op, ops: list[Op]) -> str:
    entry = op.entry
    if entry.doc or entry.elementwise or not entry.is_helper:
        return docstring(op)
    for other in ops:
        if other is not op and any(
            entry.schema.name in d.names for d in other.backward.derivatives
        ):
            return f"A helper that the derivative of `{other.entry.schema.name}` calls."
    return f"The kernels behind `{op.name}`."


def _beyond(ops: list[Op]) -> list[list[Member]]:
    """What the package has besides the built-in table's entries. A group is one op and one name."""
    if not ops or not ops[0].entry.is_built_in:
        return []
    entries = {op.entry.schema.name for op in ops}
    groups: dict[tuple[str, int], list[Member]] = {}
    for member in catalog.members():
        source = inspect.unwrap(member.function)
        is_generated = getattr(source, "__module__", None) == "minitorch.ops.generated.functions"
        if not (is_generated and member.name in entries):
            groups.setdefault((member.name, id(source)), []).append(member)
    return sorted(
        groups.values(), key=lambda group: (group[0].name[0] == "_", group[0].name.lower())
    )


def listing(ops: list[Op]) -> str:
    rows: list[tuple[str, ...]] = [("op", *BACKENDS, "description")]
    for op in ops:
        marks = ("yes" if backend in _backends(op) else "-" for backend in BACKENDS)
        rows.append((op.entry.schema.full_name, *marks, _summary(_description(op, ops))))
    for first, *_ in _beyond(ops):
        marks = ("yes" if first.is_op and backend == "Composite" else "-" for backend in BACKENDS)
        rows.append((first.path, *marks, first.description))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _summary(text: str) -> str:
    return " ".join(text.split())


def _call(member: Member) -> str:
    """Its name, with the parameters and their defaults."""
    if isinstance(member.value, property):
        return member.name
    parameters = inspect.signature(member.function).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return member.name + re.sub(r"\btorch\.", "", str(bare))


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in cells) for cells in (header, *rows)]
    return [f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])]


def reference(ops: list[Op]) -> str:
    primitives, composed, queries = [], [], []
    for op in ops:
        entry = op.entry
        forms = "" if entry.is_helper else ", ".join(entry.variants)
        kernels = ", ".join(_backends(op))
        primitives.append([f"`{entry.schema.text}`", _description(op, ops), forms, kernels])
    for group in _beyond(ops):
        first, places = group[0], ", ".join(member.namespace or "minitorch" for member in group)
        if first.is_op:
            composed.append([f"`{_call(first)}`", first.description, places])
        else:
            queries.append([f"`{first.name}`", first.description])
    lines = [_INTRODUCTION, *_table(["Schema", "What it does", "Forms", "Kernels"], primitives)]
    lines += [_COMPOSED, *_table(["Op", "What it does", "In"], composed)]
    lines += [_QUERIES, *_table(["Name", "What it tells"], queries)]
    return "\n".join([*lines, ""])
