"""Runs the table's generator, then compiles the kernels once for each instruction set."""

import compileall
import importlib.util
import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("native")
# Not setuptools' temporary folder, so that pip and `make build` reuse each other's objects.
BUILD = Path(
    os.environ.get("MINITORCH_BUILD_DIR", "build"),
    f"{sysconfig.get_platform()}-{sys.implementation.cache_tag}",
)
FLAGS = [
    "-std=c++20",
    "-fPIC",
    "-fvisibility=hidden",
    "-pthread",
    "-DNDEBUG",
    "-Wall",
    "-Wno-psabi",
    "-Wno-invalid-offsetof",
]
BINDING_FLAGS = [
    "-O2",
    "-isystem",
    pybind11.get_include(),
    "-isystem",
    sysconfig.get_path("include"),
]
KERNEL_FLAGS = ["-O2", "-ftree-vectorize", "-ffp-contract=fast", "-fno-math-errno"]
# Parsing these takes most of a small kernel's time. Clang 14 fails if cstdarg comes later.
KERNEL_HEADERS = ["algorithm", "bit", "cstdarg", "cstring", "iterator", "limits", "utility"]
# Floats in a register, and the flags. Baseline is linked first, so its copy of any shared
# inline function is the one that the linker keeps.
INSTRUCTION_SETS = {"baseline": (4, [])}
if platform.machine() == "x86_64":
    KERNEL_HEADERS += ["immintrin.h"]
    INSTRUCTION_SETS |= {
        "avx2": (8, ["-mavx2", "-mfma"]),
        "avx512": (16, ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"]),
    }
else:
    # GCC's first scheduling pass hoists loads until the widest tile spills. Clang ignores the flag.
    KERNEL_FLAGS += ["-fno-schedule-insns", "-Wno-ignored-optimization-argument"]
# The linker sends our calls of these through native/core/shutdown.cpp.
WRAPPED = """
    PyEval_RestoreThread PyEval_AcquireThread
    PyObject_Vectorcall PyObject_CallObject PyObject_GetAttrString
"""
# For tests: keep each build's vector width but not its instructions, so that any CPU runs it.
PORTABLE_VECTORS = bool(os.environ.get("MINITORCH_PORTABLE_VECTORS"))


def load_generator() -> ModuleType:
    """By path, since importing minitorch needs what the generator has yet to write."""
    spec = importlib.util.spec_from_file_location("codegen", "minitorch/codegen/__init__.py")
    sys.modules["codegen"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass
class Unit:
    """One run of the compiler."""

    source: Path
    output: Path
    flags: list[str]

    def compile(self, compiler: list[str]) -> None:
        command = [*compiler, *self.flags, "-MMD", "-c", str(self.source), "-o", str(self.output)]
        record = self.output.with_suffix(".command")
        if record.exists() and record.read_text() == shlex.join(command) and self.is_fresh():
            return
        print(f"compiling {self.output}", flush=True)
        self.output.parent.mkdir(parents=True, exist_ok=True)
        record.unlink(missing_ok=True)
        subprocess.run(command, check=True)
        record.write_text(shlex.join(command))

    def is_fresh(self) -> bool:
        rule = self.output.with_suffix(".d").read_text().replace("\\\n", " ")
        inputs = map(Path, shlex.split(rule)[1:])
        built = self.output.stat().st_mtime
        return all(path.exists() and path.stat().st_mtime < built for path in inputs)


def including(name: str, headers: list[str]) -> Path:
    """A file in the build folder that only includes these."""
    path, text = BUILD / name, "".join(f"#include <{header}>\n" for header in headers)
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def as_one_unit(folder: str) -> Unit:
    """Compiled one by one, these files would spend most of their time on pybind11's templates."""
    sources = [f"{folder}/{path.name}" for path in sorted((NATIVE / folder).glob("*.cpp"))]
    return Unit(including(f"{folder}.cpp", sources), BUILD / f"{folder}.o", BINDING_FLAGS)


def compilation_units() -> tuple[list[Unit], list[Unit]]:
    """The precompiled headers, and the objects."""
    headers, objects = [], [as_one_unit(folder) for folder in ("steps", "core", "bindings")]
    for path in sorted(NATIVE.glob("runtime/*.cpp")):
        objects.append(Unit(path, BUILD / path.with_suffix(".o"), ["-O2"]))
    for isa, (lanes, instructions) in INSTRUCTION_SETS.items():
        flags = [*KERNEL_FLAGS, f"-DMT_ISA={isa}", f"-DMT_LANES={lanes}"]
        flags += [] if PORTABLE_VECTORS else instructions
        header = including(f"{isa}/common.h", KERNEL_HEADERS)
        headers.append(Unit(header, header.with_suffix(".h.gch"), [*flags, "-x", "c++-header"]))
        for path in sorted(NATIVE.glob("kernels/**/*.cpp")):
            has_own_options = "#pragma GCC optimize" in path.read_text()  # which must come first
            common = [] if has_own_options else ["-include", str(header)]
            objects.append(Unit(path, BUILD / isa / path.with_suffix(".o"), flags + common))
    return headers, objects


class BuildNative(build_ext):
    """Compiles in parallel, and only what changed."""

    def run(self) -> None:
        codegen = load_generator()
        in_checkout = self.inplace or self.editable_mode
        package = Path("." if in_checkout else self.build_lib, "minitorch")
        try:
            codegen.build(package, include=BUILD)
        except codegen.TableError as error:
            raise SystemExit(str(error)) from None
        if in_checkout:  # pip does this for an installed copy
            compileall.compile_dir(package, quiet=1)
        super().run()

    def build_extension(self, extension: Extension) -> None:
        extra = shlex.split(os.environ.get("CXXFLAGS", ""))
        compiler = [*shlex.split(os.environ.get("CXX", "c++")), *FLAGS, *extra]
        defines = ["-DMT_PORTABLE_VECTORS"] if PORTABLE_VECTORS else []
        command = [*compiler, *defines, f"-I{NATIVE}", f"-I{BUILD}"]
        headers, units = compilation_units()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for stage in (headers, units):
                list(pool.map(lambda unit: unit.compile(command), stage))

        library = Path(self.get_ext_fullpath(extension.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        macos = platform.system() == "Darwin"
        wraps = [f"-Wl,--wrap={name}" for name in WRAPPED.split()]
        shared = ["-bundle", "-undefined", "dynamic_lookup"] if macos else ["-shared", *wraps]
        if "bdist_wheel" in self.distribution.commands:  # the symbols are a sixth of the module
            shared.append("-Wl,-x" if macos else "-s")
        objects = [str(unit.output) for unit in units]
        subprocess.run([*compiler, *shared, *objects, "-o", str(library)], check=True)


setup(
    ext_modules=[Extension("minitorch._native", sources=[])],
    cmdclass={"build_ext": BuildNative},
)
