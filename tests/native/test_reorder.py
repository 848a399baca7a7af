import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import block, dirty, dirty_blocked, threads
from native_checks import thread_counts

from minitorch._native import reorder

LAYOUTS = {
    "contiguous": lambda n, c, p: dirty(n, c, p),
    "channels_last": lambda n, c, p: dirty(n, p, c).swapaxes(1, 2),
    "stepped": lambda n, c, p: dirty(n, c, 2 * p)[:, :, ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@given(st.integers(0, 5), st.integers(1, 50), st.integers(1, 700), thread_counts)
def test_round_trip(isa, layout, batch, channels, pixels, count):
    plain, back = (LAYOUTS[layout](batch, channels, pixels) for _ in range(2))
    plain[...] = np.arange(plain.size).reshape(plain.shape)
    blocked = dirty_blocked(batch, channels, pixels)
    with threads(count):
        reorder.to_blocked(plain, blocked)
        reorder.to_plain(blocked, back)
    assert np.array_equal(blocked, block(plain))
    assert np.array_equal(back, plain)


def test_a_buffer_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match=r"blocked must have shape \(1, 2, 4, 16\)"):
        reorder.to_blocked(dirty(1, 17, 4), dirty(1, 1, 4, 16))
