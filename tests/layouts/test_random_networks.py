"""Random networks that stay blocked for long, on every instruction set, against PyTorch."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from oracle import assert_same

import minitorch


class Program:
    """Makes the same choices under either library, for they depend on the seed and shapes alone."""

    def __init__(self, lib, seed, look_at=None):
        self.lib, self.f, self.look_at = lib, lib.nn.functional, look_at
        self.choices, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.leaves, self.seen, self.images = [], [], []

    def constant(self, *shape):
        return self.lib.from_numpy(self.numbers.standard_normal(shape, dtype=np.float32))

    def leaf(self, *shape, scale=1.0):
        self.leaves.append((self.constant(*shape) * scale).requires_grad_())
        return self.leaves[-1]

    def twin(self, x):
        return self.choices.choice([y for y in self.images if y.shape == x.shape])

    def convolve(self, x):
        channels, size = self.choices.choice([3, 16, 17, 24]), self.choices.choice([1, 3])
        weight = self.leaf(channels, x.shape[1], size, size, scale=x.shape[1] ** -0.5 / size)
        bias = self.leaf(channels) if self.choices.random() < 0.5 else None
        return self.f.conv2d(x, weight, bias, self.choices.choice([1, 1, 2]), size // 2)

    def normalize(self, x):
        weight, bias = self.leaf(x.shape[1]), self.leaf(x.shape[1])
        return self.f.batch_norm(x, None, None, weight, bias, training=True, eps=0.1)

    def pool(self, x):
        return self.choices.choice([self.f.max_pool2d, self.f.avg_pool2d])(x, 3, 1, 1)

    def activate(self, x):
        return self.choices.choice([self.lib.tanh, self.lib.relu, self.lib.sigmoid, self.f.silu])(x)

    def combine(self, x):
        other = self.choices.choice(
            [self.twin(x), self.leaf(x.shape[1], 1, 1), x.mean((2, 3), True)]
        )
        return self.choices.choice([self.lib.add, self.lib.sub, self.lib.mul])(x, other)

    def join(self, x):
        return self.lib.cat([x, self.twin(x)], 1 if x.shape[1] < 30 else 0)

    def view(self, x):
        return self.choices.choice(
            [
                lambda: x[:, x.shape[1] // 3 :],
                lambda: x[..., ::2, :],
                lambda: x.transpose(2, 3),
                lambda: x.view(x.shape),
                lambda: x.narrow(1, 0, x.shape[1] // 2 + 1),
                lambda: x.contiguous(memory_format=self.lib.channels_last),
            ]
        )()

    def overwrite(self, x):
        """Through the tensor or a view of it, so that its aliases change too."""
        target = self.view(x) if self.choices.random() < 0.6 else x
        self.choices.choice(
            [
                lambda: target.mul_(0.5),
                lambda: target.add_(self.leaf(*target.shape[2:])),
                lambda: target.tanh_(),
                lambda: target[0].copy_(self.leaf(*target.shape[1:])),
                lambda: target.__setitem__((slice(None), [0]), self.leaf(*target.shape[2:])),
            ]
        )()
        return x

    def copy(self, x):
        return x.clone()

    def hook(self, x):
        x = x * 1  # PyTorch drops a view's hooks once it is written to
        scale = self.choices.choice([None, 2])
        x.register_hook(lambda grad: self.seen.append(grad) if scale is None else grad * scale)
        return x

    def forward(self):
        self.images.append(self.convolve(self.leaf(2, self.choices.choice([1, 3, 5, 17]), 7, 6)))
        steps = [
            self.convolve,
            self.convolve,
            self.normalize,
            self.pool,
            self.activate,
            self.combine,
        ]
        steps += [self.join, self.view, self.overwrite, self.overwrite, self.copy, self.hook]
        for number in range(10):
            self.images.append(self.choices.choice(steps)(self.choices.choice(self.images[-3:])))
            if number == self.look_at:
                self.images[-1].detach().numpy()
        return sum((x * self.constant(*x.shape)).sum() for x in self.images[-4:])

    def run(self):
        try:
            self.forward().backward()
        except RuntimeError as error:
            if "modified by an inplace operation" not in str(error):
                raise
            return None
        gradients = [x.grad if x.grad is not None else x * 0 for x in self.leaves]
        # A bias before batch norm has a true gradient of zero. So each gradient gets one more
        # element, a hundredth of the largest, and its rounding errors are measured against that.
        floor = self.lib.stack([g.abs().max() for g in gradients]).max().reshape(1) / 100
        gradients = [self.lib.cat([g.flatten(), floor]) for g in gradients]
        hooked = sorted(self.seen, key=lambda grad: (grad.shape, round(float(grad.abs().sum()))))
        return {"images": self.images, "gradients": gradients, "hooked": hooked}


def compare(seed):
    theirs, ours = Program(torch, seed).run(), Program(minitorch, seed).run()
    if theirs is None:  # it saves more than we do, so we may succeed; then the answer must be right
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
            theirs = Program(torch, seed).run()
        if ours is None:
            return
    assert ours is not None
    assert_same(ours, theirs, tolerance=5e-4)


@pytest.mark.parametrize("seed", range(60))
def test_programs_agree_with_pytorch(isa, seed):
    compare(seed)


@pytest.mark.slow
def test_many_programs_agree_with_pytorch():
    for seed in range(60, 2000):
        compare(seed)


def as_pytorch(found):
    return {key: [torch.tensor(x.detach().numpy()) for x in xs] for key, xs in found.items()}


@pytest.mark.parametrize("seed", range(30))
def test_looking_at_any_one_activation_changes_no_gradient(seed):
    unwatched = Program(minitorch, seed).run()
    for position in range(10):
        watched = Program(minitorch, seed, look_at=position).run()
        assert (watched is None) == (unwatched is None)
        if watched:
            assert_same(watched, as_pytorch(unwatched))


def test_several_python_threads_may_compute_at_once():
    def run(seed):
        found = Program(minitorch, seed).run()
        return found and [gradient.tolist() for gradient in found["gradients"]]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(40))) == list(map(run, range(40)))
