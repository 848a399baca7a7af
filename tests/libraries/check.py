"""Each library's quick start gives PyTorch's numbers, where minitorch is installed as torch.

It downloads, so only `make test-libraries` runs it. `expected.json` holds what the real PyTorch
gave. To write it anew, run `python tests/libraries/check.py [LIBRARY ...]` in an environment with
PyTorch, torchvision, pytest and `requirements.txt`.
"""

import json
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
EXPECTED = HERE / "expected.json"
NAMES = sorted(path.stem.removeprefix("use_") for path in HERE.glob("quick_starts/use_*.py"))


def python(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def results_of(name):
    lines = python(HERE / "quick_starts" / f"use_{name}.py").splitlines()
    reported = [line.removeprefix("result: ") for line in lines if line.startswith("result: ")]
    return {key: value for line in reported for key, value in json.loads(line).items()}


def roughly(value):
    if isinstance(value, list):
        return [roughly(item) for item in value]
    return pytest.approx(value, rel=1e-3, abs=1e-5) if isinstance(value, float) else value


def is_stand_in(name):
    return metadata.distribution(name).read_text("INSTALLER").strip() == "minitorch"


def test_pip_fetched_no_pytorch():
    assert is_stand_in("torch") and is_stand_in("torchvision")
    python("-m", "pip", "check")


@pytest.mark.parametrize("name", NAMES)
def test_a_quick_start_gives_pytorchs_numbers(name):
    results, expected = results_of(name), json.loads(EXPECTED.read_text())[name]
    assert list(results) == list(expected)
    for key, value in expected.items():
        assert results[key] == roughly(value), key


def test_a_notebook_trains():
    command = ["-m", "jupyter", "execute", "--output", "done", "fit.ipynb"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fit.ipynb").write_text((HERE / "fit.ipynb").read_text())
        subprocess.run([sys.executable, *command], cwd=folder, check=True)
        cells = json.loads(Path(folder, "done.ipynb").read_text())["cells"]
    shown = ["".join(cell["outputs"][-1]["data"]["text/plain"]) for cell in cells]
    assert shown == ["'minitorch'", "tensor([[ 2., -1.]])"]


def test_the_tutorial_learns():
    lines = python(HERE.parents[1] / "tutorials" / "fine_tuning.py").splitlines()
    assert [line.split()[0] for line in lines[-4:]] == ["good", "bad", "good", "bad"]


if __name__ == "__main__":
    if is_stand_in("torch"):
        sys.exit("The expected numbers must come from the real PyTorch.")
    recorded = json.loads(EXPECTED.read_text())
    recorded |= {name: results_of(name) for name in sys.argv[1:] or NAMES}
    lines = [f"{json.dumps(name)}: {json.dumps(recorded[name])}" for name in sorted(recorded)]
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
