"""Schedules whose learning rate falls and rises."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.optim.lr_scheduler.base import (
    LRScheduler,
    attach,
    for_each_group,
    rates_of,
    require,
    set_rate,
    state_of,
)
from minitorch.optim.optimizer import Group, Optimizer

PerGroup = float | Sequence[float]


def _linear(start: Any, end: Any, done: float) -> Any:
    return start + (end - start) * done


def _cosine(start: Any, end: Any, done: float) -> Any:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


class CosineAnnealingLR(LRScheduler):
    """Follows a cosine that reaches `eta_min` after `T_max` epochs.

    lr = eta_min + (base_lr - eta_min) * (1 + cos(pi * epoch / T_max)) / 2
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        """Scales the height above `eta_min`, so that other schedulers' changes stay."""
        epoch, floor, rates = self.last_epoch, self.eta_min, rates_of(self)
        if self._is_initial:
            return rates
        before, now = (_cosine(1, 0, t / self.T_max) for t in (epoch - 1, epoch))
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # at the bottom, with no height to scale
            pairs = zip(rates, self.base_lrs, strict=False)
            return [rate + (base - floor) * now for rate, base in pairs]
        return [floor + (rate - floor) * now / before for rate in rates]

    def _get_closed_form_lr(self) -> list[Any]:
        return [_cosine(base, self.eta_min, self.last_epoch / self.T_max) for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls along a cosine for `T_0` epochs, then starts again, `T_mult` times more slowly.

    lr = eta_min + (base_lr - eta_min) * (1 + cos(pi * t / T)) / 2, at epoch t of a cycle of T.
    `step(epoch)` takes fractions of an epoch too.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, value in (("T_0", T_0), ("T_mult", T_mult)):
            require(
                self, isinstance(value, int) and value > 0, f"{name} must be an int >= 1", value
            )
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i, self.T_cur = T_0, last_epoch  # the length of this run, and the place in it
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch, or to `epoch`, which may have a fraction."""
        if epoch is None and self.last_epoch >= 0:
            epoch = self.last_epoch + 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            epoch = epoch or 0
            require(self, epoch >= 0, "epoch must be 0 or more", epoch)
            self.T_i, self.T_cur = self.T_0, epoch % self.T_0 if self.T_mult == 1 else epoch
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._update_lr(math.floor(epoch))


class _WithMomentum(LRScheduler):
    """Also moves the momentum, or Adam's first beta, against the rate."""

    cycle_momentum: bool
    use_beta1: bool


def _cycle_momentum(
    scheduler: _WithMomentum, wanted: bool, low: PerGroup, high: PerGroup, fresh: bool
) -> None:
    scheduler.cycle_momentum = wanted
    if not wanted:
        return
    defaults = scheduler.optimizer.defaults
    scheduler.use_beta1 = "betas" in defaults
    rule = "cycle_momentum=True needs an optimizer with momentum or betas"
    require(
        scheduler,
        scheduler.use_beta1 or "momentum" in defaults,
        rule,
        type(scheduler.optimizer).__name__,
    )
    if fresh:
        _store(scheduler, "max_momentum", for_each_group(scheduler, "max_momentum", high))
        _store(scheduler, "base_momentum", for_each_group(scheduler, "base_momentum", low))


def _store(scheduler: _WithMomentum, key: str, values: list[Any]) -> None:
    for group, value in zip(scheduler.optimizer.param_groups, values, strict=True):
        group[key] = value


def _set_momentum(scheduler: _WithMomentum, group: Group, momentum: float) -> None:
    if scheduler.use_beta1:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


class CyclicLR(_WithMomentum):
    """Goes up from `base_lr` to `max_lr` and back in straight lines, again and again.

    Step it after each batch. It rises for `step_size_up` steps. The `mode` "triangular2" halves the
    height in each cycle, and "exp_range" scales it by gamma ** step. `cycle_momentum` moves the
    momentum the other way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        attach(self, optimizer)
        if scale_fn is None:
            modes = ("triangular", "triangular2", "exp_range")
            require(self, mode in modes, f"without scale_fn, mode must be one of {modes}", mode)
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        base_lrs = for_each_group(self, "base_lr", base_lr)
        self.max_lrs = for_each_group(self, "max_lr", max_lr)
        step_size_down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + step_size_down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma = mode, gamma
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        _cycle_momentum(self, cycle_momentum, base_momentum, max_momentum, last_epoch == -1)
        if cycle_momentum:
            self.base_momentums = for_each_group(self, "base_momentum", base_momentum)
            self.max_momentums = for_each_group(self, "max_momentum", max_momentum)
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, base_lrs, strict=True):
                set_rate(group, rate)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """How high the triangle is in cycle, or at iteration, `x`."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        cycles, done = divmod(self.last_epoch / self.total_size, 1)
        peak = self.step_ratio
        height = done / peak if done <= peak else (1 - done) / (1 - peak)
        height *= self.scale_fn(int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum and self._get_lr_called_within_step:
            ranges = self.optimizer.param_groups, self.max_momentums, self.base_momentums
            for group, high, low in zip(*ranges, strict=False):
                _set_momentum(self, group, _linear(high, low, height))
        return [_linear(*ends, height) for ends in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": state_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state := state_dict.get("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(state)
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})


def _phase(end_step: float, rates: tuple[str, str], momenta: tuple[str, str]) -> dict[str, Any]:
    """One part of a OneCycleLR. The strings are keys of the parameter groups."""
    keys = ("end_step", "start_lr", "end_lr", "start_momentum", "end_momentum")
    return dict(zip(keys, (end_step, *rates, *momenta), strict=True))


class OneCycleLR(_WithMomentum):
    """Rises to `max_lr` once, then falls to far below where it began. Step it after each batch.

    It starts at max_lr / div_factor, peaks after the share `pct_start` of all steps, and ends
    `final_div_factor` times below its start. Give `total_steps`, or `epochs` and `steps_per_epoch`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        attach(self, optimizer)
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        rule = "total_steps, or else epochs and steps_per_epoch, must be positive ints"
        require(self, all(isinstance(n, int) and n > 0 for n in counts), rule, counts)
        require(self, 0 <= pct_start <= 1, "pct_start must be in [0, 1]", pct_start)
        rule = "anneal_strategy must be 'cos' or 'linear'"
        require(self, anneal_strategy in ("cos", "linear"), rule, anneal_strategy)
        self.total_steps, self._anneal_func_type = math.prod(counts), anneal_strategy

        rise, last = pct_start * self.total_steps - 1, self.total_steps - 1
        high, low = "max_momentum", "base_momentum"
        self._schedule_phases = [_phase(rise, ("initial_lr", "max_lr"), (high, low))]
        if three_phase:
            self._schedule_phases.append(_phase(2 * rise, ("max_lr", "initial_lr"), (low, high)))
            self._schedule_phases.append(_phase(last, ("initial_lr", "min_lr"), (high, high)))
        else:
            self._schedule_phases.append(_phase(last, ("max_lr", "min_lr"), (low, high)))

        peaks = for_each_group(self, "max_lr", max_lr)
        _cycle_momentum(self, cycle_momentum, base_momentum, max_momentum, last_epoch == -1)
        if last_epoch == -1:
            _store(self, "initial_lr", [peak / div_factor for peak in peaks])
            _store(self, "max_lr", peaks)
            _store(self, "min_lr", [peak / div_factor / final_div_factor for peak in peaks])
        super().__init__(optimizer, last_epoch)

    _annealing_cos, _annealing_linear = staticmethod(_cosine), staticmethod(_linear)

    def _anneal_func(self, start: Any, end: Any, done: float) -> Any:
        curve = self._annealing_cos if self._anneal_func_type == "cos" else self._annealing_linear
        return curve(start, end, done)

    def get_lr(self) -> list[Any]:
        step, start = self.last_epoch, 0
        require(self, step <= self.total_steps, f"there are {self.total_steps} steps in all", step)
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        done = (step - start) / length if length else 1

        def annealed(group: Group, what: str) -> Any:
            ends = group[phase[f"start_{what}"]], group[phase[f"end_{what}"]]
            return self._anneal_func(*ends, done)

        if self.cycle_momentum and self._get_lr_called_within_step:
            for group in self.optimizer.param_groups:
                _set_momentum(self, group, annealed(group, "momentum"))
        return [annealed(group, "lr") for group in self.optimizer.param_groups]
