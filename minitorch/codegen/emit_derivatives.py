"""Emits each op's derivative: a pure function, and the record of what it reads."""

from .check import Op
from .derivatives import Derivative, SavedValue, with_own_requests
from .formulas import OPS, Translator
from .source import indent, tuple_of


def is_composed(op: Op) -> bool:
    """Whether it gets its derivative from the ops that its Composite kernel calls."""
    return "Composite" in op.kernels and not op.backward.derivatives


def _outputs(op: Op) -> list[int]:
    return [i for i, result in enumerate(op.entry.schema.returns) if result.type == "Tensor"]


def _saved(op: Op, value: SavedValue) -> str:
    schema = op.entry.schema
    is_result = value.source in schema.returns
    position = (schema.returns if is_result else schema.arguments).index(value.source)
    needed_by = tuple(i for i, a in enumerate(schema.arguments) if a.name in value.needed_by)
    fields = [position, needed_by, value.attribute, is_result]
    return f"Saved{(*fields, value.source.name not in op.entry.saves_views)}"


def record(op: Op) -> str:
    entry, backward = op.entry, op.backward
    inputs = tuple(map(entry.schema.arguments.index, entry.differentiable))
    saved = tuple_of(_saved(op, value) for value in backward.saved)
    function = "None" if is_composed(op) else f"{op.function}__derivative"
    fields = [repr(op.node), repr(inputs), repr(tuple(_outputs(op))), saved, function]
    if backward.is_fused:
        fields.append(f"fused={op.constant}_BACKWARD")
    if (backward.is_fused and len(inputs) == 1) or entry.incoming_grad == "overwrite":
        fields.append("can_overwrite=True")
    return f"Backward({', '.join(fields)})"


def function(op: Op) -> list[str]:
    backward = op.backward
    grads = ["grad", *(f"grad__{i}" for i in _outputs(op)[1:])]
    body = [f"grads = {tuple_of(grads)}"] * (len(grads) > 1 or backward.reads_all_grads)
    others = [result.name for result in op.entry.schema.returns if result.type == "Tensor"][1:]
    for position, name in enumerate([] if backward.reads_all_grads else others, 1):
        message = f"the derivative of {op.name}'s result {name} is not implemented"
        body += [
            f"if grads[{position}] is not None:",
            f"    raise NotImplementedError({message!r})",
        ]
    if op.entry.elementwise:
        body += [
            f"{value.name} = arguments.like(grad, {value.name})"
            for value in backward.saved
            if not value.attribute and (backward.is_formula or value.source.type == "Tensor")
        ]
    body += _ordinary_derivatives(op)
    parameters = ", ".join([*grads, *(value.name for value in backward.saved), "requests"])
    return [f"def {op.function}__derivative({parameters}):", *indent(body)]


def _formula(op: Op, derivative: Derivative, positions: list[int]) -> str:
    if op.backward.is_formula:
        formula = Translator(OPS, op.backward.operands).value(derivative.formula)
        return formula if "grad" in derivative.names else f"({formula}).expand(grad.shape)"
    return with_own_requests(derivative.formula, positions)


def _ordinary_derivatives(op: Op) -> list[str]:
    inputs = op.entry.differentiable
    names = [value.name for value in inputs]
    derivatives = op.backward.derivatives
    if inputs[0].is_list and derivatives:
        return [f"return {with_own_requests(derivatives[0].formula, [])}"]
    lines = [f"{' = '.join(f'{name}_grad' for name in names)} = None"]
    for derivative in derivatives:
        positions = [names.index(name) for name in derivative.of]
        lines.append(f"if {' or '.join(f'requests[{i}].wanted' for i in positions)}:")
        targets = ", ".join(f"{name}_grad" for name in derivative.of)
        lines.append(f"    {targets} = {_formula(op, derivative, positions)}")
    for position, name in enumerate(names):
        if not any(name in derivative.of for derivative in derivatives):
            message = f"the derivative of {op.name} for {name} is not implemented"
            lines.append("if True:" if inputs[0].is_list else f"if requests[{position}].wanted:")
            lines.append(f"    raise NotImplementedError({message!r})")
    return [*lines, f"return {tuple_of(f'{name}_grad' for name in names)}"]
