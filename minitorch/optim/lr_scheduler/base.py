"""What every scheduler does. Attributes have PyTorch's names, for they are the state dict.

Helpers are functions, for a subclass may use every name that PyTorch leaves free.
"""

import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.optim.optimizer import Group, Optimizer


class LRScheduler:
    """The base of schedulers. A subclass defines `get_lr`, the rates for `self.last_epoch`.

    Call `step()` after the optimizer's, once for each epoch. `get_last_lr()` gives each group's
    rate.
    """

    _is_initial = False  # during the step that the constructor takes
    _get_lr_called_within_step = False
    _last_lr: list[Any]
    optimizer: Optimizer

    def __init__(self, optimizer: Optimizer, last_epoch: Any = -1) -> None:
        attach(self, optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but parameter group {number} has "
                    "no 'initial_lr'. Load the optimizer's state dict first."
                )
        self.base_lrs = [snapshot(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[Any]:
        """Compute the rates that a step sets. To read the rates in use, call `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} defines no get_lr")

    def get_last_lr(self) -> list[Any]:
        """The rate that the last step gave each group."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch, or jump to `epoch`."""
        if self._step_count == 1 and self.last_epoch >= 0 and not self.optimizer._opt_called:
            warnings.warn(
                "lr_scheduler.step() came before optimizer.step(), which skips the schedule's "
                "first learning rate. Call them in the other order.",
                stacklevel=2,
            )
        self._step_count += 1
        self._update_lr(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from what `state_dict` gave. The optimizer's own state holds the present rates."""
        vars(self).update(state_dict)

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _update_lr(self, epoch: Any) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        # The closed form gives the rates for `last_epoch`, whatever the optimizer's are now.
        compute = (
            self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        )
        try:
            set_rates(self, compute())
        finally:
            self._get_lr_called_within_step = False


def attach(scheduler: LRScheduler, optimizer: Optimizer) -> None:
    """Give the scheduler its optimizer, before anything asks for its groups."""
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"{type(scheduler).__name__} takes an Optimizer, but got a {type(optimizer).__name__}"
        )
    scheduler.optimizer = optimizer


def rates_of(scheduler: LRScheduler) -> list[Any]:
    return [snapshot(group["lr"]) for group in scheduler.optimizer.param_groups]


def set_rates(scheduler: LRScheduler, rates: Iterable[Any]) -> None:
    # A group that was added later has no base rate, and keeps its own.
    for group, rate in zip(scheduler.optimizer.param_groups, rates, strict=False):
        set_rate(group, rate)
    scheduler._last_lr = rates_of(scheduler)


def for_each_group(scheduler: LRScheduler, name: str, value: Any) -> list[Any]:
    """An argument that is one value for all groups, or a list with one for each."""
    count = len(scheduler.optimizer.param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    require(scheduler, len(values) == count, f"{name} needs {count} values, one a group", values)
    return values


def require(scheduler: LRScheduler, holds: bool, rule: str, value: Any) -> None:
    """Refuse an argument that breaks `rule`."""
    if not holds:
        raise ValueError(f"{type(scheduler).__name__}: {rule}, but got {value!r}")


def snapshot(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def set_rate(group: Group, rate: Any) -> None:
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(float(rate))
    else:
        group["lr"] = rate


def state_of(function: Callable[..., Any] | None) -> dict[str, Any] | None:
    """A user's callable is not saved, but its attributes are if it is an object."""
    is_plain = isinstance(function, types.FunctionType)
    return None if is_plain or not hasattr(function, "__dict__") else dict(vars(function))
