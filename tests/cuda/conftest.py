"""MINITORCH_TEST_GPU chooses what these tests run on.

Unset, it is the double. "shim" is the double too, but compiles every formula's CUDA source for the
host, which takes minutes the first time. "mirror" is the double, with each call repeated on real
CuPy. "real" is CuPy on a GPU.
"""

import importlib
import os

import double
import pytest

from minitorch.core import gate, gpu
from minitorch.kernels.cuda import elementwise

CHOICE = os.environ.get("MINITORCH_TEST_GPU")
ON_HARDWARE = CHOICE == "real"
if CHOICE == "mirror":
    importlib.import_module("mirror")


@pytest.fixture
def cupy(monkeypatch):
    """CuPy or its double. While the test runs, minitorch has the device "cuda"."""
    if not ON_HARDWARE:
        double.install(monkeypatch)
    elif reason := gpu.missing():
        pytest.skip(reason)
    yield __import__("cupy")
    gpu.synchronize()  # a check that is still waiting fails the test that made it
    gate.forget_plans()


@pytest.fixture
def cuda(cupy, monkeypatch):
    """Like `cupy`, for tests of many ops: on the double, NumPy runs the formulas."""
    if CHOICE in (None, "", "mirror"):
        monkeypatch.setattr(elementwise, "map", double.map_formula)


@pytest.fixture
def traffic(cupy):
    """The double's count of uploads, downloads and waits."""
    if ON_HARDWARE:
        pytest.skip("it looks inside the double")
    return double.traffic


@pytest.fixture
def fresh_plans():
    """For a test that changes how launches are planned."""
    elementwise._plan.cache_clear()
    yield
    elementwise._plan.cache_clear()
