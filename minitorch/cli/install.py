"""Make `import torch` and `import torchvision` give minitorch in this virtual environment."""

import argparse
import base64
import hashlib
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from minitorch.compat import aliases, standin

INSTALLER = "minitorch"
_PACKAGE = Path(__file__).parents[1]
_NOT_IN_PYTORCH = {"cli", "codegen", "compat", "core", "kernels", "planning", "rules", "vision"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--system", action="store_true", help="allow a Python that is in no virtual environment"
    )


def main(options: argparse.Namespace) -> int:
    is_virtual = sys.prefix != sys.base_prefix or Path(sys.prefix, "conda-meta").is_dir()
    if not (is_virtual or options.system):
        return _refuse(
            f"{sys.executable} is in no virtual environment, so all of its programs would lose "
            "PyTorch. Make one with `python -m venv`, or pass --system."
        )
    site = Path(sysconfig.get_path("purelib"))
    if real := [name for name in aliases.STAND_INS if _is_taken(site, name)]:
        return _refuse(
            f"this environment has the real {' and '.join(real)}, in {site}. Run "
            f"`pip uninstall {' '.join(real)}` first, use a new environment, or keep PyTorch "
            "and start scripts with `minitorch run`."
        )
    try:
        for shim in metadata.distributions(path=[standin.SHIMS]):
            _install(site, shim.name, shim.version)
    except OSError as error:
        return _refuse(str(error))
    print(f"In {sys.prefix}, torch and torchvision are now minitorch.")
    print("To undo this: pip uninstall torch torchvision")
    return 0


def _refuse(reason: str) -> int:
    print(f"minitorch install-as-torch: {reason}", file=sys.stderr)
    return 1


def _is_taken(site: Path, name: str) -> bool:
    installed = list(metadata.distributions(name=name, path=[str(site)]))
    if any((found.read_text("INSTALLER") or "").strip() != INSTALLER for found in installed):
        return True
    return (site / name / "__init__.py").exists() or (
        not installed and (site / f"{name}.py").exists()
    )


def _install(site: Path, name: str, version: str) -> None:
    """Write a distribution as pip would, in place of any earlier stand-in."""
    for earlier in list(metadata.distributions(name=name, path=[str(site)])):
        paths = [site / file for file in earlier.files or ()]
        for path in paths:
            path.unlink(missing_ok=True)
        for folder in sorted({path.parent for path in paths}, reverse=True):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    info = f"{name}-{version}.dist-info"
    copied = [f"{info}/METADATA", f"{info}/top_level.txt", f"{name}.py"]
    files = {f"{info}/INSTALLER": f"{INSTALLER}\n"}
    files |= {file: Path(standin.SHIMS, file).read_text() for file in copied} | _stubs(name)
    record = "".join(f"{file},{_checksum(text)}\n" for file, text in files.items())
    # The record comes first, so that pip can remove whatever an interrupted run has left.
    for file, text in {f"{info}/RECORD": f"{record}{info}/RECORD,,\n", **files}.items():
        (site / file).parent.mkdir(parents=True, exist_ok=True)
        (site / file).write_text(text)


def _checksum(text: str) -> str:
    """A file's hash and size, as a RECORD holds them."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
    return f"sha256={digest.decode()},{len(text.encode())}"


def _stubs(name: str) -> dict[str, str]:
    """For editors and type checkers, which run no code: each module names the one that it is."""
    root = aliases.STAND_INS[name]
    stubs = {}
    for module in [*_modules_in(root), *aliases.ALIASES]:
        parts = module.removeprefix(root).split(".")[1:]
        if module.startswith(root) and _NOT_IN_PYTORCH.isdisjoint(parts[:1]):
            file = "/".join([f"{name}-stubs", *parts, "__init__.pyi"])
            stubs[file] = f"from {aliases.real_name(module)} import *\n"
    stubs[f"{name}-stubs/__init__.pyi"] += "\n__version__: str\n"  # which `*` leaves out
    return stubs


def _modules_in(package: str) -> list[str]:
    files = _PACKAGE.parent.joinpath(*package.split(".")).rglob("*.py")
    paths = (file.relative_to(_PACKAGE.parent).with_suffix("") for file in files)
    return [".".join(path.parts).removesuffix(".__init__") for path in paths]
