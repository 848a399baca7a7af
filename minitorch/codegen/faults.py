"""How the generator reports a mistake in a table."""

import unicodedata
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


def look_alike(text: str) -> str:
    """Names the first space, dash or quote that is not ASCII, as pasted text often has one."""
    for character in text:
        category = unicodedata.category(character)
        if not character.isascii() and category in ("Zs", "Pd", "Pi", "Pf", "Sm"):
            return f"; it has {character!r} ({unicodedata.name(character)}), so retype that"
    return ""


@contextmanager
def located(path: Path, line: int, op: str = "") -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise TableError(f"{path}:{line}: {op + ': ' if op else ''}{fault}") from None
