"""Datasets, samplers, collation and the DataLoader in one process, against PyTorch."""

import collections
import itertools

import numpy as np
import pytest
import torch
from oracle import assert_same, check, check_raises

import minitorch
from minitorch.utils import data

Point = collections.namedtuple("Point", "x y")


def table(t, rows=10):
    return t.utils.data.TensorDataset(t.rand(rows, 3, 2), t.arange(rows))


def two_passes(t, iterable):
    """What two passes give, and where they leave the default generator."""
    return len(iterable), list(iterable), list(iterable), t.rand(1)


@pytest.mark.parametrize("batch_size", [None, 1, 4, 5, 16])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("own_generator", [False, True])
def test_loader_order_and_stream(batch_size, shuffle, own_generator):
    def run(t):
        generator = t.Generator().manual_seed(3) if own_generator else None
        options = {"drop_last": batch_size == 4, "generator": generator}
        return two_passes(t, t.utils.data.DataLoader(table(t), batch_size, shuffle, **options))

    check(run)


SAMPLERS = {
    "longer": lambda d, g: d.RandomSampler(range(7), num_samples=17, generator=g),
    "replacement": lambda d, g: d.RandomSampler(range(7), True, 70, g),
    "replacement_even": lambda d, g: d.RandomSampler(range(7), True, 64, g),
    "subset": lambda d, g: d.SubsetRandomSampler([5, 1, 8, 3], g),
    "weighted": lambda d, g: d.WeightedRandomSampler([0.1, 2, 0, 1, 3], 20, generator=g),
    "weighted_once": lambda d, g: d.WeightedRandomSampler([0.1, 2, 4, 1, 3], 3, False, g),
    "batches": lambda d, g: d.BatchSampler(d.RandomSampler(range(7), generator=g), 3, True),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_samplers(name):
    check(lambda t: two_passes(t, SAMPLERS[name](t.utils.data, None)))
    check(lambda t: two_passes(t, SAMPLERS[name](t.utils.data, t.Generator().manual_seed(1))))


def test_sampling_is_lazy():
    def run(t):
        sampler = t.utils.data.RandomSampler(range(10), True, 10**10)
        loader = t.utils.data.DataLoader(table(t), 4, sampler=sampler)
        return len(loader), list(itertools.islice(loader, 3))

    check(run)


@pytest.mark.parametrize("size", [0, 2, 10, 11])
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("shuffle", [False, True])
def test_distributed_sampler(size, drop_last, shuffle):
    def share(t, rank):
        sampler = t.utils.data.DistributedSampler(range(size), 5, rank, shuffle, 7, drop_last)
        sampler.set_epoch(2)
        return two_passes(t, sampler)

    check(lambda t: [share(t, rank) for rank in range(5)])


@pytest.mark.parametrize("lengths", [[3, 8], [0.3, 0.3, 0.4], [11, 0]])
def test_random_split(lengths):
    check(lambda t: [part.indices for part in t.utils.data.random_split(range(11), lengths)])


def test_joined_datasets():
    def run(t):
        joined = table(t, 3) + table(t, 4)
        stacked = t.utils.data.StackDataset(a=joined, b=range(7))
        return joined[-2], list(t.utils.data.DataLoader(stacked, 4))

    check(run)


@pytest.mark.parametrize("batch_size, drop_last", [(None, False), (3, False), (3, True)])
def test_iterable_datasets(batch_size, drop_last):
    def run(t):
        class Stream(t.utils.data.IterableDataset):
            def __iter__(self):
                return iter(np.arange(4))

            def __len__(self):
                return 4

        loader = t.utils.data.DataLoader(Stream() + Stream(), batch_size, drop_last=drop_last)
        return two_passes(t, loader)

    check(run)


SAMPLES = [
    lambda t, i: (i, i / 2, i > 0, f"name {i}", b"raw"),
    lambda t, i: {"a": np.full((2, 3), i, np.float32), "b": [np.int16(i), np.float64(i)]},
    lambda t, i: Point(t.full((), i), t.ones(2, dtype=t.bfloat16) * i),
    lambda t, i: collections.OrderedDict(z=range(i, i + 2), mixed=t.tensor([i or 0.5])),
    lambda t, i: t.rand(3, 2).t(),
]


def types_of(batch):
    if isinstance(batch, dict | list | tuple):
        items = batch.values() if isinstance(batch, dict) else batch
        return [type(batch).__name__, *map(types_of, items)]
    return type(batch).__name__


@pytest.mark.parametrize("sample", SAMPLES)
def test_collation(sample):
    def run(t):
        batch = t.utils.data.default_collate([sample(t, i) for i in range(3)])
        single = t.utils.data.default_convert(sample(t, 1))
        return batch, single, types_of(batch), types_of(single)

    check(run)


def test_gradients_flow_through_a_loader():
    check(lambda t, x: list(t.utils.data.DataLoader(t.utils.data.TensorDataset(x), 2)), (5, 3))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t, d: d.default_collate([t.ones(2), t.ones(3)]),
        lambda t, d: d.default_collate([[1], [1, 2]]),
        lambda t, d: d.default_collate([None]),
        lambda t, d: d.default_collate([np.array(["a"])]),
        lambda t, d: d.TensorDataset(t.ones(2), t.ones(3)),
        lambda t, d: d.random_split(range(5), [2, 2]),
        lambda t, d: d.DataLoader([], shuffle=True),
        lambda t, d: d.DataLoader([1], 0),
        lambda t, d: d.DataLoader([1], None, drop_last=True),
        lambda t, d: d.DataLoader([1], shuffle=True, sampler=[0]),
        lambda t, d: d.DataLoader([1], 2, batch_sampler=[[0]]),
        lambda t, d: d.DataLoader([1], num_workers=-1),
        lambda t, d: d.DataLoader([1], persistent_workers=True),
        lambda t, d: d.DataLoader(d.ChainDataset([]), shuffle=True),
        lambda t, d: setattr(d.DataLoader([1]), "batch_size", 2),
        lambda t, d: list(d.DataLoader(table(t), sampler=[10])),
        lambda t, d: d.ConcatDataset([[1], [2]])[2],
        lambda t, d: d.DistributedSampler([1], 2, 2),
    ],
)
def test_mistakes(mistake):
    check_raises(lambda t: mistake(t, t.utils.data))


@pytest.mark.parametrize("indices", [list, np.array, minitorch.tensor])
def test_a_batch_of_tensors_is_fetched_in_one_step(indices, monkeypatch):
    x = minitorch.rand(3, 10).t()
    dataset = data.Subset(data.Subset(data.TensorDataset(x), indices([9, 2, -3, 4])), [2, 0, 1])
    expected = torch.from_numpy(x.numpy()[[-3, 9, 2]])
    monkeypatch.setattr(minitorch.Tensor, "__getitem__", None)
    [[batch]] = data.DataLoader(dataset, 3)
    assert_same(batch, expected, 0)
    assert batch.is_contiguous()


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: data.Subset(x, range(3))])
def test_overrides_and_collate_functions_see_every_sample(wrap):
    class Doubled(data.TensorDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    class Negated(data.Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)[0]

    x = minitorch.arange(3)
    assert next(iter(data.DataLoader(wrap(Doubled(x)), 3))).tolist() == [0, 2, 4]
    negated = Negated(data.TensorDataset(x), [1, 2, 0])
    assert next(iter(data.DataLoader(wrap(negated), 3))).tolist() == [-1, -2, 0]
    assert list(data.DataLoader(wrap(data.TensorDataset(x)), 2, collate_fn=len)) == [2, 1]
