"""Which names a table gives to the package, to `nn.functional` and to Tensor."""

from .check import ARITHMETIC_OPERATORS, Op


def by_name(ops: list[Op]) -> dict[str, list[Op]]:
    overloads: dict[str, list[Op]] = {}
    for op in ops:
        overloads.setdefault(op.entry.schema.name, []).append(op)
    return overloads


def _names(op: Op) -> list[str]:
    name = op.entry.schema.name
    return [name, f"{name}_"] if "inplace" in op.entry.variants else [name]


def defined_names(ops: list[Op]) -> list[str]:
    """The functions that the generated module has, its helpers included."""
    return sorted({name for op in ops for name in _names(op)})


def public_names(ops: list[Op], python_module: str | None = None) -> list[str]:
    """The functions of one `python_module`, or of all."""
    chosen = [op for op in ops if python_module in (None, op.entry.python_module)]
    public = [op for op in chosen if "function" in op.entry.variants and not op.entry.is_helper]
    return sorted({name for op in public for name in _names(op)})


def methods(ops: list[Op]) -> list[str]:
    """An in-place form is a method too, unless its op belongs to `nn.functional` alone."""
    names = {name for op in ops if "method" in op.entry.variants for name in _names(op)}
    top_level = [op for op in ops if not (op.entry.python_module or op.entry.is_helper)]
    return sorted(names.union(*(_names(op)[1:] for op in top_level)))


def operators(ops: list[Op]) -> dict[str, str]:
    """Each special method, with the expression that makes it."""
    found = {}
    for op in ops:
        name, operator = op.entry.schema.name, op.entry.operator
        if operator:
            is_unary = len(op.entry.schema.arguments) == 1
            found[f"__{operator}__"] = name if is_unary else f"binding.operator({name})"
        if operator in ARITHMETIC_OPERATORS:
            found[f"__r{operator}__"] = f"binding.reflected({name})"
            if "inplace" in op.entry.variants:
                found[f"__i{operator}__"] = f"binding.operator({name}_)"
    return found


def has_named_results(op: Op) -> bool:
    return len(op.entry.schema.returns) > 1 and not op.entry.is_helper


def docstring(op: Op, in_place: bool = False) -> str:
    entry = op.entry
    if in_place:
        return f"`{op.name}`, written over its first argument."
    formula = entry.elementwise and f"For each element: `{entry.elementwise}`."
    return " ".join(filter(None, [entry.doc, formula])) or entry.schema.text
