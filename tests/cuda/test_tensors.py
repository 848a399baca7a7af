"""Tensors on the GPU: making, moving, mixing, viewing, printing and storing them."""

import copy
import gc
import io
import pickle
import runpy
import weakref
from types import SimpleNamespace

import double
import numpy as np
import pytest
from devices import assert_same, check

import minitorch
from minitorch import cli, nn
from minitorch.nn import functional as F
from minitorch.utils.data import DataLoader

pytestmark = pytest.mark.usefixtures("cuda")

GPU = minitorch.device("cuda:0")
DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "uint8", "bool"]


def counting(*shape, device="cuda"):
    return minitorch.arange(float(np.prod(shape)), device=device).reshape(shape)


@pytest.mark.parametrize(
    "make",
    [
        lambda **o: minitorch.zeros(2, 3, **o),
        lambda **o: minitorch.full((2,), 7, dtype=minitorch.bfloat16, **o),
        lambda **o: minitorch.ones(2, 3, 4, 5, memory_format=minitorch.channels_last, **o),
        lambda **o: minitorch.empty_strided((2, 3), (1, 4), **o).fill_(2),
        lambda **o: minitorch.arange(1, 2, 0.25, **o),
        lambda **o: minitorch.linspace(0, 1, 5, **o),
        lambda **o: minitorch.logspace(0, 1, 5, **o),
        lambda **o: minitorch.eye(3, **o),
        lambda **o: minitorch.tensor([[1, 2]], **o),
        lambda **o: minitorch.tensor(-0.0, **o).reciprocal(),
        lambda **o: minitorch.as_tensor(np.ones(2), **o),
        lambda **o: minitorch.tril_indices(3, 3, **o),
        lambda **o: minitorch.ones_like(minitorch.empty(2, 3).t(), **o),
        lambda **o: minitorch.empty(1).new_ones(2, **o),
        lambda **o: nn.BatchNorm1d(3, **o).running_var,
    ],
)
def test_factories(make):
    on_gpu, on_cpu = make(device="cuda"), make()
    assert_same(on_gpu, on_cpu)
    assert (on_gpu.device, on_gpu.stride()) == (GPU, on_cpu.stride())


def test_new_tensors_follow_the_device():
    x = counting(2, 3)
    made = [x.new_zeros(2), x.new_tensor([1]), x.new(2), minitorch.rand_like(x), x.data, x.detach()]
    made += [minitorch.tensor(x), minitorch.ones(2).type_as(x), minitorch.ones(2).to(x)]
    assert all(y.is_cuda for y in made)
    assert minitorch.zeros_like(x, device="cpu").is_cpu and x.new_ones(1, device="cpu").is_cpu
    assert x.type() == "torch.cuda.FloatTensor" and isinstance(x, minitorch.cuda.FloatTensor)
    assert x.type(minitorch.LongTensor).is_cpu and x.type(minitorch.long).is_cuda
    assert minitorch.tensor([x[0, 1], x[0, 2]]).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", DTYPES)
def test_there_and_back_keeps_values_and_strides(dtype):
    x = counting(2, 3, 4, 5, device="cpu").to(getattr(minitorch, dtype))
    views = [
        x,
        x.permute(0, 2, 3, 1),
        x[:, ::2, 1:],
        x[0, 0, 0, 1],
        x[:0],
        x[:1].expand(3, 3, 4, 5),
    ]
    for view in views:
        there = view.cuda()
        assert there.cuda() is there and there.to("cuda", copy=True) is not there
        assert there.tolist() == there.cpu().tolist() == view.tolist()
        assert there.cpu().is_cpu and there.dtype is view.dtype
        if view.numel():
            assert there.stride() == there.cpu().stride() == view.clone().stride()


def test_blocked_storage_moves_and_opaque_tensors_do_not():
    blocked = F.conv2d(counting(1, 2, 3, 3, device="cpu"), minitorch.ones(5, 2, 1, 1))
    assert blocked.format != "plain"
    assert_same(blocked.to("cuda", minitorch.float64), blocked.double())
    with pytest.raises(RuntimeError, match="opaque layout is the CPU's"):
        blocked.cuda().to_opaque()
    with pytest.raises(RuntimeError, match=r"to_dense\(\)"):
        blocked.to_opaque().cuda()


def test_copies_between_devices():
    on_gpu, on_cpu = minitorch.zeros(2, 3, device="cuda"), minitorch.zeros(3, 2, dtype=int)
    on_gpu.copy_(minitorch.tensor([1, 2, 3]))
    on_gpu[1, 1:] = minitorch.tensor([8.0, 9.0])
    on_cpu.t().copy_(on_gpu)
    assert on_cpu.t().tolist() == on_gpu.tolist() == [[1, 2, 3], [1, 8, 9]]
    assert on_cpu.fill_(on_gpu[1, 2]).unique().tolist() == [9]


def test_gradients_cross_devices():
    host = minitorch.ones(3, requires_grad=True)
    scale = minitorch.tensor(2.0, requires_grad=True)
    weight = counting(3).requires_grad_()
    moved = host.to("cuda", minitorch.float64)
    ((moved * weight * scale * scale).cpu().sum() + (host * 10).sum()).backward()
    assert (host.grad.is_cpu, host.grad.tolist()) == (True, [10, 14, 18])
    assert (scale.grad.is_cpu, scale.grad.item()) == (True, 12)
    assert (weight.grad.is_cuda, weight.grad.tolist()) == (True, [4, 4, 4])
    assert minitorch.autograd.gradgradcheck(lambda x: x.cpu().sin().cuda(), weight.double())


def test_views_share_memory_and_versions():
    x = counting(4, 6)
    x.t()[1].zero_()
    x.data.unsqueeze(0)[0, 0].add_(100)
    x.as_strided((2,), (6,), 14).neg_()
    assert x[:, :3].tolist() == [[100, 100, 102], [6, 0, 8], [12, 0, -14], [18, 0, -20]]
    assert x[1, 2:].data_ptr() - x.data_ptr() == 32 and x._version == 2
    assert x.view(minitorch.int16)[1:].view(minitorch.float32).tolist() == x[1:].tolist()
    with pytest.raises(RuntimeError, match="single memory location"):
        x[0].expand(2, 6).add_(1)


def test_writes_through_views_have_gradients():
    def sample(t, x):
        y = x * 1
        y[1:, ::2].mul_(x[:-1, 1::2])
        y[0] = y[2]
        y[y > 1] = 0
        y[t.tensor([2, 1]), 1] = x[0, :2]
        y[1:] += y[:-1].clone()
        return y, t.add(x.detach(), 1, out=t.empty(0))

    check(sample, (3, 4))


def test_the_cpus_scalars_and_indices_are_allowed():
    x, two, rows = counting(3, 2), minitorch.tensor(2.0), minitorch.tensor([2, 0])
    assert (two * x)[0].tolist() == x.mul(two)[0].tolist() == [0, 2]
    assert minitorch.where(x > 3, two, x).max().item() == 3
    assert x[rows, 0].tolist() == x[[2, 0], 0].tolist() == x[np.array([2, 0]), 0].tolist() == [4, 0]
    assert x[minitorch.tensor([True, False, False])].tolist() == [[0, 1]]
    x[rows] = two
    assert x.tolist() == [[2, 2], [2, 3], [2, 2]]


@pytest.mark.parametrize(
    "mix",
    [
        lambda gpu, cpu: gpu + cpu,
        lambda gpu, cpu: cpu * gpu.sum(),
        lambda gpu, cpu: cpu.sum().add_(gpu.sum()),
        lambda gpu, cpu: cpu @ gpu,
        lambda gpu, cpu: nn.Linear(2, 2)(gpu),
        lambda gpu, cpu: nn.Conv1d(2, 2, 1).cuda()(cpu),
        lambda gpu, cpu: nn.LayerNorm(2)(gpu),
        lambda gpu, cpu: F.cross_entropy(gpu, cpu[0].long()),
        lambda gpu, cpu: F.nll_loss(gpu, cpu[0].long()),
        lambda gpu, cpu: F.embedding(cpu.long(), gpu),
        lambda gpu, cpu: minitorch.cat([gpu, cpu]),
        lambda gpu, cpu: cpu[gpu.long()],
        lambda gpu, cpu: gpu.index_put_((gpu[0].long(),), cpu),
        lambda gpu, cpu: gpu + cpu.to_opaque(),
        lambda gpu, cpu: gpu + cpu.to_sparse(),
        lambda gpu, cpu: minitorch.add(cpu, cpu, out=gpu),
        lambda gpu, cpu: minitorch.add(gpu, gpu, out=cpu),
        lambda gpu, cpu: setattr(gpu, "grad", cpu),
    ],
)
def test_mixed_devices_raise_and_name_both(mix):
    with pytest.raises(
        RuntimeError, match=r"same device, but found (cuda:0 and cpu|cpu and cuda:0)"
    ):
        mix(minitorch.ones(2, 2, device="cuda"), minitorch.ones(2, 2))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x, i: x[i], IndexError, "index 5 is out of bounds for dimension 0 with size 2"),
        (lambda x, i: x.index_select(1, -i), IndexError, "index -5 is out of bounds"),
        (lambda x, i: x.gather(0, i[None]), RuntimeError, "gather: index 5"),
        (lambda x, i: F.embedding(i, x), IndexError, "embedding: index 5"),
        (lambda x, i: F.cross_entropy(x, i), IndexError, "Target 5 is out of bounds"),
        (lambda x, i: F.nll_loss(x, i), IndexError, "Target 5 is out of bounds"),
        (lambda x, i: F.binary_cross_entropy(x.half(), x.half()), RuntimeError, "between 0 and 1"),
    ],
)
def test_a_bad_value_is_reported_at_the_next_read(misuse, error, message):
    x = counting(2, 2)
    result = misuse(x, minitorch.tensor([0, 5], device="cuda"))
    with pytest.raises(error, match=message):
        result.tolist()
    assert x.sum().item() == 6


def test_an_index_on_the_cpu_is_checked_at_once():
    x = counting(2)
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        x[[0, 2]] = 7
    assert x.tolist() == [0, 1]


def test_printing_and_python_numbers():
    x = minitorch.tensor([1.5, 2], device="cuda", dtype=minitorch.float64, requires_grad=True)
    suffixes = "device='cuda:0', dtype=torch.float64,\n       requires_grad=True"
    assert repr(x) == f"tensor([1.5000, 2.0000], {suffixes})"
    assert (f"{x[0]:.2f}", float(x[0]), int(x[1]), bool(x[0] > 1)) == ("1.50", 1.5, 2, True)
    with pytest.raises(TypeError, match=r"cuda:0 device type tensor to numpy.*cpu\(\)"):
        np.asarray(x.detach())
    assert x.numpy(force=True).tolist() == [1.5, 2]
    shared = minitorch.from_dlpack(x.detach())
    assert shared.is_cuda and shared.data_ptr() == x.data_ptr()


def test_pinned_memory():
    x = counting(2, 3, device="cpu").t()
    pinned = x.pin_memory()
    assert pinned.is_pinned() and pinned[0].is_pinned() and pinned.pin_memory() is pinned
    assert not x.is_pinned() and not pinned.clone().is_pinned()
    assert (pinned.stride(), pinned.cuda(non_blocking=True).tolist()) == (x.stride(), x.tolist())
    assert minitorch.empty(0, pin_memory=True).is_pinned()
    with pytest.raises(RuntimeError, match="only CPU tensors"):
        x.cuda().pin_memory()
    samples = [{"pair": (row, "text"), "label": 1} for row in x]
    batch = next(iter(DataLoader(samples, 2, pin_memory=True)))
    assert batch["pair"][0].is_pinned() and batch["label"].is_pinned()


@pytest.mark.parametrize(
    "send",
    [
        lambda x: x.cuda(non_blocking=True),
        lambda x: x.to("cuda", non_blocking=True),
        lambda x: x.to("cuda", minitorch.float32, True),
    ],
)
def test_a_non_blocking_copy_is_asynchronous_and_keeps_its_source_alive(traffic, send):
    pinned = counting(4, 3, device="cpu").t().pin_memory()
    memory, address = weakref.ref(pinned._storage.keeper.base), pinned.data_ptr()
    there = send(pinned)
    del pinned
    gc.collect()
    assert traffic["waits"] == 0 and memory() is not None
    assert [source.ctypes.data for _, source in double.in_flight] == [address]
    assert there[0].tolist() == [0, 3, 6, 9]
    assert memory() is None


def test_after_any_other_copy_the_source_may_change():
    for source, non_blocking in (minitorch.ones(3).pin_memory(), False), (minitorch.ones(3), True):
        there = source.to("cuda", non_blocking=non_blocking)
        source.zero_()
        assert there.tolist() == [1, 1, 1]


def test_a_module_moves_with_its_gradients_and_ties():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
    model[2].weight = weight = model[0].weight
    model(minitorch.randn(4, 2)).sum().backward()
    assert model.cuda() is model and model[2].weight is weight
    assert all(x.is_cuda for x in (*model.parameters(), *model.buffers(), weight.grad))
    nn.DataParallel(model)(minitorch.randn(4, 2)).sum().backward()
    assert weight.grad.is_cuda and model.half().cpu()[0].weight.grad.is_cpu


def saved(value):
    file = io.BytesIO()
    minitorch.save(value, file)
    return file.getvalue()


def reloaded(value, *args):
    return minitorch.load(io.BytesIO(saved(value)), *args)


@pytest.mark.parametrize(
    "again", [reloaded, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_stay_on_the_gpu(again):
    x = counting(3, 4)
    values = [x, x[1:, ::2], x.bfloat16(), nn.Parameter(x + 1), x.to_sparse()]
    for original, twin in zip(values, again(values), strict=True):
        assert_same(twin, original.cpu())
        assert (type(twin), twin.requires_grad) == (type(original), original.requires_grad)


def test_map_location(tmp_path):
    x = counting(4)
    state = {"gpu": x, "view": x[2:], "cpu": x.cpu()}

    def devices(*args):
        return [tensor.device.type for tensor in reloaded(state, *args).values()]

    assert devices() == ["cuda", "cuda", "cpu"]
    assert devices("cpu") == devices({"cuda:0": "cpu"}) == devices(lambda s, _: s) == ["cpu"] * 3
    assert devices(GPU) == devices(lambda storage, _: storage.cuda(0)) == ["cuda"] * 3
    with pytest.raises(RuntimeError, match=r"^map_location: there is no cuda:99"):  # not "damaged"
        devices({"cpu": "cuda:99"})
    loaded = reloaded(state)
    assert loaded["view"].data_ptr() == loaded["gpu"].data_ptr() + 8
    minitorch.save(state, tmp_path / "state.safetensors")
    assert_same(minitorch.load(tmp_path / "state.safetensors", "cuda")["view"], x[2:].cpu())


def test_pytorch_reads_what_was_saved_from_the_gpu():
    torch = pytest.importorskip("torch")
    assert torch.load(io.BytesIO(saved(counting(3))), "cpu").tolist() == [0, 1, 2]


TABLE = """
- func: lifted(Tensor self) -> Tensor
  elementwise: self * self + 1
  derivatives: {self: 2 * grad * self}
- func: doubled(Tensor self) -> Tensor
  dispatch: {"Strided, CUDA": gpu_kernels.doubled}
- func: host_only(Tensor self) -> Tensor
  dispatch: {Strided: gpu_kernels.doubled}
"""


def test_a_users_table(tmp_path, monkeypatch):
    (tmp_path / "gpu_kernels.py").write_text("def doubled(x):\n    return x * 2\n")
    (tmp_path / "table.yaml").write_text(TABLE)
    monkeypatch.syspath_prepend(tmp_path)
    assert cli.main(["codegen", str(tmp_path / "table.yaml"), "-o", str(tmp_path / "ops.py")]) == 0
    ops = SimpleNamespace(**runpy.run_path(tmp_path / "ops.py"))
    check(lambda t, x: (ops.lifted(x), ops.doubled(x.detach().half())), (3,))
    with pytest.raises(NotImplementedError, match="host_only cannot run on cuda:0"):
        ops.host_only(counting(2))
