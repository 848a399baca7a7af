"""Averages of a model's weights over the course of training."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

from minitorch import ops
from minitorch.autograd import no_grad
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.batchnorm import _BatchNorm
from minitorch.nn.modules.module import Module
from minitorch.optim.lr_scheduler.base import LRScheduler, attach, for_each_group, require
from minitorch.optim.optimizer import Optimizer

Average = Callable[[Any, Any, Tensor], Any]  # of the average, the new weights and the count so far


def get_swa_avg_fn() -> Average:
    """An `avg_fn` that weighs every update alike."""
    return lambda average, new, count: average + (new - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` whose memory fades by `decay` at each update."""
    if not 0 <= decay <= 1:
        raise ValueError(f"a moving average's decay must be in [0, 1], but got {decay}")
    return lambda average, new, count: decay * average + (1 - decay) * new


def get_swa_multi_avg_fn() -> Average:
    """`get_swa_avg_fn`, as a `multi_avg_fn`."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> Average:
    """`get_ema_avg_fn`, as a `multi_avg_fn`."""
    return _in_place(get_ema_avg_fn(decay))


def _in_place(avg_fn: Average) -> Average:
    def update(averages: list[Tensor], news: list[Tensor], count: Tensor) -> None:
        for average, new in zip(averages, news, strict=True):
            average.detach().copy_(avg_fn(average.detach(), new.detach(), count))

    return update


class AveragedModel(Module):
    """A copy of `model` whose parameters are averaged. Buffers are copied unless `use_buffers`."""

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: Average | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn and multi_avg_fn:
            raise AssertionError("AveragedModel takes either `avg_fn` or `multi_avg_fn`, not both")
        self.module = copy.deepcopy(model).to(device=device)
        self.register_buffer("n_averaged", ops.tensor(0))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take the present weights of `model` into the average."""
        averages, news = (_averaged(m, self.use_buffers) for m in (self.module, model))
        copies = (
            [] if self.use_buffers else [*zip(self.module.buffers(), model.buffers(), strict=True)]
        )
        if self.n_averaged == 0:
            copies += zip(averages, news, strict=True)
        else:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            update(averages, news, self.n_averaged)
        for ours, theirs in copies:
            ours.copy_(theirs)
        self.n_averaged.add_(1)


def _averaged(model: Module, with_buffers: bool) -> list[Tensor]:
    return [*model.parameters(), *(model.buffers() if with_buffers else ())]


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Measure the statistics of batch norms afresh, in one pass over the loader's inputs."""
    momenta = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    for norm in momenta:
        norm.reset_running_stats()
        norm.momentum = None
    try:
        model.train()
        for batch in loader:
            model(batch[0] if isinstance(batch, list | tuple) else batch)
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Moves each rate to `swa_lr` over `anneal_epochs`, and then holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: Any,
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        attach(self, optimizer)
        require(
            self,
            anneal_strategy in ("cos", "linear"),
            "anneal_strategy is 'cos' or 'linear'",
            anneal_strategy,
        )
        require(self, anneal_epochs >= 0, "anneal_epochs must not be negative", anneal_epochs)
        targets = for_each_group(self, "swa_lr", swa_lr)
        for group, target in zip(optimizer.param_groups, targets, strict=True):
            group["swa_lr"] = target
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        step = self._step_count - 1
        left = _distance_left(self, step)
        shrink = left and left / _distance_left(self, max(step - 1, 0))
        return [g["swa_lr"] + (g["lr"] - g["swa_lr"]) * shrink for g in self.optimizer.param_groups]


def _distance_left(scheduler: SWALR, step: int) -> float:
    if step >= scheduler.anneal_epochs:
        return 0
    done = step / scheduler.anneal_epochs
    return (1 + math.cos(math.pi * done)) / 2 if scheduler._anneal_strategy == "cos" else 1 - done
