"""Reads a YAML table into entries that remember their lines."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .faults import DEEPEST, LARGEST_EXPANSION, Fault, TableError, located, look_alike
from .schema import Schema, Value, parse_schema
from .symbols import BUILT_IN_TABLE

BACKENDS = (
    "Strided",
    "Native",
    "Blocked",
    "Opaque",
    "Sparse",
    "Composite",
    "Complex",
    "CUDA",
    "SparseCUDA",
)
VARIANTS = ("function", "method", "inplace", "out")
STORAGE_OPERANDS = ("sparse", "dense", "scalar", "any")
STORAGE_RULES = ("union", "intersection", "dense", "update")
NON_DIFFERENTIABLE = "non_differentiable"
# Each key whose value is one word, with the words that it takes. The first is the default.
CHOICES = {
    "python_module": ("", "nn"),
    "result": ("promoted", "modular", "number", "float", "bool"),
    "dtypes": ("all", "float", "numeric", "integral"),
    "complex": ("", "holomorphic", "as_written"),
    "half": ("widen", "keep"),
    "incoming_grad": ("keep", "overwrite"),
    "memory_format": ("contiguous", "follow"),
    "autocast": ("", "lower", "float32"),
}
KEYS = (
    "func",
    "doc",
    "variants",
    "operator",
    "rule",
    "check",
    "dispatch",
    "elementwise",
    "storage",
    "derivatives",
    "saves_views",
    "writes_if",
)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING_OR_GAP = re.compile(r"""("(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?)|(?:\s|(#.*))+""")


@dataclass(frozen=True)
class Entry:
    path: Path
    lines: dict[str, int]  # of each key, and of each item as "key.item"
    schema: Schema
    doc: str
    variants: tuple[str, ...]
    operator: str
    rule: str
    check: str
    dispatch: dict[str, str]
    elementwise: str
    storage: dict[str, str]  # from the operands' layouts, joined with commas, to a rule
    derivatives: dict[str, str]  # by the arguments' names, joined with commas
    saves_views: tuple[str, ...]
    writes_if: str
    python_module: str
    result: str
    dtypes: str
    complex: str
    half: str
    incoming_grad: str
    memory_format: str
    autocast: str

    def at(self, key: str = "func") -> AbstractContextManager[None]:
        """Gives faults raised inside the place of this key."""
        return located(self.path, self.lines.get(key, self.lines["func"]), self.schema.full_name)

    @property
    def is_built_in(self) -> bool:
        return self.path.parent == BUILT_IN_TABLE

    @property
    def is_helper(self) -> bool:
        return self.schema.name.startswith("_")

    @property
    def differentiable(self) -> list[Value]:
        """The arguments that get an edge. One that lacks a derivative raises in backward."""
        if self.result == "bool" or all(r.type != "Tensor" for r in self.schema.returns):
            return []
        exempt = [
            name
            for names, formula in self.derivatives.items()
            for name in split_list(names)
            if formula == NON_DIFFERENTIABLE
        ]
        return [a for a in self.schema.arguments if a.type == "Tensor" and a.name not in exempt]


def split_list(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(","))


def files_of(table: Path) -> list[Path]:
    """The built-in table is a folder, with a file for each kind of op."""
    return sorted(table.glob("*.yaml")) if table == BUILT_IN_TABLE else [table]


def read_table(path: Path) -> list[Entry]:
    return [entry for file in files_of(path) for entry in parse_table(file, file.read_bytes())]


def parse_table(path: Path, content: bytes) -> list[Entry]:
    try:
        _check_extent(path, content)
        root = yaml.compose(content, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = b"\n".join(content.splitlines()[max(line - 2, 0) : line]).decode(errors="ignore")
        cause = f"{error.problem}, near {near[-200:]!r}{look_alike(near)}"
        raise TableError(f"{path}:{line}: not valid YAML: {cause}") from None
    except yaml.YAMLError as error:
        raise TableError(f"{path}:1: not valid YAML; save it as UTF-8: {error}") from None
    if not isinstance(root, yaml.SequenceNode):
        raise TableError(f"{path}:1: a table is a list of entries, each starting with `- func:`")
    return [_read_entry(path, node) for node in root.value]


def _check_extent(path: Path, content: bytes) -> None:
    """The YAML library nests by recursion in C, and an alias repeats any amount in a few bytes."""
    expanded = 0
    lengths: dict[str | None, int] = {}  # of each anchor's node
    unfinished: list[tuple[str | None, int]] = []  # the collections' anchors and starts
    for event in yaml.parse(content, _LOADER):
        match event:
            case yaml.ScalarEvent():
                lengths[event.anchor] = 1 + len(event.value)
                expanded += lengths[event.anchor]
            case yaml.AliasEvent():
                expanded += lengths.get(event.anchor, 0)
            case yaml.CollectionStartEvent():
                unfinished.append((event.anchor, expanded))
            case yaml.CollectionEndEvent():
                anchor, start = unfinished.pop()
                lengths[anchor] = expanded - start
        if len(unfinished) > DEEPEST:
            raise TableError(f"{path}:{_line(event)}: this is nested over {DEEPEST} levels deep")
        if expanded > LARGEST_EXPANSION * len(content):
            cause = f"aliases make the table over {LARGEST_EXPANSION} times as long"
            raise TableError(f"{path}:{_line(event)}: {cause}")


def _line(node: Any) -> int:
    return node.start_mark.line + 1


def _text(node: yaml.Node) -> str:
    if isinstance(node, yaml.SequenceNode) and all(n.id == "scalar" for n in node.value):
        return ", ".join(map(_text, node.value))
    if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
        raise Fault("expected a value; quote a formula that has commas and stands in {braces}")
    return " ".join(node.value.split())


def _code(node: yaml.Node) -> str:
    """A schema or an expression on one line, without its comments. Its strings stay as they are."""
    if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
        return _text(node)
    keeps_lines = node.style == "|" or _line(node) == node.end_mark.line + 1

    def tidy(match: re.Match[str]) -> str:
        if match[2] and not keeps_lines:
            raise Fault("YAML joins these lines, so a comment would hide the rest; start with `|`")
        return match[1] or " "

    return _STRING_OR_GAP.sub(tidy, node.value).strip()


def _items(path: Path, node: yaml.Node, op: str) -> dict[str, tuple[int, yaml.Node]]:
    """A mapping's values, each with its key's line."""
    with located(path, _line(node), op):
        if not isinstance(node, yaml.MappingNode):
            raise Fault("expected `key: value` pairs")
    items = {}
    for key, value in node.value:
        with located(path, _line(key), op):
            if _text(key) in items:
                raise Fault(f"duplicate key {_text(key)!r}")
            items[_text(key)] = (_line(key), value)
    return items


def _check_arguments(schema: Schema, names: tuple[str, ...], key: str) -> None:
    kind = "bool" if key == "writes_if" else "Tensor"
    fitting = [a.name for a in schema.arguments if a.type == kind and not a.is_list]
    if not set(names) <= set(fitting) or (kind == "bool" and len(names) > 1):
        raise Fault(f"{key} cannot be {', '.join(names)}; the {kind} arguments are {fitting}")


def _read_entry(path: Path, node: yaml.Node) -> Entry:
    items = _items(path, node, "")
    lines = {key: line for key, (line, _) in items.items()}
    with located(path, lines.get("func", _line(node))):
        if "func" not in items:
            raise Fault(f"an entry needs a `func` schema; this one has only {', '.join(items)}")
        schema = parse_schema(_code(items["func"][1]))

    words: dict[str, str] = {}
    mappings: dict[str, dict[str, str]] = {"dispatch": {}, "storage": {}, "derivatives": {}}
    for key, (line, value) in items.items():
        with located(path, line, schema.full_name):
            if key not in KEYS and key not in CHOICES:
                raise Fault(f"unknown key {key!r}; the keys are {', '.join((*KEYS, *CHOICES))}")
            if key not in mappings:
                words[key] = _code(value) if key == "elementwise" else _text(value)
                if key in CHOICES and words[key] not in CHOICES[key]:
                    choices = ", ".join(filter(None, CHOICES[key]))
                    raise Fault(f"unknown {key} {words[key]!r}; choose from {choices}")
                if key in ("saves_views", "writes_if"):
                    _check_arguments(schema, split_list(words[key]), key)
                continue
        for item, (item_line, text) in _items(path, value, schema.full_name).items():
            lines[f"{key}.{item}"] = item_line
            with located(path, item_line, schema.full_name):
                mappings[key][item] = _code(text) if key == "derivatives" else _text(text)

    return Entry(
        path,
        lines,
        schema,
        doc=words.get("doc", ""),
        variants=split_list(words.get("variants", "function")),
        operator=words.get("operator", ""),
        rule=words.get("rule", ""),
        check=words.get("check", ""),
        dispatch=mappings["dispatch"],
        elementwise=words.get("elementwise", ""),
        storage=mappings["storage"],
        derivatives=mappings["derivatives"],
        saves_views=split_list(words.get("saves_views", "")),
        writes_if=words.get("writes_if", ""),
        **{key: words.get(key, choices[0]) for key, choices in CHOICES.items()},
    )
