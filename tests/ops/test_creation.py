"""New tensors, and exchange with Python, NumPy and DLPack."""

import collections

import numpy as np
import pytest
import torch
from oracle import check

import minitorch

NUMPY_DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


@pytest.mark.parametrize(
    "function",
    [
        lambda t: (t.zeros(2, 3), t.ones((2,), dtype=t.int8), t.zeros(()), t.ones(size=[0, 2])),
        lambda t: (t.full((2,), 1), t.full((2,), 1.5), t.full((), True), t.eye(2, 3)),
        lambda t: (t.zeros(99, 101), t.full((9999,), 2.7, dtype=t.int8), t.full((9999,), -t.inf)),
        lambda t: t.zeros(200, 200)[::2, 1:].fill_(t.tensor(3))._base,
        lambda t: (t.zeros(np.int64(2), t.tensor(3)), t.ones(2, dtype=int, device="cpu")),
        lambda t: (t.ones(2, requires_grad=True), t.ones(2, out=t.empty(0, dtype=t.int16))),
        lambda t: (t.arange(5), t.arange(5.0), t.arange(9, 1, -3), t.arange(0, 1, 0.1)),
        lambda t: (t.arange(0), t.arange(t.tensor(3)), t.arange(0, 6, 2, dtype=t.bfloat16)),
        lambda t: (t.arange(2.5, dtype=t.int64), t.arange(2.5, dtype=t.int32)),
        lambda t: (t.linspace(-1, 2, 7), t.linspace(3, 4, 1), t.linspace(0, 9, 5, dtype=t.int32)),
        lambda t: (t.logspace(-2, 1, 4), t.logspace(0, 3, 4, 2, dtype=t.int64)),
        lambda t: t.frombuffer(bytearray(range(9)), dtype=t.int16, count=3, offset=2),
        lambda t: (t.ones(3).nbytes, t.ones(3).itemsize, t.is_complex(t.ones(3))),
        lambda t: (t.tril_indices(3, 4, 1), t.triu_indices(3, 2)),
        lambda t: (t.tensor(1), t.tensor([1, 2.5]), t.tensor([True, 2]), t.tensor([[], []])),
        lambda t: (t.tensor([np.float64(1), 2]), t.tensor([np.ones(2, np.float32)] * 2)),
        lambda t: (t.tensor(range(3)), t.tensor([t.tensor(1.0), t.tensor(2.0)])),
        lambda t: [t.tensor([t.tensor(1.0).half(), x]) for x in (1, 1.0, True, np.float64(1))],
        lambda t: (t.tensor([np.float32(1), 2]), t.tensor([t.tensor(1), np.float16(2)])),
        lambda t: (t.tensor([2**70], dtype=t.float64), t.tensor([[2**70], [0.5]])),
        lambda t: (t.tensor([1.9, -1.9], dtype=t.int8), t.as_tensor([1, 2], dtype=t.float16)),
        lambda t: (t.Tensor([1, 2]), t.Tensor(2, 3).shape, t.Tensor(), t.ones(1).new([3])),
        lambda t: (t.full_like(t.arange(2), 2.5), t.ones_like(t.arange(2), dtype=t.bool)),
        lambda t: (t.arange(2).new_ones(3), t.ones(2).new_full((1,), 2), t.ones(1).new_tensor(1)),
    ],
)
def test_factories(function):
    check(function)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_shares_memory_both_ways(dtype):
    array = np.zeros((3, 4), dtype)[:, ::2].T
    tensor = minitorch.from_numpy(array)
    assert tensor.stride() == torch.from_numpy(array).stride()
    tensor[1, 2] = 1
    assert array[1, 2] == 1
    for back in (tensor.numpy(), np.asarray(tensor), minitorch.as_tensor(array).numpy()):
        assert back.dtype == dtype and np.shares_memory(back, array)
    assert not np.shares_memory(minitorch.tensor(array).numpy(), array)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize(("source", "target"), [(minitorch, torch), (torch, minitorch)])
def test_dlpack_shares_memory(source, target, dtype):
    given = source.zeros(3, 4, dtype=getattr(source, dtype))[1:].T
    taken = target.from_dlpack(given)
    taken[2, 1] = 1
    assert (taken.stride(), taken.tolist()) == (given.stride(), given.tolist())


def test_a_tensor_of_one_element_acts_as_a_number():
    def function(t):
        count, rate = t.tensor([2]), t.tensor(0.5)
        return int(rate), float(count), bool(count), "abc"[count], round(rate.item()), rate.tolist()

    check(function)


def test_numpy_functions_take_tensors():
    x = minitorch.tensor([1.0, 4.0])
    assert np.sqrt(x).tolist() == [1, 2]
    assert (x + np.ones(2)).tolist() == [2, 5]
    assert np.stack([x, x]).shape == (2, 2)


def test_a_deque_is_read_like_a_list():
    returns = collections.deque([1.0, np.float64(2)])
    check(lambda t: (t.tensor(returns), t.Tensor(returns), t.tensor(returns).get_device()))
