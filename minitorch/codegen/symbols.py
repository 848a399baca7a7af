"""Finds the functions that a table names. Ours are read, since they cannot be imported yet."""

import ast
import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from .faults import Fault

PACKAGE = Path(__file__).resolve().parent.parent
BUILT_IN_TABLE = PACKAGE / "native_functions"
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
    "Complex": "ops.composites",
    "rule": "rules",
    "check": "ops.checks",
}
# From a key, the name under it and the number of arguments to an importable name.
Resolver = Callable[[str, str, int], str]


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
def composed_functions() -> list[str]:
    """The public functions of ops/, which a user's derivatives may call."""
    paths = (PACKAGE / "ops").glob("*.py")
    statements = [node for path in paths for node in ast.parse(path.read_bytes()).body]
    exports = [s.value for s in statements if isinstance(s, ast.Assign) and _is_all(s.targets[0])]
    return [
        name for names in exports if isinstance(names, ast.List) for name in ast.literal_eval(names)
    ]


def _is_all(target: ast.expr) -> bool:
    return isinstance(target, ast.Name) and target.id == "__all__"


class Method(NamedTuple):
    """A function of ours that is declared as a part of Tensor."""

    name: str
    module: str
    function: ast.FunctionDef
    variants: tuple[str, ...]  # with "attribute" for a property


def composed_methods() -> Iterator[Method]:
    for path in sorted([*PACKAGE.glob("ops/*.py"), *PACKAGE.glob("compat/*.py")]):
        for function in functions_in(path).values():
            variants = tuple(v for mark in function.decorator_list for v in _variants(mark))
            name = (
                function.name if "function" in variants else function.name.removeprefix("tensor_")
            )
            if {"method", "attribute"}.intersection(variants):
                yield Method(name, f"minitorch.{path.parent.name}.{path.stem}", function, variants)


def _variants(decorator: ast.expr) -> list[str]:
    match decorator:
        case ast.Call(ast.Name("declare"), [ast.Constant(str(variants))]):
            return variants.split(", ")
        case ast.Call(ast.Name("attribute")):
            return ["attribute"]
    return []


def aliases() -> dict[str, str]:
    """The op that each second name stands for."""
    body = ast.parse((PACKAGE / "ops" / "aliases.py").read_bytes()).body
    statements = [s for s in body if isinstance(s, ast.Assign) and not _is_all(s.targets[0])]
    return {
        ast.unparse(target): ast.unparse(statement.value).rpartition(".")[2]
        for statement in statements
        for target in statement.targets
    }


def tensor_members() -> set[str]:
    """Tensor's methods and attributes, other than those of the table."""
    body = ast.parse((PACKAGE / "core" / "tensor.py").read_bytes()).body
    classes = [node for node in ast.walk(ast.Module(body, [])) if isinstance(node, ast.ClassDef)]
    names = {alias + suffix for alias in aliases() for suffix in ("", "_")}
    for method in composed_methods():
        names.add(method.name)
        if "inplace" in method.variants:
            names.add(f"{method.name}_")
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
    taken = taken[taken[:1] == ["plan"] :]  # a kernel that drafts steps
    required = len(taken) - len(definition.args.defaults)
    if argument_count < required or (argument_count > len(taken) and not definition.args.vararg):
        raise Fault(
            f"{what} {name} takes {len(taken)} arguments, but the schema has {argument_count}"
        )
    return f"minitorch.{ours}.{function}"


def trusting(built_in: Collection[str]) -> Resolver:
    """For a table that has been checked before. It imports none of the user's modules."""
    return lambda role, name, count: (
        resolve(BUILT_IN_TABLE, role, name, count) if name in built_in else name
    )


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
