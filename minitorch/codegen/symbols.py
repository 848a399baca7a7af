"""Finds the functions that a table names. Ours are read, since they cannot be imported yet."""

import ast
import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

from .faults import Fault

PACKAGE = Path(__file__).resolve().parent.parent
BUILT_IN_TABLE = PACKAGE / "native_functions.yaml"
# Where the built-in table's `module.function` names point, for each key that has them.
FOLDERS = {
    "Strided": "kernels.strided",
    "Native": "kernels.native",
    "Blocked": "kernels.blocked",
    "Opaque": "kernels.opaque",
    "Sparse": "kernels.sparse",
    "CUDA": "kernels.cuda",
    "SparseCUDA": "kernels.cuda",
    "Composite": "ops.composites",
    "rule": "rules",
    "check": "ops.checks",
}


@functools.cache
def functions_in(path: Path) -> dict[str, ast.FunctionDef]:
    body = ast.parse(path.read_bytes()).body if path.exists() else []
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def derivative_helpers() -> dict[str, str]:
    """The functions that any derivative may call by their bare names, with their modules."""
    return {
        name: f"minitorch.ops.derivatives.{path.stem}"
        for path in sorted((PACKAGE / "ops" / "derivatives").glob("*.py"))
        for name in functions_in(path)
        if not name.startswith("_")
    }


@functools.cache
def composed_functions(files: str = "*.py") -> list[str]:
    """The public functions of ops/, which a user's derivatives may call."""
    paths = (PACKAGE / "ops").glob(files)
    statements = [node for path in paths for node in ast.parse(path.read_bytes()).body]
    exports = [s.value for s in statements if isinstance(s, ast.Assign) and _is_all(s.targets[0])]
    return [
        name for names in exports if isinstance(names, ast.List) for name in ast.literal_eval(names)
    ]


def _is_all(target: ast.expr) -> bool:
    return isinstance(target, ast.Name) and target.id == "__all__"


def composed_methods() -> Iterator[tuple[str, ast.FunctionDef, str]]:
    """Each function that is marked as part of Tensor: its module, itself, and the mark."""
    for path in sorted([*PACKAGE.glob("ops/*.py"), *PACKAGE.glob("compat/*.py")]):
        for function in functions_in(path).values():
            for decorator in function.decorator_list:
                mark = ast.unparse(decorator).partition("(")[0]
                if mark == "declare" and "method" in ast.unparse(decorator):
                    mark = "wrapped" if "out" in ast.unparse(decorator) else "method"
                if mark in ("method", "wrapped", "attribute"):
                    yield f"minitorch.{path.parent.name}.{path.stem}", function, mark


def method_name(function: ast.FunctionDef) -> str:
    is_function = any("'function" in ast.unparse(mark) for mark in function.decorator_list)
    return function.name if is_function else function.name.removeprefix("tensor_")


def tensor_members() -> set[str]:
    """Tensor's methods and attributes, other than those of the table."""
    body = ast.parse((PACKAGE / "core" / "tensor.py").read_bytes()).body
    classes = [node for node in ast.walk(ast.Module(body, [])) if isinstance(node, ast.ClassDef)]
    names = {alias + suffix for alias in composed_functions("aliases.py") for suffix in ("", "_")}
    for _, function, _ in composed_methods():
        names.add(method_name(function))
        if any("inplace" in ast.unparse(mark) for mark in function.decorator_list):
            names.add(f"{function.name}_")
    for statement in (statement for cls in classes for statement in cls.body):
        match statement:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]):
                names.add(name)
            case ast.AnnAssign(ast.Name(name)):
                names.add(name)
    return names


def resolve(table: Path, role: str, name: str, argument_count: int) -> str:
    """The importable name of a kernel or check: a user's own, or else one of ours."""
    module, _, function = name.rpartition(".")
    what = role if role in ("rule", "check") else f"{role} kernel"
    if not all(part.isidentifier() for part in name.split(".")) or not module:
        raise Fault(f"missing {what} {name!r}: name it as module.function")
    ours = f"{FOLDERS[role]}.{module}"
    definition = functions_in(PACKAGE / f"{ours.replace('.', '/')}.py").get(function)
    if table != BUILT_IN_TABLE:
        problem = _import_problem(table.resolve().parent, module, function)
        if problem is None:
            return name
        if definition is None:
            raise Fault(f"missing {what} {name!r}: {problem}")
    if definition is None:
        raise Fault(f"missing {what} {name!r}: minitorch.{ours} defines no {function}")
    taken = [argument.arg for argument in definition.args.args if argument.arg != "requests"]
    taken = taken[role == "Native" :]  # which gets the plan first
    required = len(taken) - len(definition.args.defaults)
    if argument_count < required or (argument_count > len(taken) and not definition.args.vararg):
        raise Fault(
            f"{what} {name} takes {len(taken)} arguments, but the schema has {argument_count}"
        )
    return f"minitorch.{ours}.{function}"


def _import_problem(folder: Path, module: str, function: str) -> str | None:
    with _on_path(folder), _on_path(Path.cwd()):
        try:
            found = importlib.import_module(module)
        except Exception as error:  # the user's module may raise anything
            return f"importing {module} failed with {error!r}"
    return None if callable(getattr(found, function, None)) else f"{module} defines no {function}"


@contextlib.contextmanager
def _on_path(folder: Path) -> Iterator[None]:
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
