"""Every scheduler against PyTorch's, epoch for epoch."""

import copy
import inspect
import pickle
import warnings

import pytest
import torch

import minitorch
from minitorch.optim import lr_scheduler

EPOCHS = 24


class Decay:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, epoch):
        return self.rate**epoch

    def __repr__(self):
        return f"Decay({self.rate})"


def plain(name, *args, **options):
    return pytest.param(
        lambda s, o, **more: getattr(s, name)(o, *args, **options, **more), id=f"{name}{options}"
    )


def with_subclass(s, o):
    class Warmup(s._LRScheduler):
        def __init__(self, optimizer, steps):
            self.steps = steps
            super().__init__(optimizer)

        def get_lr(self):
            assert self._get_lr_called_within_step
            return [base * min(1, self._step_count / self.steps) for base in self.base_lrs]

    return Warmup(o, 5)


def sequence(*parts, milestones):
    return lambda s, o: s.SequentialLR(o, [part.values[0](s, o) for part in parts], milestones)


PLAIN = [
    plain("StepLR", 3, gamma=0.5),
    plain("MultiStepLR", [0, 4, 4, 9], gamma=0.7),
    plain("ExponentialLR", 0.9),
    plain("ConstantLR"),
    plain("ConstantLR", factor=0.5, total_iters=7),
    plain("LinearLR"),
    plain("LinearLR", start_factor=1.0, end_factor=0.0, total_iters=10),
    plain("PolynomialLR", total_iters=10, power=2.0),
    plain("LambdaLR", lambda epoch: 1 / (1 + epoch)),
    plain("LambdaLR", [Decay(0.9), Decay(0.8)]),
    plain("MultiplicativeLR", lambda epoch: 0.9 + epoch / 100),
    plain("CosineAnnealingLR", 5, eta_min=0.01),
    plain("CosineAnnealingLR", 30),
    plain("CosineAnnealingWarmRestarts", 4),
    plain("CosineAnnealingWarmRestarts", 3, T_mult=2, eta_min=0.01),
    plain("CyclicLR", 0.01, [0.1, 0.2], step_size_up=3),
    plain("CyclicLR", 0.01, 0.1, 2, step_size_down=5, mode="triangular2", max_momentum=[0.9, 0.95]),
    plain("CyclicLR", 0.01, 0.1, 4, mode="exp_range", gamma=0.9, cycle_momentum=False),
    plain("CyclicLR", 0.01, 0.1, 4, scale_fn=Decay(0.5), scale_mode="iterations"),
    plain("OneCycleLR", [0.5, 0.3], total_steps=EPOCHS),
    plain("OneCycleLR", 0.5, epochs=5, steps_per_epoch=6, three_phase=True),
    plain("OneCycleLR", 0.5, 30, anneal_strategy="linear", cycle_momentum=False, div_factor=5),
]
COMBINED = [
    with_subclass,
    lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9), s.StepLR(o, 4)]),
    lambda s, o: s.ChainedScheduler([s.LinearLR(o), s.CosineAnnealingLR(o, 7, 0.01)], o),
    lambda s, o: s.ChainedScheduler([s.PolynomialLR(o, 30), s.MultiStepLR(o, [3])]),
    lambda s, o: s.SequentialLR(
        o, [s.ChainedScheduler([s.LinearLR(o), s.ExponentialLR(o, 0.9)]), s.StepLR(o, 2)], [8]
    ),
    sequence(PLAIN[3], PLAIN[2], PLAIN[11], milestones=[3, 9]),
    *(sequence(PLAIN[5], part, milestones=[5]) for part in PLAIN),
    *(sequence(part, PLAIN[0], milestones=[6]) for part in PLAIN),
]


@pytest.fixture(autouse=True)
def quiet_pytorch():
    warnings.filterwarnings("ignore", module="torch")
    warnings.filterwarnings("ignore", "The epoch parameter")


def make_optimizer(lib, name="SGD", lr=0.1):
    a, b = (lib.ones(1, requires_grad=True) for _ in range(2))
    return getattr(lib.optim, name)([{"params": a}, {"params": b, "lr": 0.4}], lr=lr)


def follow(optimizer, scheduler, arguments):
    seen = []
    for args in arguments:
        for group, last in zip(optimizer.param_groups, scheduler.get_last_lr(), strict=True):
            momentum = group["betas"][0] if "betas" in group else group["momentum"]
            seen += [float(group["lr"]), float(last), momentum]
        optimizer.step()
        scheduler.step(*args)
    return seen


def agree(run, rel=1e-9):
    assert run(minitorch) == pytest.approx(run(torch), rel=rel, abs=1e-15)


def schedule(make, arguments=((),) * EPOCHS, **options):
    def run(lib):
        optimizer = make_optimizer(lib, **options)
        return follow(optimizer, make(lib.optim.lr_scheduler, optimizer), arguments)

    return run


@pytest.mark.parametrize("make", PLAIN + COMBINED)
@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_rates_and_momenta(make, name):
    agree(schedule(make, name=name))


@pytest.mark.parametrize("make", PLAIN)
def test_jumps(make):
    agree(schedule(make, [(7,), (), (3,), (12,), (), (0,), (), ()]))


@pytest.mark.parametrize("make", PLAIN[13:15])
def test_restarts_at_fractions_of_epochs(make):
    agree(schedule(make, [(i / 3,) for i in range(70)]))


@pytest.mark.parametrize("make", PLAIN)
def test_a_rate_that_is_a_tensor(make):
    def run(lib):
        rate = lib.tensor(0.1, dtype=lib.float64)
        optimizer = make_optimizer(lib, lr=rate)
        seen = follow(optimizer, make(lib.optim.lr_scheduler, optimizer), [()] * EPOCHS)
        assert optimizer.param_groups[0]["lr"] is rate
        return seen

    agree(run)


@pytest.mark.parametrize("make", PLAIN)
@pytest.mark.parametrize("epochs", [4, 6])
def test_resuming_with_last_epoch(make, epochs):
    def run(lib):
        optimizer, schedulers = make_optimizer(lib), lib.optim.lr_scheduler
        follow(optimizer, make(schedulers, optimizer), [()] * epochs)
        return follow(optimizer, make(schedulers, optimizer, last_epoch=epochs - 1), [()] * 8)

    agree(run)


def plateau(**options):
    return lambda s, o: s.ReduceLROnPlateau(o, **{"patience": 1, "factor": 0.5} | options)


METRICS = [(x,) for x in (5, 4, 4, 3.99, 4, 4, 6, 7, 7, 7.01, 2, float("nan"), 2, 2, 2, 2, 2, 2)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "max", "threshold": 0.1},
        {"threshold_mode": "abs", "threshold": 0.5, "cooldown": 2},
        {"mode": "max", "threshold_mode": "abs", "min_lr": [0.04, 0.01]},
        {"patience": 0, "eps": 0.02},
    ],
    ids=str,
)
def test_plateau(options):
    agree(schedule(plateau(**options), METRICS))


@pytest.mark.parametrize("make", [*PLAIN, *COMBINED[:7], None])
@pytest.mark.parametrize(("source", "target"), [(torch, minitorch), (minitorch, torch)])
def test_state_moves_both_ways(make, source, target):
    arguments = [()] * 18 if make else METRICS
    make = make or plateau(cooldown=1)
    old, new = make_optimizer(source), make_optimizer(target)
    saved, resumed = make(source.optim.lr_scheduler, old), make(target.optim.lr_scheduler, new)
    follow(old, saved, arguments[:7])
    assert saved.state_dict().keys() == resumed.state_dict().keys()
    new.load_state_dict(old.state_dict())
    resumed.load_state_dict(pickle.loads(pickle.dumps(saved.state_dict())))
    expected = follow(old, saved, arguments[7:])
    assert follow(new, resumed, arguments[7:]) == pytest.approx(expected, rel=1e-9, abs=1e-15)


def test_a_callable_object_is_restored():
    saved = lr_scheduler.LambdaLR(make_optimizer(minitorch), Decay(0.5)).state_dict()
    decay = Decay(0.9)
    lr_scheduler.LambdaLR(make_optimizer(minitorch), decay).load_state_dict(saved)
    assert decay.rate == 0.5


def test_a_copy_has_its_own_optimizer():
    scheduler = lr_scheduler.ExponentialLR(make_optimizer(minitorch), 0.5)
    twin = copy.deepcopy(scheduler)
    follow(twin.optimizer, twin, [()])
    rates = [[group["lr"] for group in each.optimizer.param_groups] for each in (scheduler, twin)]
    assert rates == [[0.1, 0.4], [0.05, 0.2]]


def test_stepping_first_warns():
    scheduler = lr_scheduler.StepLR(make_optimizer(minitorch), 1)
    with pytest.warns(UserWarning, match="before optimizer.step"):
        scheduler.step()


@pytest.mark.parametrize(
    "make",
    [
        lambda s, o: s.StepLR([o], 1),
        lambda s, o: s.StepLR(o, 1, last_epoch=3),
        lambda s, o: s.LambdaLR(o, [abs]),
        lambda s, o: s.LinearLR(o, 0),
        lambda s, o: s.ConstantLR(o, 2),
        lambda s, o: s.CosineAnnealingWarmRestarts(o, 2.5),
        lambda s, o: s.CyclicLR(o, 0.1, 1, mode="sine"),
        lambda s, o: s.OneCycleLR(o, 1),
        lambda s, o: follow(o, s.OneCycleLR(o, 1, 10), [()] * 11),
        lambda s, o: s.ReduceLROnPlateau(o, factor=1),
        lambda s, o: s.SequentialLR(o, [s.LinearLR(o)], [1]),
        lambda s, o: s.ChainedScheduler([s.ReduceLROnPlateau(o)]),
        lambda s, o: s.ChainedScheduler([s.LinearLR(o), s.LinearLR(copy.deepcopy(o))]),
    ],
)
def test_errors(make):
    with pytest.raises(Exception) as theirs:
        make(torch.optim.lr_scheduler, make_optimizer(torch))
    with pytest.raises(theirs.type):
        make(lr_scheduler, make_optimizer(minitorch))


@pytest.mark.parametrize("name", lr_scheduler.__all__)
def test_signatures(name):
    def parameters(lib):
        signature = inspect.signature(getattr(lib.optim.lr_scheduler, name))
        return [(p.name, p.default) for p in signature.parameters.values()]

    assert parameters(minitorch) == parameters(torch)
