"""Convolution on the device equals the CPU's reference kernel, however it is cut into chunks."""

import math
import random

import numpy as np
import pytest

import minitorch as mt
from minitorch.core.requests import SKIP, WRITE, Request
from minitorch.core.windows import Window
from minitorch.kernels.cuda import columns, convolution, geometry
from minitorch.ops.generated import functions as table

WINDOW = Window((7, 6), (4, 6), (3, 3), (2, 1), (1, 1), (1, 1))


def integers(shape, dtype=mt.float32, reach=3):
    """Their sums are exact in any order."""
    values = np.random.default_rng(sum(shape)).integers(-reach, reach + 1, shape)
    return mt.from_numpy(values).to(dtype)


def assert_equal(ours, expected):
    for got, wanted in zip(ours, expected, strict=True):
        assert got.is_cuda and got.stride() == wanted.stride()
        mt.testing.assert_close(got.cpu(), wanted, rtol=0, atol=0)


def all_passes(device, x, w, options, dtype=mt.float32, view=lambda tensor: tensor):
    """A convolution and its transpose, with the gradients of both."""
    shapes = (x, w, w[:1], x[1:2])
    x, w, b, c = (integers(shape, dtype).to(device) for shape in shapes)
    x, w, b, c = leaves = [t.requires_grad_() for t in (view(x), view(w), b, c)]
    y = getattr(mt, f"conv{x.ndim - 2}d")(x, w, b, **options)
    extra = [stride - 1 for stride in options["stride"]]
    z = getattr(mt, f"conv_transpose{x.ndim - 2}d")(y, w, c, output_padding=extra, **options)
    gradients = mt.autograd.grad(z, leaves, integers(z.shape, dtype, 1).to(device))
    return [y.detach(), z.detach(), *[gradient.contiguous() for gradient in gradients]]


def random_problem(seed):
    draw = random.Random(seed).randint
    rank, groups = draw(1, 3), draw(1, 3)

    def per_axis(low, high):
        return tuple(draw(low, high) for _ in range(rank))

    kernel, dilation, extra = per_axis(1, 3), per_axis(1, 2), per_axis(1, 8 - 2 * rank)
    sizes = [d * (k - 1) + e for k, d, e in zip(kernel, dilation, extra, strict=True)]
    batch, channels, filters = (draw(1, 3) for _ in range(3))
    options = {"stride": per_axis(1, 3), "padding": per_axis(0, 3), "dilation": dilation}
    x, w = (batch, channels * groups, *sizes), (filters * groups, channels, *kernel)
    return x, w, options | {"groups": groups}


@pytest.mark.parametrize("chunk_bytes", [1, 700, 4000, 2**20])
def test_every_pass_in_chunks_of_any_size(cuda, monkeypatch, chunk_bytes):
    monkeypatch.setattr(convolution, "CHUNK_BYTES", chunk_bytes)
    for seed in range(chunk_bytes, chunk_bytes + 15):
        problem = random_problem(seed)
        expected = [result.float() for result in all_passes("cpu", *problem, mt.float64)]
        assert_equal(all_passes("cuda", *problem), expected)


PROBLEM = (3, 4, 7, 6), (6, 2, 3, 2), {"stride": (2, 1), "padding": (1, 0), "groups": 2}


@pytest.mark.parametrize("dtype", [mt.float64, mt.float16])
def test_other_floats(cuda, dtype):
    assert_equal(all_passes("cuda", *PROBLEM, dtype), all_passes("cpu", *PROBLEM, dtype))


@pytest.mark.parametrize(
    "view",
    [
        lambda t: t.contiguous(memory_format=mt.channels_last),
        lambda t: t.mT.contiguous().mT,
        lambda t: t[:1].expand(t.shape),
    ],
)
def test_operands_with_any_strides(cupy, view):
    assert_equal(all_passes("cuda", *PROBLEM, view=view), all_passes("cpu", *PROBLEM, view=view))


def test_64_bit_indices_give_the_same(cupy, monkeypatch):
    monkeypatch.setattr(geometry, "LARGEST_INT32_INDEX", 0)
    assert_equal(all_passes("cuda", *PROBLEM), all_passes("cpu", *PROBLEM))


def test_an_empty_batch(cupy):
    problem = ((0, 4, 7, 6), *PROBLEM[1:])
    assert_equal(all_passes("cuda", *problem), all_passes("cpu", *problem))


@pytest.mark.parametrize("dtype", [mt.int16, mt.int64])
def test_integer_sums_are_exact_and_wrap(cupy, dtype):
    x, w, y = (integers(s, dtype, 32000) for s in [(2, 4, 7, 6), (6, 2, 3, 3), (2, 6, 4, 6)])

    def passes(x, w, y):
        return [
            table._convolution(x, w, None, WINDOW, 2),
            table._convolution_transpose(y, w, None, WINDOW, 2),
            table._convolution_weight(y, x, WINDOW, 2),
        ]

    assert_equal(passes(x.cuda(), w.cuda(), y.cuda()), passes(x, w, y))


@pytest.mark.parametrize(
    "kinds", ["add,add,add", "skip,add,write", "write,skip,skip", "skip,skip,add"]
)
def test_requests_are_honoured(cupy, monkeypatch, kinds):
    monkeypatch.setattr(convolution, "CHUNK_BYTES", 2000)
    operands = [integers(shape) for shape in [(2, 6, 4, 6), (2, 4, 7, 6), (6, 2, 3, 3)]]
    gradients = table._convolution_backward(*operands, WINDOW, 2)
    requests = tuple(
        {"skip": SKIP, "write": WRITE, "add": Request("add", mt.ones_like(like).cuda())}[kind]
        for kind, like in zip(kinds.split(","), gradients, strict=True)
    )
    with mt.profiler.trace() as events:
        results = table._convolution_backward(*[x.cuda() for x in operands], WINDOW, 2, requests)
    assert (events[-1].backend, events[-1].request) == ("cuda", kinds)
    for request, result, gradient in zip(requests, results, gradients, strict=True):
        if request.wanted:
            assert_equal([result], [gradient + request.adds])
        else:
            assert result is None


def test_results_with_a_bias_are_added_to_a_target(cupy):
    x, w, y = (integers(shape) for shape in [(2, 4, 7, 6), (6, 2, 3, 3), (2, 6, 4, 6)])
    for op, source, like in [(table._convolution, x, y), (table._convolution_transpose, y, x)]:
        bias, target = integers(like.shape[1:2]), like.cuda()
        assert (
            op(source.cuda(), w.cuda(), bias.cuda(), WINDOW, 2, (Request("add", target),)) is target
        )
        assert_equal([target], [like + op(source, w, bias, WINDOW, 2)])


def test_one_large_image_is_cut_too(cupy, monkeypatch):
    sizes = []
    monkeypatch.setattr(convolution, "CHUNK_BYTES", 2**14)
    monkeypatch.setattr(columns, "im2col", lambda images, matrix, window: sizes.append(matrix.size))
    mt.conv2d(integers((1, 3, 50, 300)).cuda(), integers((2, 3, 3, 3)).cuda())
    assert sum(sizes) == math.prod((27, 48, 298)) and max(sizes) * 4 <= 2**14
