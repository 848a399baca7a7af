"""Emits the `.pyi` stubs that show the generated functions and methods to editors and mypy."""

import ast
import re

from . import signatures, symbols
from .check import Op
from .exports import by_name, docstring, methods, operators, public_names
from .source import indent

IMPORTS = """\
from collections.abc import Sequence
from typing import Any, overload

from minitorch.core.dtypes import Number, dtype
from minitorch.core.generator import Generator
from minitorch.core.layouts import memory_format
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
"""


def _definitions(ops: list[Op], as_methods: bool) -> dict[str, list[str]]:
    """The lines that declare each name."""
    found: dict[str, list[str]] = {}
    for name, overloads in by_name(ops).items():
        in_place = [op for op in overloads if "inplace" in op.entry.variants]
        for suffix, forms in (("", overloads), ("_", in_place)):
            for op in forms:
                parameters = signatures.parameters(op, bool(suffix), typed=True)
                if as_methods:
                    parameters = _outside_the_class(re.sub(r"^[^,]*", "self", parameters))
                lines = found.setdefault(name + suffix, [])
                lines += ["@overload"] * (len(forms) > 1)
                lines.append(f"def {name}{suffix}({parameters}) -> {signatures.returns(op)}:")
                lines += indent([repr(docstring(op, bool(suffix)))])
    return found


def _outside_the_class(annotations: str) -> str:
    """Inside Tensor, `bool`, `int` and `float` are methods."""
    return re.sub(r"\b(bool|int|float)\b", r"builtins.\1", annotations)


def functions_stub(ops: list[Op], header: str) -> str:
    lines = [header, "# mypy: disable-error-code=overload-overlap", "", IMPORTS]
    lines += ["from minitorch.planning.op import Op", "", f"__all__ = {public_names(ops)!r}", ""]
    lines += [f"{op.constant}: Op" for op in ops]
    lines += [line for lines in _definitions(ops, as_methods=False).values() for line in lines]
    return "\n".join(lines) + "\n"


def _loosely(name: str, result: str, function: ast.FunctionDef) -> str:
    doc = ast.get_docstring(function)
    return f"def {name}(self, *args: Any, **kwargs: Any) -> {result}: {doc!r}"


def methods_stub(ops: list[Op], header: str) -> str:
    definitions = _definitions(ops, as_methods=True)
    members = [line for name in methods(ops) for line in definitions[name]]
    for name, value in operators(ops).items():
        other = ", other: Any" if "(" in value else ""
        members.append(f"def {name}(self{other}) -> Tensor: ...")
    modules, names = set(), set(methods(ops))
    for name, module, function, variants in symbols.composed_methods():
        annotation = ast.unparse(function.returns or ast.Name("Any"))
        if "attribute" in variants:
            members.append(f"{name}: {_outside_the_class(annotation)}")
        elif "out" in variants:  # which takes further keywords
            members.append(_loosely(name, "Tensor" if annotation == "Tensor" else "Any", function))
        else:
            modules.add(module)
            members.append(f"{name} = {module}.{function.name}")
        names.add(name)
        if "inplace" in variants:
            members.append(_loosely(f"{name}_", "Tensor", function))
            names.add(f"{name}_")
    for alias, name in symbols.aliases().items():
        members += [f"{alias}{end} = {name}{end}" for end in ("", "_") if name + end in names]
    lines = [header, '# mypy: disable-error-code="override, misc"', "", "import builtins", IMPORTS]
    lines += [f"import {module}" for module in sorted(modules)]
    return "\n".join([*lines, "", "class TensorMethods:", *indent(members), ""])
