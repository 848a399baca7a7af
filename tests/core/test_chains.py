"""Steps wait for each other and run in tiles, which must show in speed alone."""

import contextlib
import ctypes
import math
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from layouts.program import read
from native_arrays import threads
from oracle import check, through_convolution

import minitorch as mt
import minitorch.nn.functional as F
from minitorch import _native

MOST_KEPT = 8 << 20  # bytes, as the manual says
waiting = _native.core.count_waiting_steps


@contextlib.contextmanager
def chains(least_nanoseconds, tile_bytes=256):
    """With 0 the smallest step waits, and with infinity none does."""
    _native.core.finish_chains()
    before = _native.core.set_chain_limits(least_nanoseconds, tile_bytes)
    try:
        yield
    finally:
        _native.core.set_chain_limits(*before)


def rolled(x, dim):
    half = x.shape[dim] // 2
    return mt.cat([-x.narrow(dim, half, x.shape[dim] - half), x.narrow(dim, 0, half)], dim)


def written(x, write):
    write(x := x.clone())
    return x


def through_numpy(x):
    alias = x.detach().float().numpy()
    result = x * mt.from_numpy(alias).to(x.dtype).clone()
    return result + mt.from_numpy(alias.copy()).to(x.dtype)


# Each takes two tensors of one shape, a square matrix for their rows, and a dimension.
STEPS = [
    lambda a, b, w, d: a + b,
    lambda a, b, w, d: a * b.tanh(),
    lambda a, b, w, d: 0.5 * a * (1 + mt.tanh(0.8 * (a + 0.04 * a**3))),
    lambda a, b, w, d: F.silu(a) * b,
    lambda a, b, w, d: a.relu(),
    lambda a, b, w, d: a * w[0],
    lambda a, b, w, d: a - b.narrow(d, 1, 1),
    lambda a, b, w, d: mt.where(a > b, a, b / 2),
    lambda a, b, w, d: a.masked_fill(w[1] > 0, -3).softmax(d),
    lambda a, b, w, d: a * mt.rsqrt(a.square().mean(d, keepdim=True) + 1),
    lambda a, b, w, d: a * b.relu().norm(dim=d, keepdim=True).tanh(),
    lambda a, b, w, d: a + b.relu().var(d, keepdim=True),
    lambda a, b, w, d: a - b.mean(),
    lambda a, b, w, d: a + b.mean((0, 1)),
    lambda a, b, w, d: a - b.amax(d, keepdim=True),
    lambda a, b, w, d: a.cumsum(d) / a.shape[d],
    lambda a, b, w, d: F.layer_norm(a, a.shape[-1:], w[2], w[3]),
    lambda a, b, w, d: F.linear(a, w, w[1]),
    lambda a, b, w, d: F.gelu(a @ w),
    lambda a, b, w, d: (a @ b.mT).softmax(-1) @ a,
    lambda a, b, w, d: rolled(a, d),
    lambda a, b, w, d: a.flip(d) + a,
    lambda a, b, w, d: a.transpose(0, d).contiguous().transpose(0, d),
    lambda a, b, w, d: a.transpose(1, 2).reshape(a.shape) * b,
    lambda a, b, w, d: F.pad(a, (1, 0))[..., :-1] + b,
    lambda a, b, w, d: a.double().sin().to(a.dtype),
    lambda a, b, w, d: a.bfloat16().add(1).to(a.dtype),
    lambda a, b, w, d: written(a, lambda x: x.add_(b).clamp_(-2, 2)),
    lambda a, b, w, d: written(a, lambda x: x.narrow(d, 1, 1).copy_(b.narrow(d, 0, 1))),
    lambda a, b, w, d: written(a, lambda x: x[1:].add_(x[:-1])),
    lambda a, b, w, d: (a + 1, b.data.mul_(0.5))[0],
    lambda a, b, w, d: (a @ w, w.data.neg_())[0],
    lambda a, b, w, d: (a * 2, a.data.select(d, 0).zero_())[0],
    lambda a, b, w, d: through_numpy(a),
    lambda a, b, w, d: through_convolution(mt, a.float()).to(a.dtype),
    lambda a, b, w, d: (
        F.batch_norm(through_convolution(mt, a.float()), None, None, training=True)
        .add_(b)
        .relu_()
        .to(a.dtype)
    ),
]
SHAPES = [(8, 4, 6, 16), (16, 20, 3, 5), (12, 6, 9, 40), (7, 16, 4, 33), (4, 32, 8, 72)]


def run_program(seed):
    """The bytes of the values that it has kept, and of all gradients. Also the longest chain."""
    draw, rng, seen, longest = random.Random(seed), np.random.default_rng(seed), [], 0
    shape = draw.choice(SHAPES)
    dtype = draw.choice([mt.float32] * 3 + [mt.float64, mt.bfloat16])
    values = [rng.standard_normal(shape), rng.standard_normal(shape)]
    values.append(rng.standard_normal(shape[-1:] * 2) / shape[-1] ** 0.5)
    leaves = [mt.tensor(x, dtype=dtype, requires_grad=seed % 4 > 0) for x in values]
    kept = leaves[:2]
    for _ in range(draw.randint(4, 12)):
        kept.append(draw.choice(STEPS)(kept[-1], draw.choice(kept), leaves[2], draw.randrange(4)))
        longest = max(longest, waiting())
        if kept[-1].requires_grad and draw.random() < 0.1:
            kept[-1].register_hook(seen.append)
        if draw.random() < 0.6:
            del kept[draw.randrange(len(kept) - 1)]
    loss = (kept[-1] - kept[0]).square().mean()
    if loss.requires_grad:
        if draw.random() < 0.3:
            grads = mt.autograd.grad(loss, leaves, create_graph=True, allow_unused=True)
            loss = loss + sum(grad.square().mean() for grad in grads if grad is not None)
        loss.backward()
    grads = [leaf.grad for leaf in leaves if leaf.grad is not None]
    return [read(x).tobytes() for x in (loss, *kept, *grads, *seen)], longest


def check_programs(seeds):
    longest = []
    for seed in seeds:
        with threads(1 + seed % 3):
            with chains(math.inf):
                expected, none = run_program(seed)
            with chains(0, 64 << seed % 7):
                found, length = run_program(seed)
        assert (found, none) == (expected, 0), f"program {seed}"
        longest.append(length)
    assert np.median(longest) >= 4


def test_random_programs_give_the_same_bits_with_and_without(isa):
    check_programs(range(120))


@pytest.mark.slow
def test_many_random_programs():
    check_programs(range(120, 3000))


def test_threads_may_mix_their_steps_in_one_chain():
    with chains(math.inf):
        expected = [run_program(seed)[0] for seed in range(40)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with chains(0), ThreadPoolExecutor(4) as pool:
            assert [found for found, _ in pool.map(run_program, range(40))] == expected
    finally:
        sys.setswitchinterval(interval)


def large(*shape):
    x = mt.randn(shape or (512, 512))
    _native.core.finish_chains()
    return x


WRITTEN_OUT = {
    "gelu": (8, lambda x, w: 0.5 * x * (1 + mt.tanh(0.8 * (x + 0.04 * x**3)))),
    "rms norm": (6, lambda x, w: w[0] * (x * mt.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5))),
    "rotary": (5, lambda x, w: x * w[0] + rolled(x, -1) * w[1]),
    "gated": (4, lambda x, w: F.silu(F.linear(x, w)) * F.linear(x, w, w[0])),
    "masked softmax": (3, lambda x, w: (x / 8).masked_fill(w[0] > 0, -math.inf).softmax(-1)),
    "dropout": (2, lambda x, w: x + F.dropout(x)),
    "loss": (4, lambda x, w: (x - w[0]).square().mean()),
}


@pytest.mark.parametrize("name", WRITTEN_OUT)
def test_what_people_write_out_takes_one_pass(name):
    length, function = WRITTEN_OUT[name]
    with threads(2):
        function(large(2048, 128), large(128, 128))
        assert waiting() == length


def test_a_norm_a_sum_and_an_activation_of_blocked_data_take_one_pass():
    x = through_convolution(mt, large(8, 32, 32, 32))
    with threads(2):
        y = F.batch_norm(x, None, None, training=True).add_(x).relu_()
        assert (waiting(), y.format) == (3, "nChw16c")


def test_memory_that_others_can_reach_is_never_used_late():
    array = np.ones((512, 512), np.float32)
    shared, viewed, pointed = large().fill_(1).share_memory_(), large().fill_(1), large().fill_(1)
    aliases = [array, shared.numpy(), np.from_dlpack(viewed)]
    pointer = ctypes.cast(pointed.data_ptr(), ctypes.POINTER(ctypes.c_float))
    aliases.append(np.ctypeslib.as_array(pointer, (512, 512)))
    for x, alias in zip([mt.from_numpy(array), shared, viewed, pointed], aliases, strict=True):
        y = x + 1
        alias[...] = 5
        x.mul_(2)
        assert (alias == 10).all() and (y == 2).all()


def test_an_alias_that_is_taken_later_finds_the_chain_done():
    x = large().fill_(1)
    y = x + 1
    assert waiting()
    x.numpy()[...] = 5
    assert (y == 2).all()


def test_errors_come_at_the_call():
    x = large()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        (x * 0).long() // (x * 0).long()
    with pytest.raises(IndexError, match="out of bounds"):
        F.cross_entropy(x * 2, mt.full((512,), 512))


def test_a_chain_keeps_little_alive():
    _native.empty_cache()  # or a block may be larger than was asked for
    total = large(1024, 1024)
    before = _native.memory_use()[0]
    for _ in range(100):
        total = total * 0.5 + mt.rand(1024, 1024)
        assert _native.memory_use()[0] - before <= 4 * total.nbytes + MOST_KEPT  # 3 are needed
        assert waiting() <= 32


def test_a_step_keeps_the_mode_of_its_call():
    tiny = large().fill_(1e-30)
    kept = tiny * 1e-10
    mt.set_flush_denormal(True)
    try:
        flushed = tiny * 1e-10
    finally:
        mt.set_flush_denormal(False)
    assert kept.all() and not flushed.any()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_finds_the_results():
    y = large().fill_(1) * 3
    assert waiting()
    if (child := os.fork()) == 0:
        os._exit(int(y.mean()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


# Some drafts change with the size, and the operator samples are all small.
LARGE = {
    "sums": lambda t, x, w: x.sum(0) + x.mean((0, 1)) + x.double().sum((0, 1)).to(x.dtype),
    "scans": lambda t, x, w: x.cumsum(0) / 8 + (1 + x / 64).cumprod(0) + x.logcumsumexp(0),
    "extremes": lambda t, x, w: x.amax(0) + x.logsumexp(0) + (1 + x / 64).prod(0),
    "moments": lambda t, x, w: x.var(0) + x.norm(dim=0) + x.std((0, 1)),
    "products": lambda t, x, w: (t.nn.functional.linear(x, w / 8, w[0]) @ x.mT / 8).softmax(-1),
    "copies": lambda t, x, w: t.cat([x.flip(0), -x], -1).transpose(0, 1).contiguous() * 2,
}


@pytest.mark.parametrize("name", LARGE)
def test_large_operands_agree_with_pytorch(name):
    check(LARGE[name], (256, 12, 40), (40, 40), dtype="float64")
