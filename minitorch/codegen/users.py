"""A user's generated module: its table as data, and the one call that turns that into ops."""

import codecs
import importlib
import linecache
from collections.abc import Collection
from pathlib import Path
from typing import Any

from . import catalog, check, clashes, emit_functions, exports, symbols
from .check import Op
from .table import parse_table

VERSION = 1
_HOMES_OF_OPS = ("minitorch.ops", "minitorch.ops.generated.functions")

_MODULE = """\
{notice!r}

from minitorch.codegen import define_ops

TABLE = (
{lines}
)

define_ops(globals(), TABLE, version={version}, name={name!r}{options})
"""


def module(table: Path, ops: list[Op], notice: str) -> str:
    content = table.read_bytes()
    is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf_16 else "utf-8-sig")
    lines = "\n".join(f"    {line!r}" for line in text.splitlines(keepends=True))
    borrowed = sorted({name for op in ops for name in _borrowed(op)})
    options = f", built_in={borrowed!r}" if borrowed else ""
    return _MODULE.format(
        notice=notice, lines=lines, version=VERSION, name=table.name, options=options
    )


def _borrowed(op: Op) -> set[str]:
    """Those of its kernels, rule and check that are minitorch's, as the table names them."""
    entry = op.entry
    written = {*entry.dispatch.values(), entry.rule, entry.check}
    return written - {*op.kernels.values(), op.rule, op.check}


def define_ops(
    namespace: dict[str, Any],
    table: str,
    *,
    version: int,
    name: str,
    built_in: Collection[str] = (),
) -> None:
    """Put the ops of `table`, the YAML text of the file `name`, into a module's `globals()`.

    `version` is that of this call. Of the kernels that the table names, those in `built_in` are
    minitorch's. The others are imported when they first run.
    """
    if version != VERSION:
        raise ImportError(
            f"the ops of {name} were generated in format {version}, but this minitorch reads "
            f"format {VERSION}. Run `minitorch codegen` on the table again."
        )
    # What the generator reads from our source, the running package tells far sooner.
    package, generated = map(importlib.import_module, _HOMES_OF_OPS)
    path, resolve = Path(name), symbols.trusting(built_in)
    entries = parse_table(path, table.encode())
    ops = check.checked(path, entries, resolve, vars(generated), package.__all__)
    clashes.check(ops, {member.name for member in catalog.members(["Tensor"])})
    source, place = (
        emit_functions.module(ops, ""),
        f"<ops of {name} in {namespace.get('__name__')}>",
    )
    linecache.cache[place] = (len(source), None, source.splitlines(True), place)  # for tracebacks
    scope = {"__name__": namespace.get("__name__", name)}  # where pickles will look for the ops
    exec(compile(source, place, "exec"), scope)
    namespace.update({name: scope[name] for name in ("__all__", *exports.defined_names(ops))})
