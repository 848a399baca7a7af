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


def functions_stub(ops: list[Op], header: str) -> str:
    lines = [header, "# mypy: disable-error-code=overload-overlap", "", IMPORTS]
    lines += [f"__all__ = {public_names(ops)!r}", ""]
    for name, overloads in by_name(ops).items():
        in_place = [op for op in overloads if "inplace" in op.entry.variants]
        for suffix, forms in (("", overloads), ("_", in_place)):
            for op in forms:
                parameters = signatures.parameters(op, bool(suffix), typed=True)
                lines += ["@overload"] * (len(forms) > 1)
                lines.append(f"def {name}{suffix}({parameters}) -> {signatures.returns(op)}:")
                lines += indent([repr(docstring(op, bool(suffix)))])
    return "\n".join(lines) + "\n"


def methods_stub(ops: list[Op], header: str) -> str:
    members = [f"{name} = _functions.{name}" for name in methods(ops)]
    for name, value in operators(ops).items():
        other = ", other: Any" if "(" in value else ""
        members.append(f"def {name}(self{other}) -> Tensor: ...")
    modules = set()
    for module, function, mark in symbols.composed_methods():
        if mark == "method":
            modules.add(module)
            members.append(f"{function.name.removeprefix('tensor_')} = {module}.{function.name}")
        else:
            # Inside the class, `bool` and `int` are methods.
            annotation = ast.unparse(function.returns or ast.Name("Any"))
            annotation = re.sub(r"\b(bool|int)\b", r"builtins.\1", annotation)
            members.append(f"{function.name}: {annotation}")
    lines = [header, '# mypy: disable-error-code="override, misc"', "", "import builtins"]
    lines += ["from typing import Any", "", "from minitorch.core.tensor import Tensor"]
    lines += [f"import {module}" for module in sorted(modules)]
    lines += ["from minitorch.ops.generated import functions as _functions", ""]
    return "\n".join([*lines, "class TensorMethods:", *indent(members), ""])
