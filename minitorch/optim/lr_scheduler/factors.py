"""Schedules that multiply the learning rate by a factor."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minitorch.optim.lr_scheduler.base import (
    LRScheduler,
    attach,
    for_each_group,
    rates_of,
    require,
    state_of,
)
from minitorch.optim.optimizer import Optimizer


def _scaled(scheduler: LRScheduler, change: float) -> list[Any]:
    """A step scales whatever the rate is by then, so that several schedulers can act on it."""
    return [rate * change for rate in rates_of(scheduler)]


def _of_base(scheduler: LRScheduler, factor: float) -> list[Any]:
    return [base * factor for base in scheduler.base_lrs]


def _following(scheduler: Any, factor: Callable[[Any, int], float]) -> list[Any]:
    """One step along a curve, which gives an epoch's rate over the base rate."""
    epoch = scheduler.last_epoch
    if epoch == 0:
        return _scaled(scheduler, factor(scheduler, 0))
    before, now = factor(scheduler, epoch - 1), factor(scheduler, epoch)
    return _scaled(scheduler, 1 if scheduler._is_initial or now == before else now / before)


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs.

    lr = base_lr * gamma ** (epoch // step_size)
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        require(self, step_size > 0, "step_size must be positive", step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        is_due = self.last_epoch and self.last_epoch % self.step_size == 0
        return _scaled(self, self.gamma if is_due else 1)

    def _get_closed_form_lr(self) -> list[Any]:
        return _of_base(self, self.gamma ** (self.last_epoch // self.step_size))


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each epoch in `milestones`.

    lr = base_lr * gamma ** (the number of milestones reached)
    """

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return _scaled(self, self.gamma ** self.milestones[self.last_epoch])

    def _get_closed_form_lr(self) -> list[Any]:
        passed = sum(milestone <= self.last_epoch for milestone in self.milestones.elements())
        return _of_base(self, self.gamma**passed)


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every epoch.

    lr = base_lr * gamma ** epoch
    """

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return _scaled(self, 1 if self._is_initial else self.gamma)

    def _get_closed_form_lr(self) -> list[Any]:
        return _of_base(self, self.gamma**self.last_epoch)


class ConstantLR(LRScheduler):
    """Holds the rate at `factor` times its value for the first `total_iters` epochs.

    lr = base_lr * factor while epoch < total_iters, and base_lr from then on.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require(self, 0 <= factor <= 1, "factor must be in [0, 1]", factor)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        if self.last_epoch == 0:
            return _scaled(self, self.factor)
        return _scaled(self, 1 / self.factor if self.last_epoch == self.total_iters else 1)

    def _get_closed_form_lr(self) -> list[Any]:
        return _of_base(self, self.factor if self.last_epoch < self.total_iters else 1)


class LinearLR(LRScheduler):
    """Moves the rate's factor from `start_factor` to `end_factor` over `total_iters` epochs.

    The factor changes by equal amounts, and then stays. With a small `start_factor` this is a
    warm-up.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require(self, 0 < start_factor <= 1, "start_factor must be in (0, 1]", start_factor)
        require(self, 0 <= end_factor <= 1, "end_factor must be in [0, 1]", end_factor)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return _following(self, _line)

    def _get_closed_form_lr(self) -> list[Any]:
        return _of_base(self, _line(self, self.last_epoch))


def _line(scheduler: LinearLR, epoch: int) -> float:
    done = _progress(epoch, scheduler.total_iters)
    return (1 - done) * scheduler.start_factor + done * scheduler.end_factor


class PolynomialLR(LRScheduler):
    """Scales the rate by (1 - epoch / total_iters) ** power, down to zero.

    From epoch `total_iters` on, the rate stays at zero.
    """

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return _following(self, _polynomial)

    def _get_closed_form_lr(self) -> list[Any]:
        return _of_base(self, _polynomial(self, self.last_epoch))


def _polynomial(scheduler: PolynomialLR, epoch: int) -> float:
    return (1 - _progress(epoch, scheduler.total_iters)) ** scheduler.power


def _progress(epoch: int, total: int) -> float:
    return min(epoch / total, 1) if total else 0


class _ByFunction(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        attach(self, optimizer)
        self.lr_lambdas = for_each_group(self, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": list(map(state_of, self.lr_lambdas))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if state:
                vars(function).update(state)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


def _by_function(scheduler: _ByFunction, rates: list[Any]) -> list[Any]:
    pairs = zip(rates, scheduler.lr_lambdas, strict=False)
    return [rate * function(scheduler.last_epoch) for rate, function in pairs]


class LambdaLR(_ByFunction):
    """Sets the rate to `lr_lambda(epoch)` times the base rate.

    `lr_lambda` is one function, or a list with one for each parameter group.
    """

    def get_lr(self) -> list[Any]:
        return _by_function(self, self.base_lrs)


class MultiplicativeLR(_ByFunction):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch.

    `lr_lambda` is one function, or a list with one for each parameter group.
    """

    def get_lr(self) -> list[Any]:
        return rates_of(self) if self._is_initial else _by_function(self, rates_of(self))
