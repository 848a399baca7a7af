"""What cannot be allocated raises at once, and the library goes on."""

import contextlib
import resource
import tracemalloc
from pathlib import Path

import pytest

import minitorch as torch
import minitorch.nn.functional as F
from minitorch import _native, nn

pytestmark = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")


@contextlib.contextmanager
def capped(megabytes):
    """As `ulimit -v`, with this much to spare."""
    _native.empty_cache()
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (mapped + megabytes * 2**20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def vast(*shape):
    return torch.ones(1).expand(shape)


def positions(count):
    return torch.tensor(0).expand(count)


IMAGE, FILTERS = torch.ones(1, 8, 4, 4), torch.ones(8, 8, 3, 3)
# Each is too large for n = 2^40, and overflows 64 bits for n = 2^62.
BY_COUNT = {
    "zeros": torch.zeros,
    "randn": torch.randn,
    "arange": torch.arange,
    "randperm": torch.randperm,
    "eye": torch.eye,
    "linspace": lambda n: torch.linspace(0, 1, n),
    "resize_": lambda n: torch.ones(2).resize_(n),
    "expand": lambda n: vast(n, n),
    "view": lambda n: torch.ones(2).view(n, n),
    "as_strided": lambda n: torch.ones(2).as_strided((5,), (n,)),
    "clone": lambda n: vast(n).clone(),
    "add": lambda n: vast(n) + 1,
    "sum": lambda n: vast(n, 2).sum(1),
    "cumsum": lambda n: vast(n).cumsum(0),
    "sort": lambda n: vast(n).sort(),
    "softmax": lambda n: vast(n).softmax(0),
    "cat": lambda n: torch.cat([vast(n), vast(n)]),
    "repeat": lambda n: torch.ones(2).repeat(n),
    "repeat_interleave": lambda n: torch.ones(4).repeat_interleave(torch.tensor([n] * 4)),
    "bincount": lambda n: torch.bincount(torch.tensor([n])),
    "one_hot": lambda n: F.one_hot(torch.tensor([n])),
    "unbind": lambda n: vast(n).unbind(),
    "split": lambda n: vast(n).split(1),
    "chunk": lambda n: vast(n).chunk(n),
    "tensor_split": lambda n: torch.ones(2).tensor_split(n),
    "nonzero": lambda n: vast(n).nonzero(),
    "a mask": lambda n: vast(n)[torch.tensor(True).expand(n)],
    "an index": lambda n: torch.ones(2)[positions(n)],
    "gather": lambda n: torch.ones(2).gather(0, positions(n)),
    "index_select": lambda n: torch.ones(2).index_select(0, positions(n)),
    "embedding": lambda n: F.embedding(positions(n), torch.ones(2, 2)),
    "tensor": lambda n: torch.tensor(vast(n).numpy()),
    "to_sparse": lambda n: vast(n).to_sparse(),
    "a wider temporary": lambda n: torch.tensor(True).expand(n).cumsum(0),
    "mm": lambda n: vast(n, 1) @ vast(1, 2),
    "conv2d": lambda n: F.conv2d(vast(n, 8, 4, 4), FILTERS),
    "batch_norm": lambda n: F.batch_norm(vast(n, 8, 4, 4), None, None, training=True),
    "attention": lambda n: F.scaled_dot_product_attention(*[vast(1, 1, n, 4)] * 3),
    "GRU": lambda n: nn.GRU(2, 2)(vast(1, n, 2)),
    "Linear": lambda n: nn.Linear(n, n),
    "to_dense": lambda n: torch.sparse_coo_tensor([[0]], [1.0], (n,)).to_dense(),
    "sparse mm": lambda n: torch.sparse_coo_tensor([[0], [0]], [1.0], (n // 8, 1)) @ vast(1, 2),
}
# These grow on two axes. Either one alone would fit, and so would a table of indices for it.
BY_SIDE = {
    "constant pad": lambda n: F.pad(F.conv2d(IMAGE, FILTERS), [n] * 4),
    "replicate pad": lambda n: F.pad(IMAGE, [n] * 4, "replicate"),
    "interpolate": lambda n: F.interpolate(IMAGE, n, mode="bilinear"),
    "unfold": lambda n: F.unfold(IMAGE, 1, padding=n),
    "affine_grid": lambda n: F.affine_grid(torch.ones(1, 2, 3), (1, 1, n, n), False),
    "adaptive_max_pool2d": lambda n: F.adaptive_max_pool2d(IMAGE, n),
    "adaptive_avg_pool2d": lambda n: F.adaptive_avg_pool2d(IMAGE, n),
    "padded conv2d": lambda n: F.conv2d(IMAGE, FILTERS, padding=n),
    "conv_transpose2d": lambda n: F.conv_transpose2d(IMAGE, FILTERS, stride=n),
}
CALLS = BY_COUNT | BY_SIDE


@pytest.mark.parametrize("size", [2**40, 2**62])
@pytest.mark.parametrize("name", CALLS)
def test_an_impossible_size_raises(name, size):
    with capped(1024), pytest.raises(RuntimeError):
        CALLS[name](size)


@pytest.mark.parametrize("name", BY_SIDE)
def test_nothing_large_is_built_first(name):
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match="can't allocate memory"):
            BY_SIDE[name](2**24)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def test_a_temporary_of_numpys_raises_the_same_error():
    operand = torch.empty(2**25)  # the result fits, but not the kernel's copy in float64
    with capped(192), pytest.raises(RuntimeError, match="can't allocate memory: Unable"):
        operand.erfinv()


def test_a_cap_raises_and_the_cache_gives_way():
    with capped(600):
        with pytest.raises(MemoryError, match="needs 1073741824 bytes"):
            torch.empty(2**28)
        for megabytes in (400, 150, 420, 100, 440):  # no block suits the next request
            torch.empty(megabytes * 2**18)


LAYERS = {
    "conv": lambda: (nn.Conv2d(1024, 1024, 3, padding=1), (1, 1024, 8, 8)),
    "linear": lambda: (nn.Linear(4096, 2048), (512, 4096)),
    "LSTM": lambda: (nn.LSTM(1024, 1024), (4, 8, 1024)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_running_out_anywhere_in_a_step_leaks_nothing(name):
    """With a little more room each time, results and native scratch memory fail in turn."""
    layer, shape = LAYERS[name]()
    input, failures = torch.randn(shape, requires_grad=True), 0

    def gradients():
        return torch.autograd.grad(layer(input)[0].sum(), [input, *layer.parameters()])

    expected = gradients()
    in_use = _native.memory_use()[0]
    for megabytes in range(4, 1024, 4):
        try:
            with capped(megabytes):
                found = gradients()
            break
        except RuntimeError as error:
            assert "can't allocate memory" in str(error)
            failures += 1
        assert _native.memory_use()[0] <= in_use
    assert failures
    assert all(map(torch.equal, found, expected))


def test_a_checkpoint_that_does_not_fit_is_not_called_damaged(tmp_path):
    torch.save(torch.zeros(2**25), tmp_path / "large.pt")
    with capped(16), pytest.raises(RuntimeError, match=r"^can't allocate memory"):
        torch.load(tmp_path / "large.pt")
