"""A strided tensor's storage may be blocked, which must show in speed alone."""

import copy
import threading

import pytest
from oracle import check, through_convolution
from workloads import WORKLOADS

import minitorch as mt
import minitorch.nn.functional as F
from minitorch import nn


def blocked(*shape):
    return through_convolution(mt, mt.randn(shape or (2, 17, 3, 4)))


def reorders(function):
    with mt.profiler.trace() as events:
        function()
    return [event for event in events if event.op == "reorder"]


GLANCES = {
    "metadata": lambda x: (x.shape, x.stride(), x.is_contiguous(), x.dtype, x.numel()),
    "aliases": lambda x: (x.contiguous(), x.detach(), x.data, x.to(mt.float32), x.float()),
    "copies": lambda x: (x.clone(), x.double(), mt.zeros_like(x), mt.rand_like(x)),
    "elementwise": lambda x: mt.where(x > 0, x.exp(), x * 2).add_(x.data).masked_fill(x < 1, 2),
    "per channel": lambda x: x * mt.ones(17, 1, 1) + x.mean((2, 3), keepdim=True),
    "writes": lambda x: x.relu_().copy_(x * 2).fill_(1).zero_(),
    "sums": lambda x: (x.sum(), x.mean((0, 2, 3))),
    "cat": lambda x: (mt.cat([x, x], 1), mt.cat([x, x])),
    "dropout": lambda x: F.dropout(x),
}


@pytest.mark.parametrize("name", GLANCES)
def test_these_leave_the_storage_blocked(name):
    x = blocked()
    assert not reorders(lambda: GLANCES[name](x))
    assert x.format == "nChw16c"


LOOKS = {
    "view": lambda x: x.view(-1),
    "numpy": lambda x: x.numpy(),
    "no blocked kernel": lambda x: x.cumsum(1),
    "Parameter": nn.Parameter,
    "assigning data": lambda x: setattr(mt.ones(1), "data", x),
    "through data": lambda x: x.data[0],
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("name", LOOKS)
def test_looking_reorders_once_for_all_aliases_and_is_no_write(name):
    x = blocked()
    alias, version = x.detach(), x._version
    events = reorders(lambda: (LOOKS[name](x), LOOKS[name](alias)))
    assert [event.formats for event in events] == [("nChw16c", "plain")]
    assert (x.format, alias.format, x._version) == ("plain", "plain", version)


def test_an_in_place_target_keeps_its_format():
    x, plain = blocked(), mt.randn(2, 17, 3, 4)
    assert plain.add_(x).format == "plain"
    assert x.add_(plain).format == "nChw16c"


@pytest.mark.parametrize("channels", [3, 17])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_channels_last_is_promised_as_in_pytorch(channels, dtype):
    def run(t, x, w):
        f = t.nn.functional
        y = f.conv2d(x.to(memory_format=t.channels_last), w, padding=1)
        results = [y, y.relu() + 1, f.max_pool2d(y, 2), f.batch_norm(y, None, None, training=True)]
        results += [y.clone(), t.cat([y, y], 1), y.contiguous(), f.avg_pool2d(y, 2)]
        before = [result.stride() for result in results]
        return before, [result[:].stride() for result in results], results

    check(run, (2, channels, 6, 4), (20, channels, 3, 3), dtype=dtype)


def step_reorders(model, *shape):
    x = mt.randn(shape)
    return reorders(lambda: F.cross_entropy(model(x), mt.zeros(len(x), dtype=mt.long)).backward())


@pytest.mark.parametrize("name", ["resnet20", "mobilenet", "volume3d", "convnet"])
def test_a_training_step_reorders_only_at_the_flatten(name):
    work = WORKLOADS[name](mt)
    assert len(step_reorders(work.model, 2, *work.inputs.shape[1:])) == 2


def test_squeeze_and_excite_stays_blocked():
    first, squeeze = nn.Conv2d(3, 24, 3), nn.Conv2d(24, 24, 1)

    def model(x):
        x = first(x)
        x = x * squeeze(x.mean((2, 3), keepdim=True)).sigmoid()
        return F.adaptive_avg_pool2d(mt.cat([x, x], 1), 1).flatten(1)

    assert len(step_reorders(model, 2, 3, 8, 8)) == 2


def test_threads_may_compute_on_a_tensor_while_others_look_at_it():
    w = mt.randn(8, 17, 3, 3)
    for _ in range(10):
        x = blocked(4, 17, 24, 24)
        expected, results = F.conv2d(x.clone(), w), []

        def work(look, x=x, results=results):
            results.append(F.conv2d(x[:] if look else x + 0, w))

        threads = [threading.Thread(target=work, args=(i % 2,)) for i in range(4)]
        for action in ("start", "join"):
            for thread in threads:
                getattr(thread, action)()
        assert [mt.equal(result, expected) for result in results] == [True] * 4
