"""Tensors in shared memory, and Hogwild training."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import pytest

import minitorch as torch


def sent(obj):
    """As a queue or a pipe would deliver it."""
    return pickle.loads(ForkingPickler.dumps(obj))


def test_views_move_with_their_storage():
    x = torch.arange(12.0).reshape(3, 4)
    aliases = [x[1], x.t(), x.detach(), x.data, x.data[1:], x.view(torch.int32)]
    before = [(alias.tolist(), alias.stride(), alias._version) for alias in aliases]
    assert not x.is_shared()
    assert aliases[4].share_memory_() is aliases[4]
    assert [(alias.tolist(), alias.stride(), alias._version) for alias in aliases] == before
    address = x.data_ptr()
    assert x.share_memory_().data_ptr() == address
    x.zero_()
    assert all(alias.is_shared() and not alias.any() for alias in aliases)


TENSORS = {
    "0-d": lambda: torch.tensor(3),
    "bfloat16 view": lambda: torch.randn(4, 6).bfloat16()[1:, ::2].t(),
    "blocked": lambda: torch.conv2d(torch.randn(2, 3, 4, 4), torch.randn(5, 3, 1, 1)),
    "channels last": lambda: torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last),
    "strided array": lambda: torch.from_numpy(torch.randn(4, 6).numpy()[1:, ::2]),
    "parameter": lambda: torch.nn.Parameter(torch.randn(3)),
}


@pytest.mark.parametrize("name", TENSORS)
def test_multiprocessing_passes_the_memory_and_pickle_the_values(name):
    x = TENSORS[name]()
    values = x.clone()
    received = sent(x)
    copies = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x), x.clone()]
    assert (type(received), received.requires_grad) == (type(x), x.requires_grad)
    assert received.is_shared() and received.equal(values) and received.stride() == x.stride()
    received.detach().zero_()
    assert not x.any()
    assert all(other.equal(values) and not other.is_shared() for other in copies)


def test_views_arrive_as_views_and_a_tensor_comes_back_as_itself():
    x = torch.zeros(2, 3)
    whole, row = sent(sent([x, x[1]]))
    row += 1
    assert x.tolist() == whole.tolist() == [[0, 0, 0], [1, 1, 1]]


def test_sparse_and_opaque_tensors_are_copied():
    for x in (torch.eye(2).to_sparse(), torch.ones(1, 2, 3).to_opaque("nCw16c")):
        assert sent(x).layout == x.layout and sent(x).to_dense().equal(x.to_dense())


MANY = """
import resource
import minitorch as torch
import multiprocessing as mp

def produce(queue):
    for i in range(1500):
        queue.put(torch.full((1 + i % 50 * 100,), i))

def double(x):
    return x.mul_(2) + 1

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    context = mp.get_context("fork")
    worker = context.Process(target=produce, args=(queue := context.Queue(),))
    worker.start()
    kept = [queue.get() for _ in range(1499)]
    worker.join()
    kept.append(queue.get())  # its sender has ended
    assert [x[-1].item() for x in kept] == list(range(1500))
    with context.Pool(1) as pool:
        assert pool.apply(double, [kept[3]])[0] == 7 and kept[3][0] == 6
"""


def test_many_tensors_through_a_queue_and_a_pool(tmp_path):
    (tmp_path / "many.py").write_text(MANY)
    subprocess.run([sys.executable, tmp_path / "many.py"], check=True, timeout=120)


def test_scripts_may_choose_a_sharing_strategy():
    for name in sorted(torch.multiprocessing.get_all_sharing_strategies(), reverse=True):
        torch.multiprocessing.set_sharing_strategy(name)
        assert torch.multiprocessing.get_sharing_strategy() == name
    with pytest.raises(ValueError, match="file_system"):
        torch.multiprocessing.set_sharing_strategy("pigeon")


def test_an_empty_tensor():
    assert sent(torch.empty(0, 3).share_memory_()).shape == (0, 3)


def test_other_layouts_are_refused():
    sparse = torch.eye(2).to_sparse()
    for tensor in (sparse, sparse._values(), torch.ones(1, 2, 3).to_opaque("nCw16c")):
        assert not tensor.is_shared()
        with pytest.raises(RuntimeError, match="share_memory_"):
            tensor.share_memory_()


def test_freed_tensors_close_their_files():
    before = len(os.listdir("/dev/fd"))
    for _ in range(10):
        torch.ones(3).share_memory_()
    assert len(os.listdir("/dev/fd")) <= before


HOGWILD = """
import sys
import torch
import torch.multiprocessing as mp

def train(model, seed):
    torch.manual_seed(seed)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.5)
    for _ in range(200):
        x = torch.randn(16, 2, 3, 3)
        optimizer.zero_grad()
        (model(x) - 2 * x[:, :1] - 1).square().mean().backward()
        optimizer.step()
        model.steps[seed] += 1

if __name__ == "__main__":
    mp.set_start_method(sys.argv[1])
    model = torch.nn.Conv2d(2, 1, 1)
    model.register_buffer("steps", torch.zeros(2))
    model.share_memory()
    workers = [mp.Process(target=train, args=(model, seed)) for seed in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert model.steps.tolist() == [200, 200] and model.weight.grad is None
    torch.testing.assert_close(model.weight.flatten(), torch.tensor([2.0, 0]), atol=1e-3, rtol=0)
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_hogwild(tmp_path, method):
    (tmp_path / "hogwild.py").write_text(HOGWILD)
    command = [sys.executable, "-m", "minitorch", "run", tmp_path / "hogwild.py", method]
    subprocess.run(command, check=True, timeout=120)
