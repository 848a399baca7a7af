"""Integer convolution, on the whole range of int16, so that nearly every sum wraps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import block, threads, unblock
from native_blocked import conv
from native_checks import thread_counts

from tests.native.test_conv import LARGE_LAYERS, check_passes, layers

FULL_RANGE = {"dtype": np.int16, "largest": 2**15 - 1}


@settings(max_examples=100)
@given(layers(), thread_counts, st.booleans(), st.booleans())
def test_any_geometry(isa, case, count, add, biased):
    with threads(count):
        check_passes(case, add=add, biased=biased, **FULL_RANGE)


@pytest.mark.parametrize("case", LARGE_LAYERS)
def test_large_layers(isa, case):
    with threads(3):
        check_passes(case, **FULL_RANGE)


def test_the_largest_pair_of_products_wraps(isa):
    lowest = np.full((1, 2, 1), -(2**15), np.int16)
    output = np.ones((1, 1, 1, 16), np.int32)
    conv.forward(block(lowest), lowest, None, (output, False), [1], [0], [1], 1)
    assert unblock(output, 1).item() == -(2**31)


def test_plain_input_and_float_results_are_refused():
    x = np.ones((1, 2, 1), np.int16)
    output = np.zeros((1, 1, 1, 16), np.int32)
    with pytest.raises(ValueError, match="plain input is float32"):
        conv.forward(x, x, None, (output, False), [1], [0], [1], 1)
    with pytest.raises(ValueError, match="has its dtype"):
        conv.forward(block(x), x, None, (output.view(np.float32), False), [1], [0], [1], 1)
