"""Finding a GPU, choosing one, and saying what is missing."""

import functools
import subprocess
import sys
import threading

import double
import pytest

import minitorch
from minitorch import cli
from minitorch.core import gpu
from minitorch.utils.data import DataLoader, TensorDataset

REQUESTS = [
    lambda: minitorch.ones(2).cuda(),
    lambda: minitorch.ones(2).to(0),
    lambda: minitorch.zeros(2, device="cuda"),
    lambda: minitorch.nn.Linear(2, 2).to("cuda:0"),
    lambda: minitorch.cuda.FloatTensor([1]),
    lambda: minitorch.Generator("cuda"),
    lambda: minitorch.cuda.get_device_name(),
    lambda: minitorch.cuda.set_device(0),
]


def refuse(message):
    raise double.CUDARuntimeError(message)


@pytest.fixture
def runtime(monkeypatch):
    """The double's driver, on any machine."""
    double.install(monkeypatch)
    return double.cupy.cuda.runtime


@pytest.fixture(
    params=["`cuda` extra", "no NVIDIA driver", "driver is too old", "finds no GPU", "is an sm_70"]
)
def lack(request, runtime, monkeypatch):
    if "extra" in request.param:
        monkeypatch.setitem(sys.modules, "cupy", None)
    elif "no NVIDIA" in request.param:
        monkeypatch.setattr(runtime, "driverGetVersion", lambda: 0)
    elif "sm_70" in request.param:
        monkeypatch.setattr(runtime, "getDeviceProperties", lambda _: {"major": 7, "minor": 0})
    else:
        status = "cudaErrorInsufficientDriver" if "old" in request.param else "cudaErrorNoDevice"
        monkeypatch.setattr(runtime, "getDeviceCount", functools.partial(refuse, status))
    return request.param


def test_asking_for_the_device_says_what_is_missing(lack, capsys):
    assert (minitorch.cuda.is_available(), minitorch.cuda.device_count()) == (False, 0)
    for ask in REQUESTS:
        with pytest.raises(RuntimeError, match=f"CUDA is not available.*{lack}"):
            ask()
    cli.main(["info"])
    assert lack in capsys.readouterr().out


def test_what_needs_no_gpu_is_harmless_without_one(lack):
    x = minitorch.ones(4, 2)
    assert x.pin_memory() is x and not x.is_pinned() and x.cpu() is x
    assert minitorch.ones(2, pin_memory=True).tolist() == [1, 1]
    assert len(list(DataLoader(TensorDataset(x), pin_memory=True))) == 4
    minitorch.cuda.synchronize()
    minitorch.cuda.empty_cache()
    minitorch.cuda.set_rng_state_all(minitorch.cuda.get_rng_state_all())
    assert minitorch.cuda.max_memory_allocated() == 0
    assert minitorch.accelerator.current_accelerator() is None


def test_importing_and_computing_on_the_cpu_loads_no_extra():
    program = (
        "import sys, minitorch; minitorch.manual_seed(0); minitorch.cuda.manual_seed_all(0);"
        "minitorch.nn.Linear(2, 2).to('cpu')(minitorch.ones(2)).sum().backward();"
        "extras = 'cupy', 'cuda', 'minitorch.kernels.cuda';"
        "print([name for name in sys.modules if name.startswith(extras)])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120).strip() == b"[]"


def test_probes(cupy, capsys):
    cuda = minitorch.cuda
    assert cuda.is_available() and cuda.device_count() >= 1 and cuda.current_device() == 0
    assert minitorch.accelerator.current_accelerator() == minitorch.device("cuda")
    assert not minitorch.mps.is_available()
    assert cuda.get_device_capability() >= (5, 0) and cuda.get_device_properties(0).total_memory
    start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
    start.record()
    kept = minitorch.ones(100, device="cuda")
    end.record()
    cuda.current_stream().synchronize()
    assert end.query() and start.elapsed_time(end) >= 0
    assert kept.nbytes <= cuda.memory_allocated() <= cuda.max_memory_allocated()
    cli.main(["info"])
    assert cuda.get_device_name() in capsys.readouterr().out


def test_a_process_keeps_the_gpu_that_it_chose_first(runtime):
    minitorch.cuda.get_device_name(0)  # which chooses none
    with pytest.raises(RuntimeError, match="there is no cuda:2"):
        minitorch.cuda.set_device(2)
    minitorch.cuda.set_device(1)
    x = minitorch.ones(2, device="cuda")
    assert (str(x.device), x.get_device(), minitorch.cuda.current_device()) == ("cuda:1", 1, 1)
    with pytest.raises(RuntimeError, match=r"has cuda:1, so it cannot use cuda:0"):
        x.to("cuda:0")

    seen = []
    thread = threading.Thread(target=lambda: seen.append((x.sum(), double.Device().id)[1]))
    thread.start()
    thread.join()
    assert seen == [1]


def test_an_old_gpu_beside_a_new_one_is_refused_alone(runtime, monkeypatch):
    monkeypatch.setattr(runtime, "getDeviceProperties", lambda i: {"major": 6 + 3 * i, "minor": 1})
    assert minitorch.cuda.is_available()
    with pytest.raises(RuntimeError, match="cuda:0 is an sm_61"):
        minitorch.ones(2, device="cuda")
    assert minitorch.ones(2, device="cuda:1").get_device() == 1


def test_a_forked_worker_says_that_it_cannot_use_the_gpu(cupy):
    dataset = TensorDataset(minitorch.ones(4, device="cuda"))
    with pytest.raises(RuntimeError, match="forked process"):
        list(DataLoader(dataset, num_workers=1, multiprocessing_context="fork"))
    assert [batch.tolist() for (batch,) in DataLoader(dataset, 2)] == [[1, 1], [1, 1]]


def test_the_gpu_can_be_the_default_device(cuda):
    with minitorch.device("cuda"):
        assert minitorch.nn.Linear(2, 3)(minitorch.tensor([1.0, 2.0])).is_cuda
    assert minitorch.ones(1).is_cpu


def test_what_is_not_supported_says_so(cupy):
    with pytest.raises(NotImplementedError, match="one stream"):
        minitorch.cuda.Stream()
    with pytest.raises(minitorch.cuda.OutOfMemoryError, match="out of memory"):
        minitorch.empty(2**44, device="cuda")
    assert gpu.index == 0
