"""Emits the module of ops: straight-line Python that checks, dispatches and records."""

import ast
from collections.abc import Iterator

from . import emit_nodes, signatures
from .check import Op
from .exports import by_name, docstring, has_named_results, methods, operators, public_names
from .formulas import NUMPY, Translator, parse_expression
from .signatures import python_name
from .source import indent, join_blocks, tuple_of
from .table import split_list

IMPORTS = """\
from minitorch.autograd.graph import Node, SavedList, attach, attach_all, save, save_output
from minitorch.autograd.mutation import check_in_place, edge_of, mark_view, rebase
from minitorch.core.dtypes import require as require_dtype
from minitorch.core.modes import mode as thread_mode
from minitorch.core.requests import WRITE, WRITE_ONE
from minitorch.core.tensor import Tensor
from minitorch.kernels.dispatch import Op, key_of
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.strided import vocabulary
from minitorch.ops import arguments, autocast, binding, writing
from minitorch.ops.generated import functions as builtin"""


def module(ops: list[Op], header: str) -> str:
    imports = {statement for op in ops for statement in op.imports.values()}
    imports.update(check_imports(ops))
    blocks = [[header, "", IMPORTS, *sorted(imports), "", f"__all__ = {public_names(ops)!r}"]]
    for name, overloads in by_name(ops).items():
        blocks += named(name, overloads)
    blocks.append([f"Tensor.{name} = {name}" for name in methods(ops)])
    blocks.append([f"Tensor.{name} = {value}" for name, value in operators(ops).items()])
    return join_blocks(blocks)


def check_imports(ops: list[Op]) -> list[str]:
    statement = "from {} import {} as {}"
    return [statement.format(*op.check.rsplit(".", 1), _check_name(op)) for op in ops if op.check]


def named(name: str, overloads: list[Op]) -> Iterator[list[str]]:
    """All that the module defines for the ops of one name."""
    for op in overloads:
        yield from _definitions(op, len(overloads) > 1)
    if len(overloads) > 1 or overloads[0].entry.schema.overload:
        yield from _selectors(name, overloads)


def _check_name(op: Op) -> str:
    return f"check_{op.function.lstrip('_')}"


def _is_composed(op: Op) -> bool:
    """Whether it gets its derivative from the ops that its Composite kernel calls."""
    return "Composite" in op.kernels and not op.backward.derivatives


def _definitions(op: Op, overloaded: bool) -> Iterator[list[str]]:
    entry = op.entry
    yield [f"# {repr(entry.path.name)[1:-1]}:{entry.lines['func']}", *_dispatcher(op)]
    if entry.differentiable and not _is_composed(op):
        yield emit_nodes.node_class(op)
    name = _variant_name(op, overloaded)
    forms = {name: entry.schema.returns_mutated}
    if "inplace" in entry.variants:
        forms[f"{name}_"] = True
    for function, in_place in forms.items():
        is_variant = function != name
        body = [repr(docstring(op, is_variant)), *_prologue(op, name, is_variant)]
        body += _in_place_body(op) if in_place else _body(op)
        yield [f"def {function}({signatures.parameters(op, is_variant)}):", *indent(body)]


def _variant_name(op: Op, overloaded: bool) -> str:
    schema = op.entry.schema
    return f"{schema.name}__default" if overloaded and not schema.overload else op.function


def _dispatcher(op: Op) -> list[str]:
    entry, backward = op.entry, op.backward
    schema = entry.schema
    options = [repr(op.name), repr(op.kernels)]
    if mutated := [i for i, argument in enumerate(schema.arguments) if argument.mutated]:
        options.append(f"mutated={tuple(mutated)}")
    if entry.storage:
        rules = {split_list(pattern): rule for pattern, rule in entry.storage.items()}
        options.append(f"storage={rules}")
    if schema.returns_view:
        options.append("returns_view=True")
    elif entry.half == "widen" and not entry.elementwise:
        options.append("widens=True")
    if entry.memory_format == "follow":
        options.append("follows_memory_format=True")
    lines = []
    if entry.elementwise:
        loop = op.function if op.has_native_loop else None
        names = [argument.name for argument in schema.arguments]
        promoted = [i for i, argument in enumerate(schema.arguments) if argument.type == "Tensor"]
        typing = f"{tuple(promoted)}, {entry.result!r}, {entry.dtypes!r}"
        functions = _lambdas(names, [parse_expression(entry.elementwise)], entry.result == "bool")
        mask = ", has_mask=True" * backward.has_mask
        options.append(f"formula=Formula({op.name!r}, {functions}, {loop!r}, {typing}{mask})")
        if backward.is_fused:
            name, loop = f"{op.name}_backward", loop and f"{loop}_backward"
            functions = _lambdas(backward.operands, fused_formulas(op))
            formula = f"Formula({name!r}, {functions}, {loop!r}, is_backward=True{mask})"
            lines.append(f"{op.constant}_BACKWARD = Op({name!r}, {{}}, formula={formula})")
    if has_named_results(op):
        fields = [result.name for result in schema.returns]
        lines.append(f"{op.constant}_RESULTS = binding.named_results({op.name!r}, {fields})")
    return [f"{op.constant} = Op({', '.join(options)})", *lines]


def fused_formulas(op: Op) -> list[ast.expr]:
    formulas = {derivative.of[0]: derivative.formula for derivative in op.backward.derivatives}
    return [formulas[argument.name] for argument in op.entry.differentiable]


def _lambdas(names: list[str], formulas: list[ast.expr], are_tests: bool = False) -> str:
    translator = Translator(NUMPY, names)
    spell = translator.condition if are_tests else translator.value
    return tuple_of(f"lambda {', '.join(names)}: {spell(formula)}" for formula in formulas)


def _arguments(op: Op) -> list[str]:
    return [python_name(argument) for argument in op.entry.schema.arguments]


def _prologue(op: Op, name: str, is_variant: bool) -> list[str]:
    """Everything before the kernel: conversions, autocast, checks and the dispatch key."""
    entry, arguments = op.entry, op.entry.schema.arguments
    lines = []
    if signatures.has_inplace_flag(op) and not is_variant:
        given = ", ".join(f"{argument}={argument}" for argument in _arguments(op))
        lines += ["if inplace:", f"    return {name}_({given})"]
    lines += signatures.conversions(op, is_variant)
    if entry.autocast and not is_variant:
        names = ", ".join(python_name(a) for a in arguments if a.type == "Tensor" and not a.mutated)
        lines += [
            "if thread_mode.autocast:",
            f"    ({names},) = autocast.{entry.autocast}({names})",
        ]
    if entry.dtypes != "all" and not entry.elementwise:
        first = python_name(entry.schema.tensors[0])
        lines.append(f"require_dtype({op.name!r}, {first}.dtype, {entry.dtypes!r})")
    if op.check:
        lines.append(f"{_check_name(op)}({', '.join(_arguments(op))})")

    keys = []
    for value in entry.schema.tensors:
        tensor = python_name(value)
        if value.is_list:
            keys.append(f"key_of({tensor} or ())")
        elif value.optional or signatures.accepts_numbers(op, value, is_variant):
            keys.append(f"({tensor}._key if isinstance({tensor}, Tensor) else 0)")
        else:
            keys.append(f"{tensor}._key")
    for value in entry.schema.arguments:
        if value.type == "Device":
            device = python_name(value)
            keys.append(f"({device}.key if {device} else 0)" if value.optional else f"{device}.key")
    return [*lines, f"dispatch_key = {' | '.join(keys) or 0}"]


def _counting_writes(op: Op) -> list[str]:
    mutated = [python_name(a) for a in op.entry.schema.arguments if a.mutated]
    lines = [f"writing.count_write({name})" for name in mutated]
    flags = [python_name(a) for a in op.entry.schema.arguments if a.name == op.entry.writes_if]
    return [f"if {flags[0]}:", *indent(lines)] if flags and lines else lines


def _body(op: Op) -> list[str]:
    entry, schema = op.entry, op.entry.schema
    route, arguments = f"{op.constant}[dispatch_key]", tuple_of(_arguments(op))
    requests = "requests" if entry.is_helper else signatures.fresh_outputs(op)
    results = ", ".join(result.name for result in schema.returns)
    packed = f"{op.constant}_RESULTS({results})" if has_named_results(op) else results

    lines = []
    if "out" in entry.variants:
        lines.append("if out is not None:")
        call = f"writing.write_out({op.name!r}, {route}, {arguments}, out, {len(schema.returns)})"
        lines += indent([f"{results} = {call}", f"return {packed}"])
    edges, recording = emit_nodes.finding_edges(op) if entry.differentiable else ([], "")
    if _is_composed(op) and edges:
        composed = f"return {op.constant}.composite({arguments}, {requests})"
        lines += ["if thread_mode.grad_enabled:", *indent([*edges, f"if {recording}:"])]
        lines += indent(indent([composed]))
    lines.append(f"{results + ' = ' if results else ''}{route}({arguments}, {requests})")
    lines += _counting_writes(op)
    if schema.returns_view:
        source = _arguments(op)[0]
        lines += [f"if {results} is {source}:", f"    return {source}"]
        lines.append(f"mark_view({results}, {source})")
    if edges and not _is_composed(op):
        outputs = [result.name for result in schema.returns if result.type == "Tensor"]
        attach = (
            f"attach_all(node, {tuple_of(outputs)})"
            if outputs[1:]
            else f"attach(node, {outputs[0]})"
        )
        record = [emit_nodes.creating_node(op), attach]
        record += emit_nodes.saving(op, results=False) + emit_nodes.saving(op, results=True)
        lines += ["if thread_mode.grad_enabled:", *indent([*edges, f"if {recording}:"])]
        lines += indent(indent(record))
    return [*lines, f"return {packed}".rstrip()]


def _in_place_body(op: Op) -> list[str]:
    """The arguments are saved before the write, and the target's history changes after it."""
    entry, first = op.entry, op.entry.schema.arguments[0]
    name, target = op.name.rstrip("_") + "_", python_name(first)
    route, arguments = f"{op.constant}[dispatch_key]", tuple_of(_arguments(op))
    if entry.schema.returns_mutated:
        write = [f"writing.check_writable({name!r}, {target})", f"{route}({arguments}, WRITE_ONE)"]
        write += _counting_writes(op)
    else:
        write = [f"writing.write_in_place({name!r}, {route}, {arguments})"]
    if entry.result == "bool":  # a step function, so the target's gradient is zero
        compute = f"lambda {target}: {route}({arguments}, WRITE_ONE)"
        lines = [f"if thread_mode.grad_enabled and edge_of({target}):"]
        lines += indent([f"return writing.assign({name!r}, {target}, {compute})"])
        return [*lines, *write, f"return {target}"]
    if not entry.differentiable or _is_composed(op):
        refusal = f"writing.refuse_history({name!r}, {arguments})"
        return [refusal, *write, f"return {target}"]

    edges, recording = emit_nodes.finding_edges(op)
    before = [emit_nodes.creating_node(op), *emit_nodes.saving(op, False, overwritten=first)]
    after = [f"rebase(node, {target})", *emit_nodes.saving(op, True, overwritten=first)]
    check = f"check_in_place({name!r}, {target}, {recording})"
    lines = ["node = None", "if thread_mode.grad_enabled:"]
    lines += indent([*edges, check, f"if {recording}:", *indent(before)])
    return [*lines, *write, "if node is not None:", *indent(after), f"return {target}"]


def _selectors(name: str, overloads: list[Op]) -> Iterator[list[str]]:
    """One function under the shared name, which calls the first overload that fits."""
    for suffix, ops in (
        ("", overloads),
        ("_", [o for o in overloads if "inplace" in o.entry.variants]),
    ):
        choices = []
        for op in ops:
            function = _variant_name(op, True) + suffix
            test = [*signatures.respelling(op), f"return {signatures.fits(op)}"]
            yield [
                f"def fits_{function}({signatures.parameters(op, bool(suffix))}):",
                *indent(test),
            ]
            choices.append(f"(fits_{function}, {function}, {op.entry.schema.text!r})")
        if choices:
            yield [f"{name}{suffix} = binding.overloaded({name + suffix!r}, {tuple_of(choices)})"]
