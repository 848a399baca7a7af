"""Offsets past 2^31 elements are right.

Most tests spread a few values over pages that are otherwise never touched, and so cost no memory.
"""

import mmap
import re
from pathlib import Path

import numpy as np
import pytest

import minitorch as torch
import minitorch.nn.functional as F
from minitorch import _native

pytestmark = pytest.mark.skipif(not Path("/proc/meminfo").exists(), reason="needs Linux")
FAR = 2**31


def require_memory(gigabytes):
    available = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1]
    limit = Path("/sys/fs/cgroup/memory.max")
    allowed = limit.read_text().strip() if limit.exists() else "max"
    room = min(int(available) * 1024, float("inf" if allowed == "max" else allowed))
    if room < (gigabytes + 2) * 2**30:
        pytest.skip(f"needs {gigabytes} GB")


def untouched(*shape, dtype=np.float32):
    """Zeros, which take memory only where they are written."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    try:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:
        pytest.skip(f"needs {size} bytes of address space")
    return np.ndarray(shape, dtype, memory)


def spread(values):
    """The same values, with the last slice more than 2^31 elements after the first."""
    rows, width = len(values), values[0].numel()
    wide = torch.from_numpy(untouched(rows, FAR // (rows - 1) + width))
    return wide[:, :width].view(values.shape).copy_(values)


@pytest.fixture(autouse=True)
def nothing_stays_cached():
    yield
    _native.empty_cache()


def test_views_and_indexing():
    flat = torch.from_numpy(untouched(FAR + 4096))
    flat[FAR + 1 : FAR + 4] = torch.tensor([1.0, 2, 3])
    rows, places = flat.view(-1, 4), torch.tensor([FAR + 3, 0, FAR + 1])
    assert (flat.numel(), flat[FAR + 2].storage_offset()) == (FAR + 4096, FAR + 2)
    assert rows.t()[:, FAR // 4].tolist() == [0, 1, 2, 3]
    assert flat.as_strided((2,), (FAR + 1,), 1).tolist() == [0, 2]
    assert flat.unfold(0, 3, FAR).tolist() == [[0, 0, 0], [0, 1, 2]]
    for picked in (flat[places], flat.index_select(0, places), flat.gather(0, places)):
        assert picked.tolist() == [3, 0, 1]
    assert F.embedding(torch.tensor([FAR // 4], dtype=torch.int32), rows).tolist() == [[0, 1, 2, 3]]
    rows.index_add_(0, torch.tensor([FAR // 4]), torch.ones(1, 4))
    flat.index_put_((places,), torch.tensor(10.0), accumulate=True)
    flat.scatter_(0, torch.tensor([FAR]), 7.0)
    assert flat[FAR : FAR + 5].tolist() == [7, 12, 3, 14, 0]


def test_a_sparse_step_on_a_far_row():
    table = torch.nn.Parameter(torch.from_numpy(untouched(FAR // 16 + 2, 16)))
    F.embedding(torch.tensor([FAR // 16 + 1]), table, sparse=True).sum().backward()
    torch.optim.SGD([table], 0.5).step()
    assert table[-2:, 0].tolist() == [0, -0.5]


FILTERS = torch.randn(8, 20, 3, 3)
OPS = {
    "formula": lambda x: x.tanh() * x,
    "in place": lambda x: x.mul_(2).clone(),
    "transposed copy": lambda x: x.transpose(0, 3).contiguous(),
    "sum": lambda x: x.sum(0),
    "softmax": lambda x: x.softmax(0),
    "mm": lambda x: x.flatten(1) @ x.flatten(1).t(),
    "mm, transposed": lambda x: x.flatten(1).t() @ x.flatten(1),
    "bmm": lambda x: x.flatten(2) @ x.flatten(2).mT,
    "conv2d": lambda x: F.conv2d(x, FILTERS),
    "conv2d, few channels": lambda x: F.conv2d(x[:, :3], FILTERS[:, :3]),
    "reorder": lambda x: x.to_opaque("nChw16c").to_dense(),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "layer_norm": lambda x: F.layer_norm(x, (6, 6)),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x),
    "attention, far keys": lambda x: F.scaled_dot_product_attention(*[x.transpose(0, 2)] * 3),
}


@pytest.mark.parametrize("name", OPS)
def test_operands_with_far_strides(isa, name):
    values = torch.randn(17, 20, 6, 6)
    far = spread(values)
    torch.testing.assert_close(OPS[name](far), OPS[name](values), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_kernels_that_read_a_whole_large_tensor():
    array = untouched(FAR // 1024 + 8, 1024)
    array[-1, -3:] = 1, 5, 2
    x = torch.from_numpy(array)
    assert (x.sum().item(), x.argmax().item()) == (8, x.numel() - 2)
    assert x.sum(0)[-3:].tolist() == [1, 5, 2]
    assert (x @ torch.ones(1024, 2))[-2:].tolist() == [[0, 0], [8, 8]]
    assert (torch.ones(2, len(x)) @ x)[1, -3:].tolist() == [1, 5, 2]


@pytest.mark.slow
@pytest.mark.parametrize("channels", [1, 4])
def test_a_convolution_of_a_large_batch(channels):
    array = untouched(FAR // (channels * 2**16) + 1, channels, 256, 256)
    array[-1] = np.random.default_rng(0).normal(size=array.shape[1:])
    x, weight = torch.from_numpy(array), torch.randn(16, channels, 3, 3, requires_grad=True)
    found, expected = (F.conv2d(part, weight, stride=64) for part in (x, x[-1:].clone()))
    torch.testing.assert_close(found[-1:], expected)
    grads = [torch.autograd.grad(y.sum(), weight) for y in (found, expected)]
    torch.testing.assert_close(*grads, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(FAR + 2**27,), (2**15 + 2**11, 2**16)])
def test_a_convolution_within_one_large_image(isa, shape):
    rank = len(shape)
    convolve, stride = getattr(F, f"conv{rank}d"), [size // 17 for size in shape]
    x = torch.from_numpy(untouched(1, 1, *shape))
    weight = torch.randn(16, 1, *[2] * rank, requires_grad=True)
    patch = x[(..., *(slice(16 * step, 16 * step + 2) for step in stride))].normal_()
    found, expected = convolve(x, weight, stride=stride), convolve(patch.clone(), weight)
    assert patch.storage_offset() >= FAR
    torch.testing.assert_close(found[(..., *[16] * rank)].flatten(), expected.flatten())
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), weight) for y in (found, expected)))


@pytest.mark.slow
def test_kernels_that_update_a_whole_large_tensor():
    require_memory(9)
    weight, grad = (torch.from_numpy(untouched(FAR + 64)) for _ in range(2))
    grad[-1] = 8
    weight.uniform_(1, 2).grad = grad
    before = weight[-64:].clone()
    assert before.min() >= 1 and len(before.unique()) > 60
    torch.optim.SGD([weight], 0.5).step()
    assert weight[-64:].equal(before - 0.5 * grad[-64:])


@pytest.mark.slow
def test_kernels_that_write_a_whole_large_tensor():
    require_memory(9)
    array = untouched(FAR // 2**16 + 1, 16, 64, 64)
    array[-1] = np.random.default_rng(0).normal(size=array.shape[1:])
    x, weight = torch.from_numpy(array), torch.randn(16, 16, 3, 3)
    last = x[-1:].clone()
    for write in (
        lambda x: x * 2,
        lambda x: x.softmax(-1),
        lambda x: F.layer_norm(x, (64,)),
        lambda x: x.view(-1, 64)[:, :2].mm(torch.ones(2, 64)).view(x.shape),
        lambda x: F.max_pool2d(x, 16),
        lambda x: F.conv2d(x, weight, stride=16),
        lambda x: F.conv2d(x, weight[:, :1], stride=16, groups=16),
    ):
        torch.testing.assert_close(write(x)[-1:], write(last), rtol=1e-4, atol=1e-4)
        _native.empty_cache()
