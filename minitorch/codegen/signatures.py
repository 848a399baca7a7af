"""An op's Python signature, and the lines that check and convert its arguments."""

from .check import Op
from .schema import Value


def python_name(value: Value) -> str:
    return "input" if value.name == "self" else value.name


def accepts_numbers(op: Op, value: Value, in_place: bool = False) -> bool:
    """The operands of a formula with several may be Python numbers, but not an in-place target."""
    operands = [a for a in op.entry.schema.arguments if a.type == "Tensor"]
    first = op.entry.schema.arguments[0]
    is_operand = bool(op.entry.elementwise) and len(operands) > 1 and value in operands
    return is_operand and not (in_place and value is first)


def _spread(op: Op) -> Value | None:
    """The `int[]` that may be written out, as in `x.view(2, 3)`."""
    match [a for a in op.entry.schema.arguments if not a.keyword_only]:
        case [Value(type="Tensor"), Value(type="int", is_list=True, length=None) as sizes]:
            return None if op.entry.is_helper or sizes.default else sizes
    return None


def _numpy_spellings(op: Op) -> dict[str, str]:
    """PyTorch also takes NumPy's names for two arguments."""
    arguments = op.entry.schema.arguments
    names = [argument.name for argument in arguments]
    if op.entry.is_helper or "dim" not in names or {"axis", "keepdims"} & set(names):
        return {}
    if not all(a.default or a.keyword_only for a in arguments[names.index("dim") + 1 :]):
        return {}
    return {"dim": "axis", "keepdim": "keepdims"} if "keepdim" in names else {"dim": "axis"}


def _annotation(op: Op, value: Value) -> str:
    text = value.kind.annotation
    if accepts_numbers(op, value):
        text += " | Number"
    if value.is_list:
        single = f"{text} | " if value.length else ""
        text = f"{single}Sequence[{text}{' | None' if value.optional_items else ''}]"
    return f"{text} | None" if value.optional else text


def has_inplace_flag(op: Op) -> bool:
    return op.entry.python_module == "nn" and "inplace" in op.entry.variants


def parameters(op: Op, in_place: bool = False, typed: bool = False) -> str:
    def spell(name: str, annotation: str, default: str | None = None) -> str:
        if typed:
            return f"{name}: {annotation}" + (f" = {default}" if default else "")
        return f"{name}={default}" if default else name

    spread, spellings = _spread(op), _numpy_spellings(op)
    positional: list[str] = []
    keywords: list[str] = []
    for value in op.entry.schema.arguments:
        default = value.default
        if value is spread or (default is None and value.name in spellings):
            default = "..." if typed else "None"
        part = spell(python_name(value), _annotation(op, value), default)
        (keywords if value.keyword_only or value is spread else positional).append(part)
    keywords += [spell(name, "Any", "None") for name in spellings.values()]
    if not in_place:
        if has_inplace_flag(op):
            positional.append(spell("inplace", "bool", "False"))
        if op.entry.is_helper:
            positional.append(spell("requests", "Requests", "..." if typed else fresh_outputs(op)))
        if "out" in op.entry.variants:
            keywords.append(spell("out", "Any", "None"))
    star = [spell("*spread", "int | Sequence[int]")] if spread else ["*"] * bool(keywords)
    return ", ".join(positional + star + keywords)


def fresh_outputs(op: Op) -> str:
    count = len(op.entry.schema.returns)
    return "WRITE_ONE" if count == 1 else f"({'WRITE, ' * count})"


def returns(op: Op) -> str:
    results = op.entry.schema.returns
    return "Tensor" if len(results) == 1 else "Any" if results else "None"


def respelling(op: Op) -> list[str]:
    lines = []
    for name, alias in _numpy_spellings(op).items():
        lines += [f"if {alias} is not None:", f"    {name} = {alias}"]
    if spread := _spread(op):
        lines += [f"if {spread.name} is None:"]
        lines += [f"    {spread.name} = spread[0] if len(spread) == 1 else spread"]
    return lines


def fits(op: Op) -> str:
    """Whether the arguments suit this overload."""
    tests = []
    for value in op.entry.schema.arguments:
        name, test = python_name(value), value.kind.fits
        if value.is_list:
            test = "isinstance({}, list | tuple)" + (f" or {test}" if value.length else "")
        elif accepts_numbers(op, value) and not op.entry.schema.overload:
            test += " or arguments.is_number({})"
        test = test.replace("{}", name) + (f" or {name} is None" if value.optional else "")
        tests.append(f"({test})")
    return " and ".join(tests) or "True"


def conversions(op: Op, in_place: bool) -> list[str]:
    """Helpers trust their callers. Formulas never do, for wrappers hand them users' operands."""
    if op.entry.is_helper and not op.entry.elementwise:
        return []
    lines = respelling(op)
    for value in op.entry.schema.arguments:
        kind, name = value.kind, python_name(value)
        if not kind.convert:
            continue
        given = f'"{op.name}{"_" * in_place}", "{name}", {name}'
        tests = [f"{name} is not None"] if value.optional else []
        if value.is_list:
            options = f"arguments.{kind.convert}, {value.length}, {value.optional_items}"
            call = f"arguments.sequence({given}, {options})"
        elif value.type in ("Dim", "Dims"):
            tensor = op.entry.schema.tensors[0]
            first = python_name(tensor) + ("[0]" if tensor.is_list else "")
            call = f"arguments.{kind.convert}({given}, {first})"
        else:
            convert = "operand" if accepts_numbers(op, value, in_place) else kind.convert
            call = f"arguments.{convert}({given})"
            tests += [f"not {kind.ready.format(name)}"] if kind.ready else []
        statement = f"{name} = {call}"
        lines += [f"if {' and '.join(tests)}:", f"    {statement}"] if tests else [statement]
    return lines
