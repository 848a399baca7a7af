"""Modules as functions of their parameters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn.modules.batchnorm import _BatchNorm
from minitorch.nn.modules.module import Module
from minitorch.nn.utils import stateless
from minitorch.ops.joining import stack

State = Mapping[str, Tensor]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: State | Sequence[State],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with these tensors in place of its own, which it has back afterwards.

    They come in one dict or several, under the names of the state dict. With `tie_weights`, a value
    for one name of a shared tensor serves the others. With `strict`, every name must be given.
    """
    state = parameter_and_buffer_dicts
    if isinstance(state, Sequence) and all(isinstance(part, Mapping) for part in state):
        counts = Counter(name for part in state for name in part)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"functional_call: {repeated} appeared in multiple dictionaries")
        state = {name: value for part in state for name, value in part.items()}
    if not isinstance(state, Mapping):
        raise ValueError(
            f"functional_call: expected a dict or a sequence of dicts, not {type(state).__name__}"
        )
    return stateless.functional_call(
        module, state, args, kwargs, tie_weights=tie_weights, strict=strict
    )


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like models, stacked along a new dimension 0 for `vmap`.

    The parameters are new leaves, which an optimizer can train.
    """
    if not models or len({(type(model), model.training) for model in models}) > 1:
        raise RuntimeError(
            "stack_module_state: expected at least one model, all of the same class and in the "
            "same training/eval mode"
        )
    parameters = _stacked(model.named_parameters() for model in models)
    return parameters, _stacked(model.named_buffers() for model in models)


def _stacked(members: Iterable[Iterable[tuple[str, Tensor]]]) -> dict[str, Tensor]:
    states, stacked = list(map(dict, members)), {}
    for name, first in states[0].items():
        tensors = [state[name] for state in states]
        if any(tensor.requires_grad != first.requires_grad for tensor in tensors):
            raise RuntimeError(f"stack_module_state: only some models' {name} requires grad")
        stacked[name] = stack(tensors).detach().requires_grad_(first.requires_grad)
    return stacked


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Take the running statistics from every batch norm, since `vmap` could not update them."""
    for module in root.modules():
        if isinstance(module, _BatchNorm):
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
