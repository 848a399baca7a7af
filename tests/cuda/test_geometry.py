"""Launch sizes, vector widths and index types."""

import numpy as np
import pytest

from minitorch.kernels.cuda import columns, geometry
from minitorch.kernels.cuda.geometry import Footprint


@pytest.mark.parametrize(
    ("threads", "blocks"), [(0, 0), (1, 1), (256, 1), (257, 2), (2**33, 2**25)]
)
def test_blocks_cover_the_threads(threads, blocks):
    assert geometry.blocks(threads) == blocks


@pytest.mark.parametrize(
    ("arrays", "width", "head"),
    [
        ([(256, 4), (512, 4)], 4, 0),
        ([(256, 8)], 2, 0),
        ([(256, 2)], 8, 0),
        ([(256, 1)], 16, 0),
        ([(260, 4), (516, 4)], 4, 3),  # a head aligns both
        ([(256, 4), (520, 4)], 2, 0),
        ([(260, 4), (524, 4)], 2, 1),
        ([(256, 4), (516, 4)], 1, 0),
        ([(256, 1), (512, 4)], 4, 0),  # the mask moves 4 bytes at a time
        ([(257, 1), (516, 4)], 4, 3),
        ([(258, 2), (512, 2)], 1, 0),
    ],
)
def test_the_widest_vector_that_one_head_aligns(arrays, width, head):
    runs = [Footprint(address, itemsize, (1,)) for address, itemsize in arrays]
    assert geometry.dense_width(runs) == (width, head)
    assert geometry.dense_width([*runs, Footprint(8, 8, (0,))]) == (width, head)


@pytest.mark.parametrize("size", [1, 2, 63, 64, 255, 256, 259, 1024, 1039, 2**31 + 5])
@pytest.mark.parametrize(("width", "head"), [(1, 0), (4, 0), (4, 3), (16, 15)])
def test_whole_warps_take_vectors_and_little_is_left(size, width, head):
    vector_threads, threads = geometry.dense_threads(size, width, head)
    in_vectors = vector_threads * geometry.VECTORS_PER_THREAD * width
    assert vector_threads % geometry.WARP == 0
    assert in_vectors + threads - vector_threads == size
    assert not in_vectors or head + in_vectors <= size
    assert size - in_vectors < head + geometry.WARP * geometry.VECTORS_PER_THREAD * width


@pytest.mark.parametrize(
    ("shape", "address", "strides", "width"),
    [
        ((5, 8), 0, (0, 1), 4),
        ((5, 8), 4, (1, 0), 4),  # one element a row needs no alignment
        ((5, 6), 0, (0, 1), 2),
        ((5, 7), 0, (0, 1), 1),
        ((5, 8), 8, (0, 1), 2),
        ((5, 8), 0, (10, 1), 2),
        ((5, 8), 0, (1, 5), 1),
        ((5, 8), 0, (16, 2), 1),
    ],
)
def test_strided_vectors_need_every_row_aligned(shape, address, strides, width):
    arrays = [Footprint(0, 4, (shape[1], 1)), Footprint(address, 4, strides)]
    assert not geometry.is_dense(arrays)
    assert geometry.strided_width(shape, arrays) == width


@pytest.mark.parametrize(
    ("shape", "strides", "expected"),
    [
        ((2, 3, 4), [(12, 4, 1), (12, 4, 1)], ((24,), [(1,), (1,)])),
        ((2, 3, 4), [(12, 1, 3), (12, 1, 3)], ((24,), [(1,), (1,)])),  # channels last
        ((2, 3, 4), [(12, 4, 1), (0, 0, 0)], ((24,), [(1,), (0,)])),
        ((2, 3, 4, 5), [(60, 20, 5, 1), (0, 1, 0, 0)], ((2, 3, 20), [(60, 20, 1), (0, 1, 0)])),
        ((3, 4), [(1, 3), (4, 1)], ((4, 3), [(3, 1), (1, 4)])),
        ((1, 5, 1), [(0, 2, 0)], ((5,), [(2,)])),
        ((), [(), ()], ((1,), [(1,), (1,)])),
    ],
)
def test_dimensions_merge(shape, strides, expected):
    assert geometry.merged(shape, strides) == expected


def test_indices_are_64_bit_when_a_count_or_an_offset_needs_it():
    assert geometry.index_type(2**30, 0, 2**30) == "int32"
    assert geometry.index_type(2**31 - 1) == "int64"  # its last block would overflow
    assert geometry.index_type(6, *geometry.reach((3, 2), (2**30, 1))) == "int64"
    assert geometry.index_type(6, *geometry.reach((3, 2), (-(2**30), 1))) == "int64"


def test_overlap_is_of_bytes():
    def overlaps(address, itemsize):
        return geometry.may_overlap(
            (4,), Footprint(64, 4, (1,)), Footprint(address, itemsize, (1,))
        )

    assert [overlaps(address, 4) for address in (48, 52, 76, 80)] == [False, True, True, False]
    assert [overlaps(address, 1) for address in (60, 61, 79, 80)] == [False, True, True, False]


@pytest.mark.parametrize("shape", [(7,), (3, 5), (2, 3, 4, 5), (1, 1, 9), (0, 3), (3, 0)])
@pytest.mark.parametrize("most", [1, 4, 5, 19, 60, 200])
def test_boxes_cover_a_shape_once_and_stay_small(shape, most):
    visits = np.zeros(shape, int)
    for box in columns.boxes(shape, most):
        assert 0 < visits[np.ix_(*box)].size <= most
        visits[np.ix_(*box)] += 1
    assert (visits == 1).all()
