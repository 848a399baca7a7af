"""The step that the built-in optimizers share: one update for each group of parameters.

Its parts are functions, for a subclass may use every name that PyTorch leaves free.
"""

from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.autograd import enable_grad
from minitorch.core import dtypes, keys
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.optim.optimizer import Closure, Group, Optimizer, State, parameters_of

Update = Callable[[Optimizer, Group, list[Tensor], list[Tensor]], None]  # params, gradients

_NOT_NEGATIVE = (
    "lr", "eps", "weight_decay", "momentum", "alpha", "rho", "lr_decay", "momentum_decay",
    "initial_accumulator_value",
)  # fmt: skip
_COUNTERS = {"step": 0.0, "mu_product": 1.0}  # the running numbers, and where they start
# The gate compares each gradient's memory with that of everything that the same call writes.
_MOST_TOGETHER = 32


def options_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options among the `locals()` of an optimizer's constructor, checked."""
    name = type(arguments["self"]).__name__
    options = {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}
    for option in _NOT_NEGATIVE:
        value = options.get(option, 0)
        if isinstance(value, Tensor) and value.numel() != 1:
            raise ValueError(f"{name}: {option} must be one number, but has shape {value.shape}")
        parts = [x or 0 for x in value] if isinstance(value, tuple | list) else [value]
        if not all(x >= 0 for x in parts):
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


def descent_options(group: Group) -> dict[str, Any]:
    """The options that each of the table's steps takes, as plain numbers."""
    return {
        "lr": float(group["lr"]),
        "weight_decay": float(group["weight_decay"]),
        "maximize": bool(group["maximize"]),
    }


def adam_options(group: Group) -> dict[str, Any]:
    """The same, with those that Adam and its kin add."""
    beta1, beta2 = group["betas"]
    own = {"beta1": float(beta1), "beta2": float(beta2), "eps": float(group["eps"])}
    return descent_options(group) | own


def counter(value: float = 0.0) -> Tensor:
    """A running number, such as the count of steps, as PyTorch's state dicts hold it."""
    return ops.full(
        (),
        value,
        dtype=dtypes.promote_types(dtypes.get_default_dtype(), dtypes.float32),
        device="cpu",
    )


def step_groups(
    optimizer: Optimizer,
    closure: Closure | None,
    update: Update,
    takes_sparse: bool = False,
    steps_sparse: bool = False,
) -> Any:
    """Run `closure`, and then `update` on each list of parameters that one op can serve.

    `takes_sparse` allows sparse gradients, and `steps_sparse` sparse parameters.
    """
    if hasattr(type(optimizer), "_init_group"):
        raise NotImplementedError(
            f"{type(optimizer).__name__}: the built-in step never calls _init_group. "
            "Override step() instead."
        )
    loss = None
    if closure is not None:
        with enable_grad():
            loss = closure()
    # Every group is checked before any changes.
    batches = []
    for group in optimizer.param_groups:
        params, gradients, key = [], [], 0
        for p in group["params"]:
            if (g := p._grad) is not None:
                params.append(p)
                gradients.append(g)
                key |= p._key | g._key
        has_sparse = key & keys.SPARSE
        if has_sparse:
            _check_sparse(type(optimizer).__name__, group, params, takes_sparse, steps_sparse)
            gradients = list(map(_on_entries, gradients, params))
        if has_sparse or len(set(params)) < len(params):
            batches += [(group, [p], [g]) for p, g in zip(params, gradients, strict=True)]
            continue
        while len(params) > _MOST_TOGETHER:
            batches.append((group, params[:_MOST_TOGETHER], gradients[:_MOST_TOGETHER]))
            del params[:_MOST_TOGETHER], gradients[:_MOST_TOGETHER]
        if params:
            batches.append((group, params, gradients))
    was_enabled, mode.grad_enabled = mode.grad_enabled, False
    try:
        for batch in batches:
            update(optimizer, *batch)
    finally:
        mode.grad_enabled = was_enabled
    return loss


def _on_entries(g: Tensor, p: Tensor) -> Tensor:
    """A sparse parameter moves only where it has entries."""
    return g.sparse_mask(p) if p.layout.is_sparse and not g.layout.is_sparse else g


def _check_sparse(
    name: str, group: Group, params: list[Tensor], takes_sparse: bool, steps_sparse: bool
) -> None:
    if not steps_sparse and any(p.layout.is_sparse for p in params):
        raise RuntimeError(
            f"{name}: this step would fill in the zeros of a sparse parameter. Use SGD, or "
            "train the values as a dense parameter."
        )
    if not takes_sparse:
        raise RuntimeError(
            f"{name} does not support sparse gradients. Use SparseAdam, SGD or Adagrad for "
            "those parameters, or an embedding with sparse=False."
        )
    if group.get("weight_decay") and any(
        p.grad.layout.is_sparse and not p.layout.is_sparse for p in params
    ):
        raise RuntimeError(
            f"{name}: weight_decay={group['weight_decay']} would touch every row of a "
            "parameter with a sparse gradient. Put that one in a group with weight_decay=0."
        )


def state_lists(optimizer: Optimizer, params: list[Tensor], *names: str | None) -> Any:
    """For each name, that state of every parameter, made on first use. None gives None."""
    states = list(map(optimizer.state.__getitem__, params))
    try:
        return [name and [state[name] for state in states] for name in names]
    except KeyError:
        for p, state in zip(params, states, strict=True):
            for name in names:
                if name and name not in state:
                    state[name] = _initial(optimizer, name, p)
        return state_lists(optimizer, params, *names)


def _initial(optimizer: Optimizer, name: str, p: Tensor) -> Tensor:
    if name in _COUNTERS:
        return counter(_COUNTERS[name])
    if name == "sum":
        start = optimizer.defaults["initial_accumulator_value"]
        return ops.full_like(p, complex(start, start) if p.is_complex() else start)
    return ops.zeros_like(p)


def restore_options(optimizer: Optimizer) -> None:
    """Older checkpoints lack the newer options."""
    for group in optimizer.param_groups:
        for option, default in optimizer.defaults.items():
            group.setdefault(option, default)


class Groupwise(Optimizer):
    """The base of the optimizers whose steps count in tensors.

    `foreach`, `fused` and `capturable` change nothing.
    """

    def __setstate__(self, state: State) -> None:
        """Older checkpoints count in Python numbers. A float tensor stays, for it may be shared."""
        super().__setstate__(state)
        restore_options(self)
        for p in parameters_of(self):
            saved = self.state.get(p, {})
            for name in _COUNTERS.keys() & saved.keys():
                if getattr(saved[name], "dtype", None) not in (dtypes.float32, dtypes.float64):
                    saved[name] = counter(float(saved[name]))
