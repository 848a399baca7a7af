"""Each way to install gives a package that trains outside the checkout, with no PyTorch.

It compiles twice and needs a package index, so only `make test-package` runs it. It tests what is
committed.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TYPED_PROGRAM = """\
import minitorch as mt
from minitorch import nn

x = mt.relu(mt.randn(2, 3)).exp()
reveal_type(x)
reveal_type(nn.functional.linear(x, x).sum(0))
reveal_type(nn.Linear(3, 2).in_features)
mt.relu(x, x)
"""


def run(*command, cwd, check=True, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout


def run_bare(home, *command):
    """Runs a program of the environment in `home`, with nothing else on the path."""
    return run(*command, cwd=home, PATH=str(home / "venv" / "bin"))


def pip(home, *arguments, compiler="g++"):
    """Runs pip for the environment in `home`. A compiler's warning fails the build."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    python = home / "venv" / "bin" / "python"
    run(python, "-m", "pip", *arguments, cwd=home, CXX=compiler, CXXFLAGS="-Werror")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"\npip {arguments[0]} {Path(arguments[-1]).name}: {seconds:.0f} CPU seconds")


def new_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", "venv", cwd=home)
    return home


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Free of the checkout's build products, which could stand in for what the sdist lacks."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def sdist(clone):
    run(sys.executable, "-m", "build", "--sdist", cwd=clone)
    return next(clone.glob("dist/*.tar.gz"))


@pytest.fixture(scope="module")
def from_sdist(tmp_path_factory, sdist):
    home = new_home(tmp_path_factory)
    pip(home, "install", "--cache-dir", "cache", sdist)
    return home


@pytest.fixture(scope="module")
def wheel(from_sdist):
    """The one that pip built from the sdist, which saves a compilation."""
    return next(from_sdist.glob("cache/**/minitorch-*.whl"))


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, wheel):
    """As a user gets it: repaired by auditwheel, and installed with no compiler on the path."""
    home = new_home(tmp_path_factory)
    run(sys.executable, "-m", "auditwheel", "repair", wheel, cwd=home)
    [repaired] = home.glob("wheelhouse/minitorch-*-manylinux_*.whl")
    run_bare(home, "pip", "install", repaired)
    return home


@pytest.fixture(scope="module")
def from_git(tmp_path_factory, clone):
    home = new_home(tmp_path_factory)
    pip(home, "install", f"git+{clone.as_uri()}", compiler="clang++")
    return home


@pytest.fixture(scope="module", params=["from_sdist", "from_wheel", "from_git"])
def home(request):
    return request.getfixturevalue(request.param)


def installed_package(home):
    return next(home.glob("venv/lib/*/site-packages/minitorch"))


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def losses(output):
    return [float(line.split()[1]) for line in output.splitlines()]


def mypy(home, *arguments):
    python = ["--python-executable", "venv/bin/python"]
    return run(sys.executable, "-m", "mypy", *python, *arguments, cwd=home, check=False)


def test_pytorch_is_not_installed(home):
    listed = json.loads(run("venv/bin/pip", "list", "--format=json", cwd=home))
    assert {package["name"] for package in listed} & {"minitorch", "torch"} == {"minitorch"}


def test_no_file_is_left_out(home, clone):
    assert files_in(clone / "minitorch") <= files_in(installed_package(home))


def test_the_package_is_small(home):
    package = installed_package(home)
    megabytes = sum((package / file).stat().st_size for file in files_in(package)) / 1e6
    print(f"\ninstalled: {megabytes:.1f} MB")
    assert megabytes < 20


@pytest.mark.parametrize("name", ["convnet", "gpt", "lstm"])
def test_a_pytorch_script_trains_as_in_the_checkout(home, clone, name):
    script = clone / "tests" / "scripts" / f"{name}.py"
    expected = losses(run(sys.executable, "-m", "minitorch", "run", script, cwd=home))
    assert len(expected) >= 5
    assert losses(run_bare(home, "minitorch", "run", script)) == pytest.approx(expected, abs=1e-3)


def test_mypy_sees_the_types(home):
    (home / "program.py").write_text(TYPED_PROGRAM)
    report = mypy(home, "program.py").replace("builtins.", "")
    assert report.count('Revealed type is "minitorch.core.tensor.Tensor"') == 2, report
    assert 'Revealed type is "int"' in report
    assert "program.py:8: error: Too many" in report
    assert "Found 1 error" in report


def test_as_torch_a_script_passes_strict_mypy_and_trains(from_wheel):
    script = shutil.copy(Path(__file__).with_name("typed_script.py"), from_wheel)
    run_bare(from_wheel, "minitorch", "install-as-torch")
    try:
        assert mypy(from_wheel, "--strict", script).startswith("Success")
        assert len(losses(run_bare(from_wheel, "python", script))) == 6
        run_bare(from_wheel, "pip", "check")
    finally:
        run_bare(from_wheel, "pip", "uninstall", "--yes", "torch", "torchvision")


@pytest.mark.parametrize(("system", "tag"), [("linux", "manylinux"), ("macos", "macosx")])
def test_cibuildwheel_plans_a_wheel_for_each_python_with_a_gil(system, tag):
    options = ["--platform", system, "--archs", "x86_64", "--print-build-identifiers"]
    planned = run(sys.executable, "-m", "cibuildwheel", *options, cwd=ROOT).split()
    assert planned == [f"cp3{minor}-{tag}_x86_64" for minor in range(11, 15)]
