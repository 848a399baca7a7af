import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import block, dirty, threads
from native_checks import thread_counts
from native_steps import run_step

LAYOUTS = {
    "contiguous": lambda new, n, c, p: new((n, c, p)),
    "channels_last": lambda new, n, c, p: new((n, p, c)).swapaxes(1, 2),
    "stepped": lambda new, n, c, p: new((n, c, 2 * p))[:, :, ::2],
}
dtypes = st.sampled_from([np.float32, np.float32, np.int32, np.int16, np.uint8, np.int64])


@pytest.mark.parametrize("layout", LAYOUTS)
@given(st.integers(0, 5), st.integers(1, 50), st.integers(1, 700), dtypes, thread_counts)
def test_round_trip(isa, layout, batch, channels, pixels, dtype, count):
    new = functools.partial(np.full, fill_value=77, dtype=dtype)
    plain, back = (LAYOUTS[layout](new, batch, channels, pixels) for _ in range(2))
    plain[...] = np.random.default_rng(0).integers(-(2**62), 2**62, plain.shape)
    blocked = new(block(plain).shape)
    with threads(count):
        run_step("reorder", True, blocked, plain)
        run_step("reorder", False, blocked, back)
    assert np.array_equal(blocked, block(plain))
    assert np.array_equal(back, plain)


def test_a_buffer_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="the same values"):
        run_step("reorder", True, dirty(1, 1, 4, 16), dirty(1, 17, 4))
