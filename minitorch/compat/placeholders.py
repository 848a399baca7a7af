"""Makes the names of `placeholders.txt` exist.

Each is a class, so it serves in annotations, as a base and for `isinstance`. Calling it raises.
"""

import abc
import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from minitorch.compat import missing
from minitorch.compat.aliases import STAND_INS, real_name


def _read_list() -> dict[str, str]:
    listed = {}
    with open(os.path.join(os.path.dirname(__file__), "placeholders.txt")) as lines:
        for line in lines:
            module, _, names = line.partition("#")[0].partition(":")
            root = module.partition(".")[0]
            for name in names.split():
                ours = f"{STAND_INS[root]}{module.removeprefix(root)}.{name.rstrip('?')}"
                listed[real_name(ours)] = f"{module}.{name}"
    return listed


LISTED = _read_list()  # PyTorch's name for each entry, by ours
_HOSTS = {name.removesuffix(".*").rpartition(".")[0] for name in LISTED}


def unsupported(name: str) -> NotImplementedError:
    return NotImplementedError(
        f"{name} is not part of minitorch. The name exists only so that libraries can be "
        "imported: turn off the feature that uses it, or run this on PyTorch. "
        "See docs/libraries.md."
    )


class _Placeholder(abc.ABCMeta):
    """Derives from ABCMeta, so that a subclass may have abstract bases too."""

    _stands_for: str

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise unsupported(cls._stands_for)

    def __iter__(cls) -> NoReturn:
        raise unsupported(cls._stands_for)

    def __getattr__(cls, name: str) -> type:
        if name.startswith("_") or "_stands_for" not in vars(cls):  # a probe, or a user's subclass
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        return placeholder(f"{cls._stands_for}.{name}")

    def __getitem__(cls, type_parameters: Any) -> type:
        return cls


def _no(*args: Any, **kwargs: Any) -> bool:
    """False: it asks about something that minitorch does not have."""
    return False


@functools.cache
def placeholder(name: str) -> Any:
    """The one class that stands for a name of PyTorch's, or the answer to a question."""
    if name.endswith("?"):
        return _no
    module, _, own_name = name.rpartition(".")
    base = Warning if name.endswith("Warning") else Exception if name.endswith("Error") else object
    members = {"_stands_for": name, "__module__": module, "__doc__": "Not part of minitorch."}
    return _Placeholder(own_name, (base,), members)


def _in_subsystem(name: str) -> str | None:
    """PyTorch's name for one of the listed submodules, or for what lies in one."""
    owner = name
    while owner:
        if found := LISTED.get(f"{owner}.*"):
            return found.removesuffix(".*") + name.removeprefix(owner)
        owner = owner.rpartition(".")[0]
    return None


def _extend(module: ModuleType) -> None:
    """Let a module answer for the listed names in it, after its own."""

    def refuse(name: str) -> NoReturn:
        message = f"module {module.__name__!r} has no attribute {name!r}"
        raise AttributeError(message, name=name, obj=module)

    own = vars(module).get("__getattr__", refuse)

    def __getattr__(name: str) -> Any:
        try:
            return own(name)
        except AttributeError:
            full = f"{module.__name__}.{name}"
            if f"{full}.*" in LISTED or full in _HOSTS:
                return importlib.import_module(full)
            if name.startswith("__") or not (theirs := LISTED.get(full) or _in_subsystem(full)):
                raise
        return placeholder(theirs)

    vars(module)["__getattr__"] = __getattr__
    vars(module).setdefault("__path__", [])  # Python looks for submodules in packages only


def _is_listed(module: str) -> bool:
    return module in _HOSTS or bool(_in_subsystem(module))


class _HostLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if _is_listed(module.__name__):
            _extend(module)
        missing.explain(module)


class _Importer:
    """Extends the real public modules as they load, and makes up the others of the list."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if not _is_listed(name) and not missing.is_public(name):
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _HostLoader(name, spec.origin)
            return spec
        if not _is_listed(name):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]  # see aliases.py

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        _extend(module)
        missing.explain(module)


def install() -> None:
    """Called once, as `import minitorch` ends."""
    sys.meta_path.insert(0, _Importer())
    for name in _HOSTS & sys.modules.keys():
        _extend(sys.modules[name])
    missing.install()
