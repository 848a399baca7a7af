"""Small helpers for writing source text."""

from collections.abc import Iterable


def indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def tuple_of(items: Iterable[str]) -> str:
    parts = list(items)
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


def join_blocks(blocks: Iterable[list[str]]) -> str:
    return "\n\n\n".join("\n".join(block) for block in blocks if block) + "\n"
