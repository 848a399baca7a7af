"""Schedulers made of other schedulers."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from minitorch.optim.lr_scheduler.base import LRScheduler, rates_of, require, set_rates
from minitorch.optim.lr_scheduler.plateau import ReduceLROnPlateau
from minitorch.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        require(self, len(schedulers) > 0, "there must be a scheduler", schedulers)
        for part in schedulers:
            if not isinstance(part, LRScheduler):
                raise TypeError(f"{type(self).__name__} takes schedulers, but got {part!r}")
            optimizer = optimizer or part.optimizer
            is_plateau = isinstance(part, ReduceLROnPlateau)
            require(self, not is_plateau, "no scheduler may need a metric", part)
            require(self, part.optimizer is optimizer, "all must have the same optimizer", part)
        self.optimizer = schedulers[0].optimizer
        self._schedulers = schedulers
        self._last_lr = rates_of(self)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for part, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            part.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class ChainedScheduler(_Combined):
    """Steps all of `schedulers` each time, in order.

    Their effects on the rate multiply. They must all have the same optimizer.
    """

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)

    def step(self) -> None:  # type: ignore[override]
        for part in self._schedulers:
            part.step()
        self._last_lr = rates_of(self)


class SequentialLR(_Combined):
    """Steps one of `schedulers`, and starts the next at each epoch in `milestones`.

    There is one milestone fewer than there are schedulers, as in a warm-up followed by a decay.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, schedulers)
        count = len(schedulers) - 1
        require(self, len(milestones) == count, f"there must be {count} milestones", milestones)
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler took its first step when it was made, but only the first one is due.
        set_rates(self, [group["initial_lr"] for group in optimizer.param_groups])
        _rewind(self)
        schedulers[0]._initial_step()
        self._last_lr = rates_of(self)

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        part = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            part._update_lr(0)
        else:
            part.step()
        self._last_lr = rates_of(self)


def _rewind(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combined):
        for part in scheduler._schedulers:
            _rewind(part)
    else:
        scheduler.last_epoch -= 1
