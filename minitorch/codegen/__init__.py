"""The table's compiler: parse, check, emit. Importing it imports nothing else of minitorch,
so that setup.py can run it before anything is built."""

import zlib
from pathlib import Path

from . import check, clashes, emit_functions, emit_loops, emit_stubs, exports, users
from .emit_reference import listing, reference
from .faults import TableError
from .symbols import BUILT_IN_TABLE
from .table import files_of
from .users import define_ops

__all__ = [
    "BUILT_IN_TABLE",
    "TableError",
    "build",
    "define_ops",
    "listing",
    "load",
    "reference",
    "user_module",
]

_PACKAGE_INIT = '''\
"""{notice}"""

import zlib
from pathlib import Path

_TABLE = Path(__file__).parents[2] / "native_functions"
if zlib.crc32(b"".join(map(Path.read_bytes, sorted(_TABLE.glob("*.yaml"))))) != {checksum}:
    raise ImportError(
        f"{{_TABLE}} has changed since minitorch was built. Rebuild it: `make build` in a checkout."
    )
'''


def _notice(table: Path) -> str:
    return f"Generated from {table.name!r}. Edit that, not this."


def load(table: Path) -> list[check.Op]:
    """Read and check a table. Raises TableError at the first mistake."""
    ops = check.load(table)
    if table.resolve() != BUILT_IN_TABLE:
        clashes.check(ops, clashes.members_of_tensor())
    return ops


def build(package: Path, include: Path) -> None:
    """Write what the built-in table yields: Python under `package`, C++ under `include`."""
    ops = load(BUILT_IN_TABLE)
    notice = _notice(BUILT_IN_TABLE)
    header = f'"""{notice}"""'
    generated = package / "ops" / "generated"
    checksum = zlib.crc32(b"".join(map(Path.read_bytes, files_of(BUILT_IN_TABLE))))
    files = {
        generated / "__init__.py": _PACKAGE_INIT.format(notice=notice, checksum=checksum),
        generated / "functions.py": emit_functions.module(ops, header),
        generated / "functions.pyi": emit_stubs.functions_stub(ops, header),
        package / "core" / "methods.pyi": emit_stubs.methods_stub(ops, header),
        include / "generated" / "formulas.h": emit_loops.loops(ops, f"// {notice}"),
    }
    for file, python_module in (("public.py", ""), ("nn.py", "nn")):
        names = exports.public_names(ops, python_module)
        statement = f"from minitorch.ops.generated.functions import {', '.join(names)}"
        files[generated / file] = f"{header}\n\n{statement}\n\n__all__ = {names!r}\n"
    for path, text in files.items():
        # An untouched header spares the compiler.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


def user_module(table: Path) -> str:
    """The source of a module with the ops of a user's table."""
    return users.module(table, load(table), _notice(table))
