"""The tutorials run as their pages say, print what the pages quote, and achieve what they claim."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import minitorch

ROOT = Path(__file__).parents[1]
PAGES = {p.stem: p.read_text() for p in sorted(ROOT.glob("docs/tutorials/*.md"))}
INDEX = PAGES.pop("README")
FASHION = Path("/usr/share/datasets/fashion-mnist")
MEASUREMENT = re.compile(r"(?:(?<=accuracy )|(?<=loss ))\d+\.\d+")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def measurements(output):
    return list(map(float, MEASUREMENT.findall(output)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A copy of what the scripts read, in which they may write."""
    folder = tmp_path_factory.mktemp("reader")
    for part in ("tutorials", "docs"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("my_ops.py"))
    return folder


@pytest.fixture(scope="module")
def run(folder):
    """Runs a line that starts with `python` or `minitorch`."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "error"}
    environment["OMP_NUM_THREADS"] = "1"  # other tests run beside these

    def run(line, status=0):
        program, *arguments = shlex.split(line)
        command = [sys.executable, *{"python": [], "minitorch": ["-m", program]}[program]]
        options = {"env": environment, "cwd": folder, "timeout": 600}
        result = subprocess.run(command + arguments, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


def check_digits(output):
    assert measurements(output)[-1] >= 97


def check_both_kinds_of_parallel_training(output):
    *_, data_parallel, model_parallel = measurements(output)
    assert data_parallel > 95
    assert model_parallel > 93


def check_fine_tuning(output):
    base, before, tuned, in_pytorch = measurements(output)
    assert before < 60
    assert min(base, tuned) > 95
    assert in_pytorch == tuned


def check_language_model(output):
    baseline, *by_step = measurements(output)[:7]
    assert by_step[-1] < 0.85 * baseline


def check_wrong_labels_are_found(output):
    assert "as a loop gives them: True" in output
    assert measurements(output)[-1] >= 90


# The other pages quote their results exactly.
ACHIEVEMENTS = {
    "conv-net": check_digits,
    "mpi": check_both_kinds_of_parallel_training,
    "from-pytorch": check_fine_tuning,
    "per-sample-gradients": check_wrong_labels_are_found,
    "transformer": check_language_model,
}


def check_quoted_output(page, output):
    printed = iter(output.splitlines())  # so that the order counts
    quoted = "".join(blocks(page, "text")).splitlines()
    assert quoted
    for line in quoted:
        words = MEASUREMENT.sub("", line)
        found = next((other for other in printed if MEASUREMENT.sub("", other) == words), None)
        assert found is not None, f"{line!r} is not in:\n{output}"
        # Training rounds differently on each CPU, and the transformer's text is the manual.
        assert measurements(found) == pytest.approx(measurements(line), rel=0.15)


# That one downloads a model, so `make test-libraries` runs it.
@pytest.mark.parametrize("page", [page for page in PAGES if page != "fine-tuning"])
def test_the_commands_do_what_the_page_says(page, run, folder):
    commands = blocks(page, "sh")[0]
    output = "".join(map(run, commands.splitlines()))
    check_quoted_output(page, output)
    if page in ACHIEVEMENTS:
        ACHIEVEMENTS[page](output)

    drawn = [imread(folder / name) for name in re.findall(r"--picture (\S+)", commands)]
    shown = re.findall(r"!\[.*\]\((.*)\)", PAGES[page])
    for new, name in zip(drawn, shown, strict=True):
        assert new.shape == imread(ROOT / "docs/tutorials" / name).shape
        assert new.std() > 0


@pytest.mark.parametrize("page", PAGES)
def test_quoted_code_is_in_a_file_that_the_page_links_to(page):
    def unindented(code):
        return "".join(f"\n{line.strip()}" for line in code.splitlines()) + "\n"

    names = re.findall(r"\]\(\.\./\.\./(tutorials/.*?)\)", PAGES[page])
    sources = "".join(unindented((ROOT / name).read_text()) for name in names)
    quotes = blocks(page, "(?:python|yaml)")
    assert quotes
    assert [quote for quote in quotes if unindented(quote) not in sources] == []


def test_the_index_lists_every_page():
    assert set(re.findall(r"\]\(([\w-]+)\.md\)", INDEX)) == set(PAGES)


def test_the_conv_net_needs_no_extra_and_no_lucky_seed(run):
    hide = "import sys; sys.modules.update(matplotlib=None, PIL=None, mpi4py=None, torch=None)"
    start = "import runpy; runpy.run_path('tutorials/conv_net.py', run_name='__main__')"
    check_digits(run(f'python -c "{hide}; {start}" --seed 1'))


def test_absent_fashion_mnist_is_explained(run):
    error = run("python tutorials/conv_net.py --dataset fashion-mnist --data nowhere", status=1)
    assert "dataset-fashion-mnist" in error
    assert "Traceback" not in error


@pytest.mark.slow
@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_the_conv_net_tells_clothes_apart(run):
    by_epoch = measurements(run("python tutorials/conv_net.py --dataset fashion-mnist"))
    assert len(by_epoch) <= 5
    assert by_epoch[-1] >= 90


def test_the_pictured_memory_is_the_real_one(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tutorials")
    plain, blocked = importlib.import_module("opaque_layouts").places()
    real = (plain.view(1, 20, 2, 2) + 1).to_opaque("nChw16c")._storage.buffer.array
    assert minitorch.equal(blocked + 1, minitorch.from_numpy(real).flatten())
    c, h, w = np.indices((20, 2, 2))
    assert (blocked.numpy()[((c // 16 * 2 + h) * 2 + w) * 16 + c % 16] == c).all()
