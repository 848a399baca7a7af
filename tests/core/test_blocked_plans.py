"""Plans whose slots are the values of blocked tensors."""

import itertools
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import minitorch as mt
from minitorch import _native
from minitorch.core import buffers
from minitorch.core.tensor import from_blocked

F = mt.nn.functional


def images(t, channels=20):
    """Blocked in minitorch, and exact: they are small integers."""
    x = (t.arange(2 * 8 * 36).reshape(2, 8, 6, 6) % 7 - 3).float().requires_grad_()
    weight = (t.arange(channels * 8).reshape(channels, 8, 1, 1) % 5 - 2).float()
    return x, t.conv2d(x, weight)


def test_a_step_of_a_conv_net_runs_no_kernel_in_python():
    nn = mt.nn
    layers = [nn.Conv2d(3, 24, 3), nn.BatchNorm2d(24), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(24, 24, 3, groups=24), nn.GroupNorm(2, 24), nn.SiLU(), nn.AvgPool2d(2)]
    model, x = nn.Sequential(*layers, nn.Upsample(scale_factor=2)), mt.randn(4, 3, 30, 30)
    files = set()
    for watch in [None] * 3 + [lambda frame, *_: files.add(frame.f_code.co_filename)]:
        sys.setprofile(watch)
        try:
            y = model(x)
            y.backward(y.detach() * 2)
        finally:
            sys.setprofile(None)
    assert y.format == "nChw16c"
    assert files and not [name for name in files if "/kernels/" in name or "/planning/" in name]


OPS = {
    "product": lambda t, h: h * h,
    "in place": lambda t, h: (h + 1).mul_(h),
    "clamp in place": lambda t, h: t.nn.functional.hardtanh_(h + 1, -2, 2),
    "convolution": lambda t, h: t.conv2d(h, t.ones(5, 20, 3, 3, requires_grad=True)),
    "pooling": lambda t, h: t.max_pool2d(h, 2) * 2,
    "norm": lambda t, h: t.nn.functional.batch_norm(h, t.zeros(20), t.full((20,), 3.0), eps=1.0),
}


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_a_hook_may_make_an_operand_plain_after_its_plan_is_found(op):
    def looked_at(tensor):
        tensor.detach().numpy()
        return tensor

    def run(t):
        x, h = images(t)
        with t.autograd.graph.saved_tensors_hooks(looked_at, looked_at):
            y = op(t, h)
        return y.tolist(), t.autograd.grad(y.sum(), x)[0].tolist()

    expected = run(torch)
    assert [run(mt) for _ in range(3)] == [expected] * 3


def test_threads_share_a_tensor_that_one_of_them_makes_plain():
    def read(task):
        h, looks = task
        return h.numpy().sum() if looks else F.avg_pool2d(h * 4, 2).sum().item()

    with mt.no_grad(), ThreadPoolExecutor(4) as pool:
        tensors = [F.interpolate(images(mt, 64)[1], scale_factor=4) for _ in range(40)]
        sums = set(pool.map(read, [(h, turn == 2) for h in tensors for turn in range(4)]))
    assert sums == {16 * images(torch, 64)[1].sum().item()}


@pytest.mark.parametrize("write", [lambda y: y.sub_(3), lambda y: y.numpy().__isub__(3)])
def test_a_write_outdates_the_signs(write):
    def run(t, writes):
        x, h = images(t)
        y = h.relu()
        if writes:
            write(y.data)
        return t.autograd.grad(y, x, h.detach() + 1)[0].tolist()

    for writes in (False, False, False, True, True, False):
        assert run(mt, writes) == run(torch, writes)


def test_values_of_another_size_are_refused():
    h = images(mt)[1].detach()
    h._blocked().values = buffers.new_tensor((1, 1, 1, 1, 16), mt.float32)
    with pytest.raises(ValueError, match="the specs of its plan"):
        h * 2


def test_blocks_outside_the_slots_are_refused():
    spec = mt.ones(1)._spec
    body = _native.core.steps([spec], 1, [], [], False, False)
    for blocks in [(1, spec, None, None)], [(0, spec, None, 0)], [(0, spec, None, 1)]:
        with pytest.raises(ValueError, match="blocks are in slots"):
            _native.core.steps([spec], 1, [], [], False, False, blocks, body)


SHAPES = [
    (2, 20, 3, 4),
    (2, 1, 3, 4),
    (1, 20, 1, 1),
    (2, 20, 1, 4),
    (20, 3, 1),
    (3, 4),
    (1, 3, 4),
    (),
]


@pytest.mark.parametrize("name", ["mul", "mul_", "lt", "lt_"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_formula_in_any_mix_of_formats_and_dtypes(name, shape):
    def operand(t, shape, dtype, in_blocks):
        x = (t.arange(math.prod(shape)).reshape(shape) % 9 - 4).to(getattr(t, dtype))
        is_blocked = t is mt and in_blocks and len(shape) > 2
        return from_blocked(buffers.to_blocked(x._plain_array())) if is_blocked else x

    dtypes = ["float32", "bfloat16", "float64"]
    for first, second, *formats in itertools.product(dtypes, [*dtypes, "bool"], (0, 1), (0, 1)):
        (a, b), (x, y) = (
            (operand(t, SHAPES[0], first, formats[0]), operand(t, shape, second, formats[1]))
            for t in (mt, torch)
        )
        before = a.format, b.format
        ours, theirs = getattr(a, name)(b), getattr(x, name)(y)
        assert (a.format, b.format) == before
        if lanes := ours._blocked():
            assert not lanes.array[:, -1, ..., 4:].any()
        assert (ours.dtype.name, ours.tolist()) == (str(theirs.dtype)[6:], theirs.tolist())
