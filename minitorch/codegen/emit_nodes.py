"""Emits each op's autograd node, and the lines with which the op records it."""

from .check import Op
from .derivatives import METADATA, Derivative, SavedValue, with_own_requests
from .formulas import OPS, Translator
from .schema import Value
from .signatures import python_name
from .source import indent, tuple_of


def _edge(value: Value) -> str:
    return f"{python_name(value)}_edge{'s' * value.is_list}"


def finding_edges(op: Op) -> tuple[list[str], str]:
    """The lines that find the arguments' edges, and the test that there is one."""
    first, *_ = inputs = op.entry.differentiable
    if first.is_list:
        edges, name = _edge(first), python_name(first)
        return [f"{edges} = tuple(map(edge_of, {name}))"], f"{edges}.count(None) < len({name})"
    lines = [f"{_edge(value)} = edge_of({python_name(value)})" for value in inputs]
    return lines, " or ".join(map(_edge, inputs))


def creating_node(op: Op) -> str:
    inputs = op.entry.differentiable
    edges = _edge(inputs[0]) if inputs[0].is_list else tuple_of(map(_edge, inputs))
    return f"node = {op.node}({edges})"


def saving(op: Op, results: bool, overwritten: Value | None = None) -> list[str]:
    """The line that saves arguments or results: only what the wanted derivatives read."""
    returned = op.entry.schema.returns
    values = [value for value in op.backward.saved if (value.source in returned) == results]
    items = tuple_of(_saved_item(op, value, overwritten) for value in values)
    return [f"node.saved {'+=' if results else '='} {items}"] if values else []


def _saved_item(op: Op, value: SavedValue, overwritten: Value | None) -> str:
    source, inputs = value.source, op.entry.differentiable
    is_result = source in op.entry.schema.returns
    name = python_name(overwritten if is_result and overwritten else source)
    if value.attribute:
        return METADATA[value.attribute].format(name)
    if not value.is_tensor:
        return name
    edge = _edge(source) if source in inputs else "()" if source.is_list else "None"
    if is_result:
        item = f"save_output({name})"
    elif source.is_list:
        item = f"SavedList({name}, {edge})"
    else:
        as_view = ", follows_data=False" * (source.name in op.entry.saves_views)
        item = f"save({name}{'.clone()' * (source is overwritten)}, {edge}{as_view})"
    readers = [argument for argument in inputs if argument.name in value.needed_by]
    return item if readers == inputs else f"{item} if {' or '.join(map(_edge, readers))} else None"


def node_class(op: Op) -> list[str]:
    backward = op.backward
    body = ["grad = grads[0]"]
    others = [result.name for result in op.entry.schema.returns if result.type == "Tensor"][1:]
    for position, name in enumerate([] if backward.reads_all_grads else others, 1):
        message = f"the derivative of {op.name}'s result {name} is not implemented"
        body += [
            f"if grads[{position}] is not None:",
            f"    raise NotImplementedError({message!r})",
        ]
    if backward.saved:
        body.append(f"{tuple_of(value.name for value in backward.saved)} = node.unpack()")
    if backward.is_fused:
        operands = tuple_of(backward.operands)
        body += ["if not thread_mode.grad_enabled:", f"    operands = {operands}"]
        body += [f"    return {op.constant}_BACKWARD[key_of(operands)](operands, requests)"]
    if op.entry.elementwise:
        body += [
            f"{value.name} = arguments.like(grad, {value.name})"
            for value in backward.saved
            if not value.attribute and (backward.is_formula or value.source.type == "Tensor")
        ]
    body += _ordinary_derivatives(op)
    lines = [f"class {op.node}(Node):", "    __slots__ = ()"]
    if any(value.is_tensor for value in backward.saved):
        lines.append("    saves_tensors = True")
    is_unary_formula = backward.is_fused and len(op.entry.differentiable) == 1
    if is_unary_formula or op.entry.incoming_grad == "overwrite":
        lines.append("    can_overwrite = True")
    return [*lines, "", "    def apply(node, grads, requests):", *indent(indent(body))]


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
