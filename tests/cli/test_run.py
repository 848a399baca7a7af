"""`minitorch run` is `python`, except that `torch` is minitorch."""

import os
import pty
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from minitorch.compat import missing

ROOT = Path(__file__).parents[2]
RUN = ["-m", "minitorch", "run"]

DESCRIBE = """
import atexit, pickle, sys
class Own: pass
print(sys.argv, sys.path[0], __name__, __file__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), type(__loader__).__name__, type(__builtins__))
atexit.register(lambda: print(pickle.dumps(Own)))
"""


@pytest.fixture
def python(tmp_path):
    def run(*args, stdin="", **files):
        for name, text in files.items():
            (tmp_path / "src").mkdir(exist_ok=True)
            (tmp_path / "src" / f"{name}.py").write_text(textwrap.dedent(text))
        done = subprocess.run(
            [sys.executable, *args],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize("program", [["src/a.py"], ["-m", "src.a"], ["src"]])
def test_the_program_sees_what_it_would_under_python(python, program):
    command = [*program, "-n", "3", "--help", "--", "-m", "two words"]
    expected = python(*command, a=DESCRIBE, __main__=DESCRIBE)
    assert expected[0] == 0
    assert python(*RUN, *command) == expected


@pytest.mark.parametrize("way", ["-c", "-", "no script"])
def test_code_runs_as_under_python(python, way):
    text = DESCRIBE.replace("__file__", "globals().get('__file__')") + "1 / 0"
    command = {"-c": ["-c", text, "-n", "3"], "-": ["-", "-m"], "no script": []}[way]
    expected = python(*command, stdin=text)
    assert "ZeroDivisionError" in expected[2]
    assert python(*RUN, *command, stdin=text) == expected


def test_a_terminal_gets_a_prompt(tmp_path):
    typist, terminal = pty.openpty()
    os.write(typist, b"import torch\ntorch.__name__\nexit(3)\n")
    done = subprocess.run(
        [sys.executable, *RUN],
        stdin=terminal,
        env=os.environ | {"PYTHONPATH": str(ROOT), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    os.close(typist), os.close(terminal)
    assert done.returncode == 3 and ">>> 'minitorch'" in done.stdout


def test_metadata_gives_the_versions(python):
    text = """import importlib.metadata as m, torch, torchvision
for module, name in (torch, "torch"), (torchvision, "torchvision"):
    print(m.version(name) == str(module.__version__), "minitorch" in m.metadata(name)["Summary"])"""
    assert python(*RUN, "-c", text)[1] == "True True\n" * 2


@pytest.mark.parametrize(
    "text",
    [
        "raise SystemExit(7)",
        "raise SystemExit('a message')",
        "raise KeyboardInterrupt",
        "def broken(:",
        "def f(): 1 / 0\ntry: f()\nfinally: {}[0]",
        "import sys\nsys.excepthook = lambda *error: print(error[2].tb_lineno)\n1 / 0",
    ],
)
def test_it_fails_as_under_python(python, text):
    expected = python("src/a.py", a=text)
    assert expected[0] != 0
    assert python(*RUN, "src/a.py") == expected


def test_a_module_fails_as_under_python(python):
    expected = python("-m", "src.a", a="1 / 0")
    assert python(*RUN, "-m", "src.a") == expected
    assert python(*RUN, "-m", "absent") == python("-m", "absent")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-m"], "-m needs"),
        (["-n", "2"], "needs a script"),
        (["absent.py"], "absent.py"),
        (["-n", "0", "."], "at least one"),
    ],
)
def test_bad_usage(python, args, message):
    status, _, errors = python(*RUN, *args)
    assert status == 2 and message in errors and "Traceback" not in errors


def test_both_names_give_one_module(python):
    script = """
        import importlib, torch.nn.functional as F, torch.backends.cudnn, torchvision.transforms
        from torch.nn.utils.weight_norm import WeightNorm
        from torch.utils.data.dataloader import DataLoader
        from torch.utils.tensorboard import SummaryWriter
        from torch.cuda.amp import GradScaler
        import minitorch
        assert torch is minitorch and F is minitorch.nn.functional
        assert torchvision is minitorch.vision and DataLoader is minitorch.utils.data.DataLoader
        assert torch.backends.cudnn is importlib.import_module("minitorch.backends.cudnn")
        assert GradScaler is minitorch.cuda.amp.GradScaler
        assert callable(torch.nn.utils.weight_norm)
        assert torch.nn.__spec__.name == "minitorch.nn"
        assert torch.__version__ > "2.9"
        import torch.monitor
    """
    errors = python(*RUN, "src/a.py", a=script)[2]
    last = f"ModuleNotFoundError: No module named 'torch.monitor'. {missing.POINTER}\n"
    assert errors.endswith(last), errors


def test_ranks_run_the_same_command(python):
    pytest.importorskip("mpi4py")
    script = """
        import sys, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        total = torch.ones(1)
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            print(torch.__name__, total.item(), sys.argv[1:])
    """
    status, output, _ = python(*RUN, "-n", "2", "-m", "src.a", "-n", "5", a=script)
    assert (status, output) == (0, "minitorch 2.0 ['-n', '5']\n")


@pytest.mark.slow
def test_workers_get_minitorch_too(python):
    script = """
        import multiprocessing, subprocess, sys
        import torch

        def report(x):
            print(torch.__name__, torch.__version__, type(x) is torch.Tensor, flush=True)

        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                context = multiprocessing.get_context(method)
                worker = context.Process(target=report, args=(torch.ones(1),))
                worker.start()
                worker.join()
            subprocess.run([sys.executable, "-c", "import a; a.report(a.torch.ones(1))"], cwd="src")
    """
    status, output, _ = python(*RUN, "src/a.py", a=script)
    assert (status, output) == (0, "minitorch 2.13.0 True\n" * 4)
