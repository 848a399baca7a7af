"""Reads an entry's derivatives to learn what backward needs saved, and whether it can be fused."""

import ast
import copy
from dataclasses import dataclass

from .faults import Fault
from .formulas import NUMPY, Translator, parse_expression
from .schema import Value
from .table import NON_DIFFERENTIABLE, Entry, split_list

# Where a formula reads only one of these of a tensor, that is saved and not the tensor.
METADATA = ("shape", "ndim", "dtype", "spec", "shapes")


@dataclass(frozen=True)
class Derivative:
    key: str
    of: tuple[str, ...]
    formula: ast.expr  # with `self.shape` turned into `self_shape`

    @property
    def names(self) -> set[str]:
        """The names that the formula reads and does not bind itself."""
        nodes = [node for node in ast.walk(self.formula) if isinstance(node, ast.Name | ast.arg)]
        bound = {n.arg for n in nodes if isinstance(n, ast.arg)}
        bound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        return {node.id for node in nodes if isinstance(node, ast.Name)} - bound


@dataclass(frozen=True)
class SavedValue:
    name: str
    source: Value
    attribute: str | None
    needed_by: tuple[str, ...]  # the arguments whose derivatives read it

    @property
    def is_tensor(self) -> bool:
        return self.source.kind.is_tensor and not self.attribute


@dataclass(frozen=True)
class Backward:
    derivatives: list[Derivative]
    saved: list[SavedValue]  # arguments first, then results
    is_formula: bool  # whether every derivative is an elementwise formula
    is_fused: bool

    @property
    def reads_all_grads(self) -> bool:
        return any("grads" in derivative.names for derivative in self.derivatives)

    @property
    def has_mask(self) -> bool:
        """Whether one bit of each result is enough for the fused kernel."""
        return [ast.unparse(d.formula) for d in self.derivatives] == ["where(result <= 0, 0, grad)"]

    @property
    def operands(self) -> list[str]:
        """What the fused kernel takes."""
        return ["grad", *(value.name for value in self.saved)]


class _MetadataNames(ast.NodeTransformer):
    def __init__(self, tensors: list[str]) -> None:
        self.tensors = tensors

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node:
            case ast.Attribute(ast.Name(name), what) if name in self.tensors and what in METADATA:
                return ast.Name(f"{name}_{what}", ast.Load())
        return self.generic_visit(node)


class _OwnRequests(ast.NodeTransformer):
    def __init__(self, positions: list[int]) -> None:
        self.requests = "".join(f"requests[{position}], " for position in positions)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return parse_expression(f"({self.requests})") if node.id == "requests" else node


def with_own_requests(formula: ast.expr, positions: list[int]) -> str:
    """In a formula, `requests` means those for the arguments that it differentiates."""
    return ast.unparse(_OwnRequests(positions).visit(copy.deepcopy(formula)))


def analyse(entry: Entry) -> Backward:
    values = entry.schema.arguments + entry.schema.returns
    renamer = _MetadataNames([value.name for value in entry.schema.tensors])
    derivatives = []
    for key, text in entry.derivatives.items():
        if text != NON_DIFFERENTIABLE:
            with entry.at(f"derivatives.{key}"):
                formula = renamer.visit(parse_expression(text))
            derivatives.append(Derivative(key, split_list(key), formula))

    saved = []
    for value in values:
        for attribute in (None, *METADATA):
            name = f"{value.name}_{attribute}" if attribute else value.name
            needed_by = [of for d in derivatives if name in d.names for of in d.of]
            if needed_by and (attribute is None or value.kind.is_tensor):
                saved.append(SavedValue(name, value, attribute, tuple(needed_by)))

    names = ["grad", *(value.name for value in values)]
    is_formula = bool(entry.elementwise) and all(_is_formula(d, names) for d in derivatives)
    complete = len(derivatives) == len(entry.differentiable)
    # A derivative that reads only the incoming gradient is best left to pass it along.
    is_fused = is_formula and complete and any(value.is_tensor for value in saved)
    return Backward(derivatives, saved, is_formula, is_fused)


def _is_formula(derivative: Derivative, names: list[str]) -> bool:
    try:
        Translator(NUMPY, names).value(derivative.formula)
    except Fault:
        return False
    return len(derivative.of) == 1
