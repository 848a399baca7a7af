"""Subclasses may override what PyTorch's classes call, and use the names that those leave free."""

import warnings

import pytest
import torch
from oracle import check

import minitorch

OPTIMIZERS = [
    "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "LBFGS", "NAdam", "RAdam", "RMSprop", "SGD",
    "SparseAdam",
]  # fmt: skip
SCHEDULERS = {
    "StepLR": (2,), "MultiStepLR": ([2],), "ExponentialLR": (0.5,), "ConstantLR": (),
    "LinearLR": (), "PolynomialLR": (), "LambdaLR": (float,), "MultiplicativeLR": (float,),
    "CosineAnnealingLR": (5,), "CosineAnnealingWarmRestarts": (5,), "CyclicLR": (0.1, 1),
    "OneCycleLR": (1, 10), "ReduceLROnPlateau": (),
}  # fmt: skip


def stepped(t, name="SGD"):
    optimizer = getattr(t.optim, name)([t.ones(2, requires_grad=True)], lr=0.1)
    optimizer.step(lambda: 0.0)
    return optimizer


def extra_names(build):
    with warnings.catch_warnings(action="ignore"):
        extra = set(dir(build(minitorch))) - set(dir(build(torch)))
    return {name for name in extra if not name.endswith("__")}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_takes_no_name_that_pytorch_leaves_free(name):
    def build(t):
        optimizer = stepped(t, name)
        t.optim.lr_scheduler.StepLR(optimizer, 1)
        optimizer.step(lambda: 0.0)
        return optimizer

    assert not extra_names(build)


@pytest.mark.parametrize("name", SCHEDULERS)
def test_a_scheduler_takes_no_name_that_pytorch_leaves_free(name):
    arguments = SCHEDULERS[name]
    assert not extra_names(lambda t: getattr(t.optim.lr_scheduler, name)(stepped(t), *arguments))


@pytest.mark.parametrize(
    "build",
    [
        lambda t: t.amp.GradScaler("cpu"),
        lambda t: t.optim.swa_utils.SWALR(stepped(t), 0.1),
        lambda t: t.optim.swa_utils.AveragedModel(t.nn.Linear(1, 1)),
    ],
)
def test_their_companions_take_none_either(build):
    assert not extra_names(build)


def test_lbfgs_descends_the_gradient_that_a_subclass_gathers():
    def run(t, start):
        class FirstOnly(t.optim.LBFGS):
            def _gather_flat_grad(self):
                return super()._gather_flat_grad() * t.tensor([1, 0, 0])

        weight = start.requires_grad_()
        optimizer = FirstOnly([weight], line_search_fn="strong_wolfe")

        def closure():
            optimizer.zero_grad()
            (loss := (weight - 3).square().sum()).backward()
            return loss.detach()

        optimizer.step(closure)
        return weight

    check(run, (3,), grad=False)


def test_an_override_that_the_step_would_ignore_is_refused():
    custom = type("Custom", (minitorch.optim.Adam,), {"_init_group": lambda *args: None})
    with pytest.raises(NotImplementedError, match="_init_group"):
        custom([minitorch.ones(1, requires_grad=True)]).step()
