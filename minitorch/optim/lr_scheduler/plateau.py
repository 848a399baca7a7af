"""A schedule that follows a metric."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

from minitorch.optim.lr_scheduler.base import (
    LRScheduler,
    attach,
    for_each_group,
    rates_of,
    require,
    set_rates,
)
from minitorch.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs with no new best.

    Call `step(metric)` after each validation. `mode` says whether "min" or "max" is best, and a new
    best must win by `threshold`. After a cut it waits `cooldown` epochs, and it never goes below
    `min_lr`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        attach(self, optimizer)
        require(self, factor < 1, "factor must be below 1", factor)
        require(self, mode in ("min", "max"), "mode must be 'min' or 'max'", mode)
        rule = "threshold_mode must be 'rel' or 'abs'"
        require(self, threshold_mode in ("rel", "abs"), rule, threshold_mode)
        self.mode, self.factor, self.eps = mode, factor, eps
        self.patience, self.cooldown = patience, cooldown
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.min_lrs = for_each_group(self, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch, self._last_lr = 0, rates_of(self)
        self._reset()

    def _reset(self) -> None:
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether the last reduction is too recent for bad epochs to count."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take this epoch's value of the metric."""
        value = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.in_cooldown:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = rates_of(self)

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return value < bar if self.mode == "min" else value > bar

    def _reduce_lr(self, epoch: int) -> None:
        rates = list(map(float, rates_of(self)))
        if len(rates) != len(self.min_lrs):  # groups have been added
            floors = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = for_each_group(self, "min_lrs", floors)
        for number, (rate, floor) in enumerate(zip(rates, self.min_lrs, strict=True)):
            reduced = max(rate * self.factor, floor)
            rates[number] = reduced if rate - reduced > self.eps else rate
        set_rates(self, rates)
