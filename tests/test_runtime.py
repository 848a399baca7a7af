"""The instruction set, the threads, the allocator and the trace."""

import math
import os
import subprocess
import sys

import pytest

import minitorch as mt
from minitorch import _native
from minitorch.core.runtime import cgroup_quota


def python(code, before="", **environment):
    command = [sys.executable, "-c", f"{before}\nimport minitorch as mt\n{code}"]
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    return subprocess.run(
        command, env=inherited | environment, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512", "sse9"])
def test_the_environment_chooses_the_instruction_set(name):
    run = python("print(mt._native.active_isa())", MINITORCH_ISA=name)
    if name in _native.supported_isas():
        assert run.stdout.strip() == name
    else:
        assert f"MINITORCH_ISA={name}: this CPU runs only baseline" in run.stderr


def test_omp_num_threads_is_honoured():
    assert python("print(mt.get_num_threads())", OMP_NUM_THREADS="3").stdout == "3\n"


def test_the_thread_count_reaches_blas():
    show = "print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()});"
    code = f"{show} mt.set_num_threads(2); {show} mt.set_num_threads(1); {show}"
    run = python(code, "import threadpoolctl", OPENBLAS_NUM_THREADS="1")
    assert run.stdout.split() == ["{1}", "{2}", "{1}"], run.stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_is_honoured():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert python("print(mt.get_num_threads())", before=pin).stdout == "1\n"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, 1.5),
        ("0::/elsewhere", {"cpu.max": "400000 100000"}, 4),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "2\n", "cpu,cpuacct/cpu.cfs_period_us": "1"},
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, cores):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroup_quota(tmp_path, tmp_path / "membership") == cores


def test_a_thread_count_must_be_positive():
    with pytest.raises(RuntimeError, match="1 or more"):
        mt.set_num_threads(0)


def test_memory_is_aligned_and_reused():
    first = mt.empty(300_001)
    address = first.data_ptr()
    del first
    assert address % 64 == 0
    assert mt.empty(300_000).data_ptr() == address


@pytest.mark.parametrize("shape", [(2**45,), (2**40, 2**40), (2**70,)])
def test_an_impossible_allocation_raises(shape):
    with pytest.raises(RuntimeError, match="can't allocate memory"):
        mt.empty(shape)


def test_the_trace_has_one_record_for_each_kernel():
    x, w = mt.ones(1, 8, 4, 4), mt.ones(8, 8, 1, 1)
    with mt.profiler.trace() as events:
        with mt.profiler.trace() as inner:
            y = mt.conv2d(x, w)
        y.relu_().cumsum(1)
    y.exp()
    assert [(e.op, e.backend, e.kernel, e.formats, e.request) for e in events] == [
        ("reorder", "blocked", "pack", ("plain", "nChw16c"), "write"),
        ("convolution", "blocked", "forward:direct", ("plain", "plain", "nChw16c"), "write"),
        ("relu", "blocked", "relu", ("nChw16c", "nChw16c"), "inplace"),
        ("reorder", "blocked", "unpack", ("nChw16c", "plain"), "write"),
        ("cumsum", "blocked", "cumsum", ("nChw16c", "plain"), "write"),
    ]
    assert inner == events[:2]
    assert all(event.seconds > 0 for event in events)


def test_verbose_prints_the_trace():
    run = python("mt.ones(2, 3).exp()", MINITORCH_VERBOSE="1")
    assert "blocked/exp shapes=2x3 formats=plain,plain request=write ms=" in run.stdout + run.stderr


def test_importing_loads_no_extra():
    run = python("import sys; mt.nn.Linear; print(*sys.modules)")
    assert not {"torch", "yaml", "PIL", "mpi4py", "tqdm", "safetensors", "ml_dtypes"} & set(
        run.stdout.split()
    )
    assert "minitorch.nn" in run.stdout
