"""Emits the module of ops. Each has one record of data, and one short function for each form."""

import ast
from collections.abc import Iterator

from . import emit_derivatives, signatures
from .check import Op
from .exports import by_name, docstring, has_named_results, methods, operators, public_names
from .formulas import NUMPY, Translator, parse_expression
from .schema import Value
from .signatures import python_name
from .source import indent, join_blocks, tuple_of
from .table import split_list

IMPORTS = """\
from minitorch.core.requests import WRITE, WRITE_ONE
from minitorch.core.tensor import Tensor
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.strided import vocabulary
from minitorch.ops import arguments, binding, writing
from minitorch.ops.declaration import add_method, declare
from minitorch.ops.generated import functions as builtin
from minitorch.planning.op import Backward, Op, Saved
from minitorch.planning.recording import before_writing
from minitorch.rules.pointwise import Typing
from minitorch.rules.users import on_meta_tensors"""


def module(ops: list[Op], header: str) -> str:
    imports = {statement for op in ops for statement in op.imports.values()}
    imports.update(check_imports(ops))
    blocks = [[header, "", IMPORTS, *sorted(imports), "", f"__all__ = {public_names(ops)!r}"]]
    for name, overloads in by_name(ops).items():
        blocks += named(name, overloads)
    blocks.append([f"add_method({name!r}, {name})" for name in methods(ops)])
    blocks.append([f"add_method({name!r}, {value})" for name, value in operators(ops).items()])
    return join_blocks(blocks)


def check_imports(ops: list[Op]) -> list[str]:
    return [
        "from {} import {} as {}".format(*name.rsplit(".", 1), f"{op.function}__{key}")
        for op in ops
        for key, name in (("rule", op.rule), ("check", op.check))
        if name
    ]


def named(name: str, overloads: list[Op]) -> Iterator[list[str]]:
    """All that the module defines for the ops of one name."""
    for op in overloads:
        yield from _definitions(op, len(overloads) > 1)
    if len(overloads) > 1 or overloads[0].entry.schema.overload:
        yield from _selectors(name, overloads)


def _definitions(op: Op, overloaded: bool) -> Iterator[list[str]]:
    entry = op.entry
    if entry.differentiable and not emit_derivatives.is_composed(op):
        yield emit_derivatives.function(op)
    yield [f"# {repr(entry.path.name)[1:-1]}:{entry.lines['func']}", *_records(op)]
    name = _variant_name(op, overloaded)
    is_gated = not (entry.is_helper or overloaded or entry.schema.overload)
    for is_in_place in (False, True) if "inplace" in entry.variants else (False,):
        body = [repr(docstring(op, is_in_place)), *_prologue(op, name, is_in_place)]
        body += _in_place_body(op) if is_in_place else _body(op)
        definition = f"def {name}{'_' * is_in_place}({signatures.parameters(op, is_in_place)}):"
        yield [*["@declare()"] * is_gated, definition, *indent(body)]


def _variant_name(op: Op, overloaded: bool) -> str:
    schema = op.entry.schema
    return f"{schema.name}__default" if overloaded and not schema.overload else op.function


def _roles(op: Op, values: list[Value]) -> str:
    """Each number that a formula takes is an operand, and no part of the key."""
    if op.has_users_rule:  # which may read any of them
        return "v" * len(values)
    is_formula = bool(op.entry.elementwise)
    return "".join("n" if is_formula else "v" if v.is_list else v.kind.role for v in values)


def _records(op: Op) -> list[str]:
    entry, backward = op.entry, op.backward
    schema, arguments = entry.schema, list(entry.schema.arguments)
    names = [argument.name for argument in arguments]
    cast = tuple(i for i, a in enumerate(arguments) if a.type == "Tensor" and not a.mutated)
    rule = op.rule and f"{op.function}__rule"
    if op.has_users_rule:
        rule = f"on_meta_tensors({op.name!r}, {len(schema.returns)}, {rule})"
    complex_reading = entry.complex or "as_written" * entry.rule.startswith("views.")
    is_random = entry.is_built_in and entry.path.stem == "random"
    is_random |= any(argument.type == "Generator" for argument in arguments)
    fields = {
        "kernels": op.kernels,
        "rule": rule,
        "check": op.check and f"{op.function}__check",
        "dtypes": entry.dtypes != "all" and not entry.elementwise and repr(entry.dtypes),
        "complex": complex_reading and repr(complex_reading),
        "storage": {split_list(pattern): rule for pattern, rule in entry.storage.items()},
        "backward": entry.differentiable and emit_derivatives.record(op),
        "mutated": tuple(i for i, argument in enumerate(arguments) if argument.mutated),
        "writes_if": entry.writes_if and str(names.index(entry.writes_if)),
        "returns_mutated": schema.returns_mutated,
        "returns_view": schema.returns_view,
        "widens": entry.half == "widen" and not (entry.elementwise or schema.returns_view),
        "follows_memory_format": entry.memory_format == "follow",
        "autocast": entry.autocast and (entry.autocast, cast),
        "is_random": is_random,
        "is_built_in": not entry.is_built_in and "False",
    }
    lines = []
    if entry.elementwise:
        loop = op.function if op.has_native_loop else None
        promoted = tuple(i for i, argument in enumerate(arguments) if argument.type == "Tensor")
        typing = f"Typing{(op.name, promoted, entry.result, entry.dtypes)}"
        functions = _lambdas(names, [parse_expression(entry.elementwise)], entry.result == "bool")
        mask = ", has_mask=True" * backward.has_mask
        fields["formula"] = f"Formula({typing}, {functions}, {loop!r}{mask})"
        if backward.is_fused:
            name, loop = f"{op.name}_backward", loop and f"{loop}_backward"
            functions = _lambdas(backward.operands, fused_formulas(op))
            formula = f"Formula(Typing({name!r}), {functions}, {loop!r}, is_backward=True{mask})"
            roles = "n" * len(backward.operands)
            lines.append(f"{op.constant}_BACKWARD = Op({name!r}, {roles!r}, formula={formula})")
    if has_named_results(op):
        results = [result.name for result in schema.returns]
        lines.append(f"{op.constant}_RESULTS = binding.named_results({op.name!r}, {results})")
    given = [f"{op.name!r}, {_roles(op, arguments)!r},"]
    given += [f"{name}={value}," for name, value in fields.items() if value]
    return [*lines, f"{op.constant} = Op(", *indent(given), ")"]


def fused_formulas(op: Op) -> list[ast.expr]:
    formulas = {derivative.of[0]: derivative.formula for derivative in op.backward.derivatives}
    return [formulas[argument.name] for argument in op.entry.differentiable]


def _lambdas(names: list[str], formulas: list[ast.expr], are_tests: bool = False) -> str:
    translator = Translator(NUMPY, names)
    spell = translator.condition if are_tests else translator.value
    return tuple_of(f"lambda {', '.join(names)}: {spell(formula)}" for formula in formulas)


def _arguments(op: Op) -> list[str]:
    return [python_name(argument) for argument in op.entry.schema.arguments]


def _prologue(op: Op, name: str, is_in_place: bool) -> list[str]:
    lines = []
    if signatures.has_inplace_flag(op) and not is_in_place:
        given = ", ".join(f"{argument}={argument}" for argument in _arguments(op))
        lines += ["if inplace:", f"    return {name}_({given})"]
    return lines + signatures.conversions(op, is_in_place)


def _body(op: Op) -> list[str]:
    def returning(results: str) -> str:
        is_named = has_named_results(op)
        return f"return {op.constant}_RESULTS(*{results})" if is_named else f"return {results}"

    entry, lines = op.entry, []
    if "out" in entry.variants:
        given = f"{op.constant}, {tuple_of(_arguments(op))}, out, {len(entry.schema.returns)}"
        lines += ["if out is not None:", f"    {returning(f'writing.write_out({given})')}"]
    requests = "requests" if entry.is_helper else signatures.fresh_outputs(op)
    return [*lines, returning(f"{op.constant}.call({', '.join([*_arguments(op), requests])})")]


def _in_place_body(op: Op) -> list[str]:
    target, *others = _arguments(op)
    if op.entry.result == "bool":  # a step function, so the target's gradient is zero
        compute = f"lambda {target}: {op.constant}.call({', '.join(_arguments(op))}, WRITE_ONE)"
        return [f"return writing.assign({op.name + '_'!r}, {target}, {compute})"]
    first = op.entry.schema.arguments[0]
    is_read = any(saved.source is first and saved.is_tensor for saved in op.backward.saved)
    source = f"before_writing({', '.join([op.constant, target, *others])})" if is_read else target
    return [f"return {op.constant}.write({', '.join([source, *others, target])})"]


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
            selector = f"binding.overloaded({name + suffix!r}, {tuple_of(choices)})"
            yield [f"{name}{suffix} = declare()({selector})"]
