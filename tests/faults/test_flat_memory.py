"""Memory does not grow with the number of steps, or with the number of shapes seen."""

import gc
import multiprocessing
import os
import random
import resource
import sys
import threading
from pathlib import Path

import pytest
from damage import allocating_under

import minitorch as torch
import minitorch.nn.functional as F
from minitorch import _native, nn
from minitorch.utils.data import DataLoader, TensorDataset

pytestmark = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Sequential(
            *(nn.Conv2d(3, 16, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(16)),
            *(nn.ReLU(inplace=True), nn.Conv2d(16, 16, 3, padding=1), nn.MaxPool2d(2)),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
        )
        self.recurrent, self.attention = nn.GRU(16, 8), nn.MultiheadAttention(8, 2, dropout=0.1)

    def forward(self, images):
        steps = self.recurrent(self.conv(images).mean(2).permute(2, 0, 1))[0]
        return self.attention(steps, steps, steps)[0][-1]


def usage():
    """Python's objects, and the megabytes that the process holds outside the bounded caches."""
    _native.core.forget_plans()
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # it keeps names of attributes
    garbage = gc.collect()  # which also empties Python's free lists
    _native.empty_cache()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return sys.getallocatedblocks() + garbage, pages * resource.getpagesize() / 2**20


def growth(batches, warm_up, steps):
    """The collector is off, so a cycle counts as a leak."""
    model = Net()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
    gc.disable()
    try:
        for step, (images, labels) in zip(range(warm_up + steps), batches, strict=False):
            if step == warm_up:
                gc.collect()
                before = usage()
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        return [late - early for early, late in zip(before, usage(), strict=True)]
    finally:
        gc.enable()


@pytest.mark.parametrize("steps", [400, pytest.param(10_000, marks=pytest.mark.slow)])
def test_over_many_steps(steps):
    dataset = TensorDataset(torch.randn(8, 3, 6, 6), torch.randint(8, (8,)))
    loader = DataLoader(dataset, 2, shuffle=True)
    objects, megabytes = growth((batch for _ in range(steps) for batch in loader), 100, steps)
    assert objects < steps / 2
    assert megabytes < 8


@pytest.mark.slow
def test_over_shapes_that_keep_changing():
    def batches(rng):
        while True:
            count = rng.randint(2, 4)
            images = torch.randn(count, 3, rng.randint(2, 70), rng.randint(2, 70))
            yield images, torch.randint(8, (count,))

    objects, megabytes = growth(batches(random.Random(0)), 2000, 4000)
    assert objects < 2000
    assert megabytes < 16


def test_the_allocator_keeps_little_over_sizes_that_keep_changing():
    rng = random.Random(0)
    _native.empty_cache()
    held = _native.memory_use()[0]
    for _ in range(5000):
        torch.empty(int(2 ** rng.uniform(8, 22)))
        assert sum(_native.memory_use()) <= 1.5 * (held + 2**24) + 2**23


RECORDINGS = {
    "pad": lambda sound: F.pad(sound, (200, 200), "reflect"),
    "interpolate": lambda sound: F.interpolate(sound, scale_factor=0.5, mode="linear"),
    "unfold": lambda sound: F.unfold(sound[None], (1, 4), stride=4),
    "adaptive_max_pool1d": lambda sound: F.adaptive_max_pool1d(sound, 1001),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_over_long_recordings_of_many_lengths(name):
    with allocating_under(64):
        for extra in range(60):
            RECORDINGS[name](torch.ones(1, 1, 200_000 + extra))


def test_workers_leave_nothing_behind_over_many_epochs():
    def held():
        return len(os.listdir("/proc/self/fd")), threading.active_count()

    loader = DataLoader(range(4), num_workers=2)
    list(loader)
    before = held()
    for _ in range(10):
        next(iter(loader))
        list(loader)
    assert all(late <= early for early, late in zip(before, held(), strict=True))
    assert not multiprocessing.active_children()
