"""The step that the built-in optimizers share: one update for each group of parameters."""

from typing import Any

from minitorch import ops
from minitorch.autograd import enable_grad
from minitorch.core import dtypes, keys
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.kernels.dispatch import key_of
from minitorch.optim.optimizer import Closure, Group, Optimizer, State

_NOT_NEGATIVE = (
    "lr", "eps", "weight_decay", "momentum", "alpha", "rho", "lr_decay", "momentum_decay",
    "initial_accumulator_value",
)  # fmt: skip


def options_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options among the `locals()` of an optimizer's constructor, checked."""
    name = type(arguments["self"]).__name__
    options = {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}
    for option in _NOT_NEGATIVE:
        value = options.get(option, 0)
        if isinstance(value, Tensor) and value.numel() != 1:
            raise ValueError(f"{name}: {option} must be one number, but has shape {value.shape}")
        if not value >= 0:
            raise ValueError(f"{name}: {option} must be 0 or more, but is {value}")
    betas = options.get("betas", (0, 0))
    if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
        raise ValueError(f"{name}: betas must be two numbers in [0, 1), but is {betas}")
    if options.get("rho", 0) > 1:
        raise ValueError(f"{name}: rho must be in [0, 1], but is {options['rho']}")
    if options.get("differentiable"):
        raise NotImplementedError(
            f"{name}: differentiable=True is not supported. Write the update as out-of-place ops."
        )
    return options


def counter(value: float = 0.0) -> Tensor:
    """A running number, such as the count of steps, as PyTorch's state dicts hold it."""
    return ops.full(
        (), value, dtype=dtypes.promote_types(dtypes.get_default_dtype(), dtypes.float32)
    )


def descent(group: Group) -> tuple[float, float, bool]:
    """The options with which every step op starts."""
    return float(group["lr"]), float(group["weight_decay"]), bool(group["maximize"])


def decayed(group: Group, p: Tensor, g: Tensor) -> Tensor:
    """The gradient to descend. Weight decay joins it, or shrinks `p` at once if decoupled."""
    lr, weight_decay, maximize = descent(group)
    g = -g if maximize else g
    if weight_decay and group.get("decoupled_weight_decay"):
        p.mul_(1 - lr * weight_decay)
    elif weight_decay:
        g = g.add(p, alpha=weight_decay)
    return g


class Groupwise(Optimizer):
    """A subclass defines `_update`. `foreach`, `fused` and `capturable` change nothing."""

    _takes_sparse = False

    def step(self, closure: Closure | None = None) -> Any:
        """Update each parameter that has a gradient. Returns what `closure` does, if given."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        # Every group is checked before any changes.
        batches = [batch for group in self.param_groups for batch in self._batches(group)]
        was_enabled, mode.grad_enabled = mode.grad_enabled, False
        try:
            for batch in batches:
                self._update(*batch)
        finally:
            mode.grad_enabled = was_enabled
        return loss

    def _update(self, group: Group, params: list[Tensor], gradients: list[Tensor]) -> None:
        raise NotImplementedError

    def _batches(self, group: Group) -> list[tuple[Group, list[Tensor], list[Tensor]]]:
        """The parameters that have gradients, in lists that one op can update at once."""
        params = [p for p in group["params"] if p._grad is not None]
        gradients = [p._grad for p in params]
        has_sparse = bool(key_of(gradients) & keys.SPARSE)
        if has_sparse:
            self._check_sparse(group)
        if has_sparse or len(set(params)) < len(params):
            return [(group, [p], [g]) for p, g in zip(params, gradients, strict=True)]
        return [(group, params, gradients)] if params else []

    def _check_sparse(self, group: Group) -> None:
        name = type(self).__name__
        if not self._takes_sparse:
            raise RuntimeError(
                f"{name} does not support sparse gradients. Use SparseAdam, SGD or Adagrad for "
                "those parameters, or an embedding with sparse=False."
            )
        if group.get("weight_decay"):
            raise RuntimeError(
                f"{name}: weight_decay={group['weight_decay']} would touch every row of a "
                "parameter with a sparse gradient. Put that one in a group with weight_decay=0."
            )

    def _state_lists(self, params: list[Tensor], *names: str | None) -> Any:
        """For each name, that state of every parameter, made on first use. None gives None."""
        states = [self.state[p] for p in params]
        try:
            return [name and [state[name] for state in states] for name in names]
        except KeyError:
            for p, state in zip(params, states, strict=True):
                for name in names:
                    if name and name not in state:
                        state[name] = self._initial(name, p)
            return self._state_lists(params, *names)

    def _initial(self, name: str, p: Tensor) -> Any:
        return counter() if name == "step" else ops.zeros_like(p)

    def __setstate__(self, state: State) -> None:
        """Older checkpoints lack the newer options, and count steps in Python numbers."""
        super().__setstate__(state)
        for group in self.param_groups:
            for option, default in self.defaults.items():
                group.setdefault(option, default)
        for p in self._parameters():
            saved = self.state.get(p, {})
            if "step" in saved and isinstance(fresh := self._initial("step", p), Tensor):
                saved["step"] = fresh.fill_(float(saved["step"]))
