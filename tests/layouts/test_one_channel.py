"""With one channel, only a stride that no element uses tells channels-last from contiguous."""

import numpy as np
import pytest
from oracle import check


def channel_last(t):
    return t.ones(2, 4, 4, 1).permute(0, 3, 1, 2)


SOURCES = {
    "view": lambda t: channel_last(t).view(-1, 1, 4, 4),
    "reshape": lambda t: channel_last(t).reshape(2, 1, 4, 4),
    "einsum": lambda t: t.einsum("nchw,kc->nkhw", t.ones(2, 3, 4, 4), t.ones(1, 3)),
    "tensor": lambda t: t.tensor(np.ones((2, 3, 4, 4), np.float32)[:, 0, None]),
    "as_tensor": lambda t: t.as_tensor(np.ones((2, 3, 4, 4))[:, 0, None], dtype=t.float32),
    "masked_fill": lambda t: channel_last(t).masked_fill(t.tensor(False), 0),
    "softmax": lambda t: channel_last(t).softmax(1),
}


@pytest.mark.parametrize("name", SOURCES)
def test_convolution_of_a_one_channel_result_can_be_viewed(name):
    check(lambda t: t.conv2d(SOURCES[name](t), t.ones(3, 1, 3, 3)).view(2, -1))
