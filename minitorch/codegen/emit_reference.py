"""Emits the operator reference, and the listing of ops against backends."""

from .check import Op
from .exports import docstring
from .table import BACKENDS


def _backends(op: Op) -> list[str]:
    given = set(op.kernels)
    if op.entry.elementwise:
        given |= {"Strided", "Native", "Blocked"} if op.has_native_loop else {"Strided"}
    if op.entry.elementwise or op.kernels.get("Strided", "").startswith("minitorch."):
        given.add("CUDA")
    if op.entry.storage:
        given.add("Sparse")
    return [backend for backend in BACKENDS if backend in given]


def listing(ops: list[Op]) -> str:
    width = max((len(op.entry.schema.full_name) for op in ops), default=2)
    rows: list[tuple[str, ...]] = [("op", *BACKENDS)]
    for op in ops:
        marks = ("yes" if backend in _backends(op) else "-" for backend in BACKENDS)
        rows.append((op.entry.schema.full_name, *marks))
    lines = (name.ljust(width) + "".join(f"  {cell:<9}" for cell in cells) for name, *cells in rows)
    return "\n".join(line.rstrip() for line in lines)


def reference(ops: list[Op]) -> str:
    lines = [
        "# Operator reference",
        "",
        "The primitives of `minitorch/native_functions.yaml`, from which `make docs` writes this.",
        "A name that starts with `_` is a helper, which a function in `minitorch/ops/` wraps.",
        "",
        "| Schema | What it does | Forms | Kernels |",
        "|---|---|---|---|",
    ]
    for op in ops:
        entry = op.entry
        doc = docstring(op) if entry.doc or entry.elementwise else ""
        forms = "" if entry.is_helper else ", ".join(entry.variants)
        cells = [f"`{entry.schema.text}`", doc, forms, ", ".join(_backends(op))]
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join([*lines, ""])
