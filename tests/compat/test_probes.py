"""Probes answer truthfully, and flags and compilers change nothing."""

import sys
from types import SimpleNamespace

import pytest

import minitorch
from minitorch.backends import cudnn, winograd
from minitorch.kernels.blocked.convolution import Winograd
from minitorch.utils.tensorboard import SummaryWriter


@pytest.mark.parametrize("name", ["cuda", "accelerator", "mps", "xpu"])
def test_there_is_no_accelerator(name):
    module = getattr(minitorch, name)
    assert (module.is_available(), module.device_count()) == (False, 0)
    with pytest.raises(RuntimeError, match=r"no backend|CUDA is not available"):
        module.set_device(0)


def test_seeding_a_gpu_leaves_the_cpus_stream_alone():
    before = minitorch.get_rng_state().tolist()
    minitorch.cuda.manual_seed_all(1)
    assert minitorch.get_rng_state().tolist() == before


@pytest.mark.filterwarnings("ignore:.*cuda:UserWarning")
def test_mixed_precision_for_a_gpu_turns_itself_off():
    x = minitorch.ones(2, 2)
    with minitorch.cuda.amp.autocast():
        assert (x @ x).dtype is minitorch.float32
    assert minitorch.cuda.amp.GradScaler(enabled=True).scale(x) is x
    assert minitorch.autocast is minitorch.amp.autocast


def test_flags_keep_their_values(monkeypatch):
    monkeypatch.setattr(cudnn, "benchmark", True)
    with cudnn.flags(enabled=False, benchmark=False):
        assert not minitorch.backends.cudnn.benchmark
    assert minitorch.backends.cudnn.benchmark and cudnn.enabled and not cudnn.is_available()


def test_the_winograd_switch_reaches_the_kernels(monkeypatch):
    with winograd.flags(enabled=False):
        assert not Winograd.enabled
    assert Winograd.enabled
    monkeypatch.setattr(winograd, "enabled", False)
    assert not Winograd.enabled and not winograd.enabled


def test_compilers_give_a_working_function():
    def double(x):
        return 2 * x

    x, jit = minitorch.ones(1), minitorch.jit
    compiled = [
        minitorch.compile(double, mode="max-autotune"),
        minitorch.compile(dynamic=True)(double),
    ]
    compiled += [jit.script(double), jit.trace(double, x), jit.ignore(drop=True)(double)]
    assert [function(x.pin_memory()).item() for function in compiled] == [2] * 5


def test_exporters_say_that_they_are_missing():
    with pytest.raises(NotImplementedError, match="ONNX"):
        minitorch.onnx.export(None, (), "a.onnx")
    with pytest.raises(NotImplementedError, match="TorchScript"):
        minitorch.jit.load("a.pt")


def test_the_summary_writer_is_tensorboardxs(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(ImportError, match="pip install tensorboardX"):
        SummaryWriter()

    class Writer:
        def __init__(self, logdir, comment):
            self.written = [logdir, comment]

        def add_text(self, text):
            self.written.append(text)

    class Loud(SummaryWriter):
        def add_text(self, text):
            super().add_text(text.upper())

    monkeypatch.setitem(sys.modules, "tensorboardX", SimpleNamespace(SummaryWriter=Writer))
    for kind, expected in ((SummaryWriter, "b"), (Loud, "B")):
        writer = kind(log_dir=tmp_path, comment="a")
        writer.add_text("b")
        assert isinstance(writer, kind) and writer.written == [str(tmp_path), "a", expected]
