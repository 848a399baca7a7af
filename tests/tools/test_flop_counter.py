import importlib

import pytest
from oracle import check

import minitorch
from minitorch.utils.flop_counter import FlopCounterMode


def counter(t):
    return importlib.import_module(f"{t.__name__}.utils.flop_counter").FlopCounterMode(
        display=False
    )


def network(t, dtype):
    nn = t.nn
    features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3, 2))
    return nn.Sequential(features, nn.ConvTranspose2d(4, 6, 2, 2), nn.Linear(4, 5)).to(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_counts_are_pytorchs(dtype):
    def counts(t, x):
        model = network(t, x.dtype)
        with counter(t) as forward:
            model(x)
        with counter(t) as both:
            y = model(x)
            (y @ y.mT).sum().backward()
        by_module = {name: sum(ops.values()) for name, ops in forward.get_flop_counts().items()}
        return sorted(by_module.items()), both.get_total_flops()

    check(counts, (2, 3, 8, 8), dtype=dtype, grad=False)


def test_it_prints_a_table(capsys):
    with FlopCounterMode():
        minitorch.nn.Linear(100, 10)(minitorch.ones(100))
    assert capsys.readouterr().out.split() == ["Global", "2,000", "FLOP", "Linear", "2,000", "FLOP"]


def test_the_meta_device_is_refused():
    x = minitorch.ones(2, 2, device="meta")
    with pytest.raises(NotImplementedError, match="meta"), FlopCounterMode():
        x @ x
