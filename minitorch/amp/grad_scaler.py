"""Scaling the loss up, so that small float16 gradients do not round to zero."""

from dataclasses import dataclass
from typing import Any

from minitorch import ops
from minitorch.autograd import no_grad
from minitorch.core import devices, dtypes
from minitorch.core.tensor import Tensor


@dataclass
class _Progress:
    """Of an optimizer whose gradients have been unscaled."""

    overflowed: bool
    stepped: bool = False


class GradScaler:
    """Use as `scaler.scale(loss).backward(); scaler.step(optimizer); scaler.update()`.

    A step whose gradients overflowed is skipped, and the scale falls. After `growth_interval` good
    steps in a row it rises. For any device but "cpu" the scaler is off, and passes all through.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = enabled and devices.device(device).type == "cpu"
        if self._enabled and not backoff_factor < 1 < growth_factor:
            raise ValueError(
                "GradScaler: backoff_factor must be below 1 and growth_factor above 1, "
                f"but they are {backoff_factor} and {growth_factor}"
            )
        self._scale = _float32(init_scale)
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._growth_tracker = growth_interval, 0
        self._per_optimizer_states: dict[int, _Progress] = {}  # since the last update, by id

    def scale(self, outputs: Any) -> Any:
        """A tensor, or each tensor of a list or tuple, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self._scale
        if not isinstance(outputs, list | tuple):
            raise ValueError(f"scale takes tensors, but got a {type(outputs).__name__}")
        return type(outputs)(map(self.scale, outputs))

    @no_grad()
    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale now, in order to clip or inspect them."""
        if not self._enabled:
            return
        if id(optimizer) in self._per_optimizer_states:
            raise RuntimeError(
                "unscale_: these gradients are unscaled already. Call update() first."
            )
        params = [p for group in optimizer.param_groups for p in group["params"]]
        gradients = [p.grad for p in params if p.grad is not None]
        if any(g.dtype is dtypes.float16 for g in gradients):
            raise ValueError(
                "unscale_: float16 gradients would underflow. Keep the parameters in float32, "
                "and use autocast."
            )
        inverse = self._scale.reciprocal().item()
        for g in gradients:
            g.mul_(inverse)
        finite = all((g._values() if g.layout.is_sparse else g).isfinite().all() for g in gradients)
        self._per_optimizer_states[id(optimizer)] = _Progress(overflowed=not finite)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients, and call `optimizer.step` if they are all finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("GradScaler.step cannot unscale the gradients that a closure makes")
        if id(optimizer) not in self._per_optimizer_states:
            self.unscale_(optimizer)
        progress = self._per_optimizer_states[id(optimizer)]
        if progress.stepped:
            raise RuntimeError("GradScaler.step: this optimizer has stepped. Call update() first.")
        progress.stepped = True
        return None if progress.overflowed else optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End the iteration: adjust the scale, or set it."""
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = _float32(new_scale)
        elif not self._per_optimizer_states:
            raise AssertionError("GradScaler.update: no gradients were checked. Call step() first.")
        elif any(progress.overflowed for progress in self._per_optimizer_states.values()):
            self._scale, self._growth_tracker = self._scale * self._backoff_factor, 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker >= self._growth_interval:
                grown, self._growth_tracker = self._scale * self._growth_factor, 0
                self._scale = grown if grown.isfinite() else self._scale
        self._per_optimizer_states = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _per_optimizer_states={})  # their ids mean nothing here

    def is_enabled(self) -> bool:
        """Whether anything is scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """What `scale` multiplies by."""
        return self._scale.item() if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What multiplies the scale when it rises."""
        return self._growth_factor

    def get_backoff_factor(self) -> float:
        """What multiplies the scale when it falls."""
        return self._backoff_factor

    def get_growth_interval(self) -> int:
        """How many good steps in a row make the scale rise."""
        return self._growth_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale and its settings. Empty if the scaler is off."""
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._growth_tracker,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from what `state_dict` gave."""
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("load_state_dict: this state is empty, for its GradScaler was off")
        self._scale = _float32(state_dict["scale"])
        self._growth_factor = state_dict["growth_factor"]
        self._backoff_factor = state_dict["backoff_factor"]
        self._growth_interval = state_dict["growth_interval"]
        self._growth_tracker = state_dict["_growth_tracker"]


def _float32(value: float | Tensor) -> Tensor:
    return ops.full((), float(value), dtype=dtypes.float32, device="cpu")
