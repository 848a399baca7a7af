"""Weight averaging against PyTorch's."""

import pytest
from oracle import check

OPTIONS = {
    "equal weights": lambda swa: {},
    "moving": lambda swa: {"avg_fn": swa.get_ema_avg_fn(0.7)},
    "buffers too": lambda swa: {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.7), "use_buffers": True},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_averaged_model(name):
    def run(t):
        swa = t.optim.swa_utils
        model = t.nn.Sequential(t.nn.Linear(3, 4), t.nn.BatchNorm1d(4))
        averaged = swa.AveragedModel(model, **OPTIONS[name](swa))
        optimizer = t.optim.SGD(model.parameters(), lr=0.1)
        batches = [(t.rand(8, 3), t.rand(8, 4)) for _ in range(4)]
        for x, y in batches:
            (model(x) - y).square().mean().backward()
            optimizer.step()
            averaged.update_parameters(model)
        state = {key: value.clone() for key, value in averaged.state_dict().items()}
        swa.update_bn(batches, averaged.eval())
        return state, averaged(t.rand(2, 3)).detach(), averaged.module[1].momentum

    check(run)


@pytest.mark.parametrize("strategy", ["cos", "linear"])
@pytest.mark.parametrize("epochs", [0, 1, 4])
def test_swalr(strategy, epochs):
    def run(t):
        optimizer = t.optim.SGD([t.ones(1, requires_grad=True)], lr=0.5)
        scheduler = t.optim.swa_utils.SWALR(optimizer, 0.1, epochs, strategy)
        rates = []
        for _ in range(7):
            rates += scheduler.get_last_lr()
            optimizer.step()
            scheduler.step()
        return t.tensor(rates)

    check(run)
