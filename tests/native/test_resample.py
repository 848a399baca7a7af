import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import block, dirty, dirty_blocked, threads, unblock
from native_checks import Requested, assert_close, generators, leaf, normal, requests, thread_counts
from native_steps import run_step

sizes = st.sampled_from([(4,), (600,), (5, 4), (23, 30), (4, 6, 5)])
shapes = st.builds(lambda n, c, rest: (n, c, *rest), st.integers(0, 3), st.integers(1, 35), sizes)


def padding_table(size, amounts, mode):
    options = {"constant_values": -1} if mode == "constant" else {}
    numpy_mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    return np.pad(np.arange(size), amounts, numpy_mode, **options)[:, None], None


def linear_table(size, new_size):
    position = np.maximum((np.arange(new_size) + 0.5) * size / new_size - 0.5, 0)
    below, fraction = position.astype(np.int64), position % 1
    indices = np.stack([below, np.minimum(below + 1, size - 1)], 1)
    return indices, np.stack([1 - fraction, fraction], 1).astype(np.float32)


def as_lists(table):
    """`run_step` would take arrays for places."""
    return [None if array is None else array.tolist() for array in table]


def check(x, tables, fill, oracle, rng, kind):
    reference = leaf(x)
    expected = oracle(reference)
    y, grad = dirty_blocked(*expected.shape), normal(rng, *expected.shape)
    grad_input = Requested(kind, x.shape, blocked=True)
    options = [*map(as_lists, tables)], x.shape[1], fill
    run_step("resample_blocks", block(x), (y, False), False, *options)
    if grad_input.request:
        run_step("resample_blocks", block(grad), grad_input.request, True, *options)
    expected.backward(torch.tensor(grad))
    grad_input.check(reference.grad)
    return unblock(y, x.shape[1]), expected.detach().numpy()


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@given(shapes, st.sampled_from([0.0, 1.5, -np.inf]), generators, requests, thread_counts)
def test_padding_copies_every_bit(isa, mode, shape, fill, rng, kind, count):
    x = rng.choice(np.float32([0.1, -7, 3e38, 1e-42, -0.0, 0, np.inf, np.nan]), shape)
    amounts = rng.integers(0, 4, (len(shape) - 2, 2))
    tables = [padding_table(*axis, mode) for axis in zip(shape[2:], amounts, strict=True)]

    def oracle(tensor):
        value = fill if mode == "constant" else None
        return F.pad(tensor, amounts[::-1].ravel().tolist(), mode, value)

    with threads(count):
        y, expected = check(x, tables, fill, oracle, rng, kind)
    assert np.array_equal(y.view(np.uint32), expected.astype(np.float32).view(np.uint32))


@given(shapes, generators, requests, thread_counts)
def test_linear_interpolation_up_and_down(isa, shape, rng, kind, count):
    new_sizes = [int(rng.integers(1, 3 * size)) for size in shape[2:]]
    tables = list(map(linear_table, shape[2:], new_sizes))
    mode = ["linear", "bilinear", "trilinear"][len(shape) - 3]

    def oracle(tensor):
        return F.interpolate(tensor, new_sizes, mode=mode)

    with threads(count):
        assert_close(*check(normal(rng, *shape), tables, 0, oracle, rng, kind))


@given(generators, requests)
def test_four_taps_with_weighted_fill(isa, rng, kind):
    tables = [(rng.integers(-1, size, (9, 4)), normal(rng, 9, 4)) for size in (5, 7)]

    def oracle(tensor):
        (rows, row_weights), (columns, column_weights) = tables
        taps = F.pad(tensor, (0, 1, 0, 1), value=2)[:, :, rows][..., columns]
        weights = torch.tensor(row_weights).double(), torch.tensor(column_weights).double()
        return torch.einsum("nchiwj,hi,wj->nchw", taps, *weights)

    assert_close(*check(normal(rng, 2, 19, 5, 7), tables, 2, oracle, rng, kind))


@given(shapes, st.lists(st.integers(1, 40), max_size=3), generators, thread_counts)
def test_concatenation_and_its_gradient(isa, shape, more_channels, rng, count):
    batch, channels, *spatial = shape
    parts = [normal(rng, batch, size, *spatial) for size in [channels, *more_channels]]
    expected = np.concatenate(parts, 1)
    joined = dirty_blocked(*expected.shape)
    starts = np.cumsum([0, channels, *more_channels])[:-1]
    with threads(count):
        for part, first in zip(parts, starts, strict=True):
            run_step("copy_channels", joined, first, block(part), 0, part.shape[1])
        for part, first in zip(parts, starts, strict=True):
            piece = Requested("write", part.shape, blocked=True)
            run_step("copy_channels", piece.array, 0, joined, first, part.shape[1])
            piece.check(part, 0)
    assert np.array_equal(unblock(joined, expected.shape[1]), expected)


def test_reads_outside_the_arrays_are_refused():
    x = dirty(1, 1, 3, 16)
    for index in (-2, 3):
        with pytest.raises(ValueError, match="inside the input"):
            run_step(
                "resample_blocks", x, (dirty(1, 1, 1, 16), False), False, [([[index]], None)], 16, 0
            )
    with pytest.raises(ValueError, match="inside the source and the target"):
        run_step("copy_channels", x.copy(), 0, x, 10, 7)
