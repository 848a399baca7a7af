"""Holds the double to CuPy. Those that need the real package run without a GPU too."""

import inspect
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path
from types import ModuleType

import double
import numpy as np
import pytest

import minitorch
from minitorch.core import gpu
from minitorch.core.gpu_storage import from_gpu_array


@pytest.fixture
def real():
    with warnings.catch_warnings(action="ignore"):
        pytest.importorskip("cupy")
        pytest.importorskip("cupyx.scipy.special")
    return sys.modules["cupy"]


def members(ours, theirs, path):
    """Each name of the double, with the thing that it stands for."""
    for name, member in vars(ours).items():
        is_operator = isinstance(ours, type) and name.startswith("__") and callable(member)
        if (not name.startswith("_") or is_operator) and name != "__init__":
            assert hasattr(theirs, name), f"CuPy has no {path}.{name}"
            yield f"{path}.{name}", member, getattr(theirs, name)
            if isinstance(member, ModuleType | type):
                yield from members(member, getattr(theirs, name), f"{path}.{name}")


def parameters(function):
    """Cython leaves some signatures only in the docstring."""
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        listed = re.match(r"[\w.]+\((.*)\)", function.__doc__ or "")
        return listed and [p.split("=")[0].split()[-1] for p in listed[1].split(",") if p]


def test_the_double_has_only_cupys_names_and_parameters(real):
    compared = 0
    for name, module in double.MODULES.items():
        for path, ours, theirs in members(module, sys.modules[name], name):
            if not inspect.isfunction(ours) or ".__" in path or not (wanted := parameters(theirs)):
                continue
            given = inspect.signature(ours).parameters.values()
            in_order = [p.name for p in given if p.kind is p.POSITIONAL_OR_KEYWORD]
            assert in_order == wanted[: len(in_order)], path
            assert {p.name for p in given if p.kind is p.KEYWORD_ONLY} <= set(wanted), path
            compared += 1
    assert compared > 50


@pytest.mark.slow
def test_real_cupy_takes_every_call_that_the_double_does(real):
    topics = "operators", "tensors", "training", "sparse", "random", "convolution_kernels"
    here = Path(__file__).parent
    command = [sys.executable, "-m", "pytest", "-q", f"--confcutdir={here}", "-k", "not script"]
    command += [here / f"test_{topic}.py" for topic in topics]
    # CUB's reductions bypass the idle runtime, and must not find a GPU.
    variables = {"MINITORCH_TEST_GPU": "mirror", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, env=os.environ | variables, timeout=1200, check=True)


def over_host_memory(cupy, values):
    """A real CuPy array, made with no GPU. Views of it work, and kernels would not."""
    memory = cupy.cuda.UnownedMemory(values.ctypes.data, values.nbytes, values, 0)
    return cupy.ndarray(values.shape, values.dtype, cupy.cuda.MemoryPointer(memory, 0))


VIEWS = [
    lambda x: x.view(6, 1, -1),
    lambda x: x[1, 1:, ::3].t(),
    lambda x: x[1, 2, 3],
    lambda x: x[:, 3:],
    lambda x: x[:, 3:].reshape(0, 5).unsqueeze(1),
    lambda x: x.permute(2, 0, 1)[1:].flatten(1),
    lambda x: x[:1, :, 1:2].squeeze(),
    lambda x: x.data[1, :1].expand(5, 2, 4),
    lambda x: x[1].diagonal(1),
    lambda x: x.unfold(2, 2, 2),
    lambda x: x[1].as_strided((2, 2), (1, 3), 2),
    lambda x: x[1].view(minitorch.bfloat16)[:, 2:].view(minitorch.int32).unsqueeze(0),
]


@pytest.mark.parametrize("view", VIEWS)
def test_views_of_real_cupy_arrays_lie_where_the_cpus_do(real, monkeypatch, view):
    monkeypatch.setattr(gpu, "make_current", lambda: None)
    values = np.zeros((2, 3, 4), np.float32)
    ours, expected = (
        view(from_gpu_array(over_host_memory(real, values))),
        view(minitorch.from_numpy(values)),
    )
    assert ours.is_cuda and (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
    assert (ours.stride(), ours.is_contiguous()) == (expected.stride(), expected.is_contiguous())
    assert (
        not ours.numel() or ours._plain_array().data.ptr == ours.data_ptr() == expected.data_ptr()
    )


REFUSALS = [
    lambda a: np.asarray(a),
    lambda a: a.flags.writeable,
    lambda a: a.ctypes,
    lambda a: a.max(initial=0),
]


@pytest.mark.parametrize("misuse", REFUSALS)
def test_the_double_refuses_what_cupy_does(real, misuse):
    values = np.zeros((2, 2), np.float32)
    with pytest.raises((TypeError, AttributeError)) as theirs:
        misuse(over_host_memory(real, values))
    with pytest.raises(theirs.type):
        misuse(double.asarray(values))


def test_the_doubles_arrays_do_not_mix_with_the_hosts():
    host = np.arange(3)
    array = double.asarray(host)
    for misuse in (
        *REFUSALS,
        lambda a: np.add.at(a, (0, ...), 1),
        lambda a: a + host,
        lambda a: host * a,
        lambda a: np.where(host, a, 0),
    ):
        with pytest.raises((TypeError, AttributeError)):
            misuse(array)
    assert array.sum().shape == () and array[double.asarray([4, -4])].get().tolist() == [1, 2]
