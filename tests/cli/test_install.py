"""`minitorch install-as-torch`, in an environment that has our dependencies and no PyTorch."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from minitorch.cli import main

ROOT = Path(__file__).parents[2]
INSTALL = ["-m", "minitorch", "install-as-torch"]


@pytest.fixture
def site(tmp_path):
    venv.create(tmp_path / "venv")
    borrowed = tmp_path / "borrowed"
    borrowed.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name.startswith(("numpy", "PIL", "pillow", "pip", "threadpoolctl", "tqdm")):
            (borrowed / entry.name).symlink_to(entry)
    site = next(tmp_path.glob("venv/lib/*/site-packages"))
    (site / "borrowed.pth").write_text(f"{borrowed}\n{ROOT}\n")
    return site


def python(site, *args):
    home = site.parents[2]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [home / "bin" / "python", *args]
    return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)


def files_in(site):
    return {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}


def test_it_satisfies_imports_and_pip_until_pip_removes_it(site):
    before = files_in(site)
    assert [python(site, *INSTALL).returncode for _ in range(2)] == [0, 0]
    text = "from torchvision import transforms; import torch.nn as nn; print(nn.__name__)"
    assert python(site, "-c", text).stdout == "minitorch.nn\n"
    stub = site / "torch-stubs" / "nn" / "functional" / "__init__.pyi"
    assert stub.read_text() == "from minitorch.nn.functional import *\n"

    pip = ["-m", "pip", "--disable-pip-version-check"]
    done = python(site, *pip, "install", "--no-index", "torch==2.13.0", "torchvision>=0.20")
    assert done.stdout.count("already satisfied") == 2, done.stderr
    assert python(site, *pip, "uninstall", "--yes", "torch", "torchvision").returncode == 0
    assert files_in(site) == before


@pytest.mark.parametrize(
    "file", ["torch/__init__.py", "torchvision-0.1.dist-info/METADATA", "torch.py"]
)
def test_it_leaves_a_real_pytorch_alone(site, file):
    (site / file).parent.mkdir(exist_ok=True)
    (site / file).write_text("Name: torchvision\n")
    before = files_in(site)
    done = python(site, *INSTALL)
    assert done.returncode == 1 and "pip uninstall torch" in done.stderr
    assert files_in(site) == before


def test_it_asks_for_a_virtual_environment(monkeypatch, tmp_path, capsys):
    for name in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, name, str(tmp_path))
    assert main(["install-as-torch"]) == 1
    assert "--system" in capsys.readouterr().err
