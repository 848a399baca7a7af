"""How the generator reports a mistake in a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The limits of a table.
DEEPEST = 100  # levels of YAML, or of an expression
LONGEST = 10_000  # characters in a schema or an expression
LARGEST_EXPANSION = 100  # through aliases


class TableError(Exception):
    """A mistake in a table, as `file:line: op: cause`."""


class Fault(Exception):
    """A cause that does not know its place yet."""


@contextmanager
def located(path: Path, line: int, op: str = "") -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise TableError(f"{path}:{line}: {op + ': ' if op else ''}{fault}") from None
