"""Reads the aarch64 build's machine code, since an emulator says nothing of speed."""

import re
import subprocess

import pytest

from minitorch import _native

ROWS, VECS = 6, 4  # the widest tile for 32 registers


@pytest.fixture(scope="module")
def functions():
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", _native.__file__]
    return subprocess.check_output(command, text=True).split("\n\n")


def straight_runs(function):
    """The function's instructions, cut at each branch."""
    return re.split(r"\t(?:b|bl|b\.\w+|cbn?z|tbn?z)\t", function)


@pytest.mark.parametrize("kernel", ["multiply_rows", "multiply_strip"])
def test_the_widest_tile_fuses_and_stays_in_registers(functions, kernel):
    size = f"{ROWS}, {VECS}"
    heading = re.compile(rf"\w+ <[^\n]*{kernel}<(\S*Reals<float>, {size}|{size}, \S*Floats)\b")
    runs = [run for code in functions if heading.match(code) for run in straight_runs(code)]
    loop = max(runs, key=lambda run: run.count("\tfmla\t"))
    assert len(set(re.findall(r"\tfmla\t(v\d+)\.4s", loop))) == ROWS * VECS
    assert "\tfmul\t" not in loop
    assert not re.findall(r"\t(?:ld|st)[rp]\t[qs]\d+.*\[sp", loop)
