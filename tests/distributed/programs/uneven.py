"""Ranks with unequally many batches must equal one process that sees the same batches."""

import contextlib
import copy

from harness import LAST, RANK, RANKS, SIZE, close, run_checks, same_on_all_ranks
from pytest import raises

import minitorch as torch
import minitorch.distributed as dist
from minitorch import nn
from minitorch.distributed.algorithms.join import Join, Joinable, JoinHook
from minitorch.nn.parallel import DistributedDataParallel as DDP

torch.set_default_dtype(torch.float64)
RISING, FALLING = [2 * rank for rank in RANKS], [1 + SIZE - rank for rank in RANKS]


def batch(rank, step):
    return torch.randint(6, (4,), generator=torch.Generator().manual_seed(10 * rank + step))


def network(sparse=False):
    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(6, 5, sparse=sparse), nn.BatchNorm1d(5), nn.Linear(5, 2))


def train_alone(model, counts, by_all, every):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(max(counts) * every):
        busy = [rank for rank in RANKS if step < counts[rank] * every]
        for rank in busy:
            (model(batch(rank, step)).tanh().sum() / (SIZE if by_all else len(busy))).backward()
        if (step + 1) % every == 0:
            optimizer.step()
            optimizer.zero_grad()


def compare(counts, by_all=True, every=1, sparse=False, **options):
    model, alone = DDP(network(sparse), **options), network(sparse)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(2):
        with model.join(divide_by_initial_world_size=by_all):
            for step in range(counts[RANK] * every):
                syncs = (step + 1) % every == 0
                with contextlib.nullcontext() if syncs else model.no_sync():
                    model(batch(RANK, step)).tanh().sum().backward()
                if syncs:
                    optimizer.step()
                    optimizer.zero_grad()
        train_alone(alone, counts, by_all, every)
    for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
        close(ours, theirs)
    assert model.module[1].num_batches_tracked == 2 * max(counts) * every
    same_on_all_ranks(*model.state_dict().values())
    for each in (model, copy.deepcopy(model), model):  # even steps work as before
        each(batch(RANK, 0)).tanh().sum().backward()
        same_on_all_ranks(*[p.grad for p in each.parameters()])


def check_finished_ranks_add_zeros():
    compare(RISING)
    compare(FALLING, bucket_cap_mb=1e-5)


def check_finished_ranks_may_stay_out_of_the_average():
    compare(FALLING, by_all=False)
    compare(RISING, by_all=False, sparse=True)


def check_gradients_that_add_up_between_steps():
    compare(FALLING, every=2)


def check_all_ranks_may_raise_instead():
    model = DDP(network())
    expected = raises(RuntimeError, match="exhausted") if SIZE > 1 else contextlib.nullcontext()
    with expected, model.join(throw_on_early_termination=True):
        for step in range(FALLING[RANK]):
            model(batch(RANK, step)).sum().backward()


class Counter(Joinable, JoinHook):
    join_device, join_process_group = "cpu", dist.group.WORLD
    total = 0

    def join_hook(self, **kwargs):
        return self

    def __call__(self):
        Join.notify_join_context(self)
        self.main_hook(1)

    def main_hook(self, own=0):
        dist.all_reduce(count := torch.tensor(own))
        self.total += int(count)

    def post_hook(self, is_last_joiner):
        self.was_last = is_last_joiner


def check_a_joinable_of_the_users_after_the_model():
    model, counter = DDP(network()), Counter()
    with Join([model, counter]):
        for step in range(RISING[RANK]):
            model(batch(RANK, step)).sum().backward()
            counter()
    assert (counter.total, counter.was_last) == (sum(RISING), RANK == LAST)


def check_lazy_layers_need_a_first_call():
    with raises(RuntimeError, match="lazy"):
        DDP(nn.LazyLinear(2))


run_checks(globals())
