"""Pruning: a parameter `name` becomes `name_orig * name_mask`, computed before each forward.

An `amount` is a number of entries or channels, or as a float their share. Pruning a tensor again
takes that amount from what is left.
"""

import abc
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from minitorch import ops
from minitorch.core.layouts import contiguous_format
from minitorch.core.shapes import wrap_dim
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.module import Module

M = TypeVar("M", bound=Module)
Amount = int | float


class BasePruningMethod(abc.ABC):
    """A way to prune. A subclass defines `compute_mask`, and sets `PRUNING_TYPE`.

    That says what `compute_mask` gets of a tensor that is pruned already: the entries that are left
    ("unstructured"), the channels along `self.dim` that are left ("structured"), or all ("global").
    """

    PRUNING_TYPE: str
    _tensor_name: str

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask` with more zeros, chosen by the importance scores `t` of its shape."""

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def apply_mask(self, module: Module) -> Tensor:
        """The pruned tensor."""
        original = getattr(module, f"{self._tensor_name}_orig")
        return getattr(module, f"{self._tensor_name}_mask").to(original.dtype) * original

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> "BasePruningMethod":
        """Prune a parameter with `cls(*args, **kwargs)`. Returns the hook that keeps it pruned."""
        method = cls(*args, **kwargs)
        method._tensor_name, key = name, _hook_key(module, name)
        if key is not None:
            earlier = module._forward_pre_hooks[key]
            steps = earlier if isinstance(earlier, PruningContainer) else [earlier]
            method = PruningContainer(*steps, method)
        elif module._parameters.get(name) is None:
            error = TypeError if hasattr(module, name) else AttributeError
            raise error(f"prune: {type(module).__name__} has no parameter {name!r}")
        scores = _scores(getattr(module, name), importance_scores)
        mask = method.compute_mask(scores, _mask_of(module, name))

        if key is None:
            module.register_parameter(f"{name}_orig", module._parameters.pop(name))
        else:
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, ())
        return method

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """A copy of any tensor, with zeros where this method prunes it."""
        mask = ops.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), mask)

    def remove(self, module: Module) -> None:
        """Make the pruned tensor a parameter again, with its zeros."""
        name = self._tensor_name
        values, parameter = self.apply_mask(module), getattr(module, f"{name}_orig")
        parameter.data = values.detach()
        delattr(module, f"{name}_orig")
        delattr(module, f"{name}_mask")
        setattr(module, name, parameter)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in their order."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        if args and hasattr(args[0], "_tensor_name"):
            self._tensor_name = args[0]._tensor_name
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Append a method for the same tensor."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"expected a BasePruningMethod, but got a {type(method).__name__}")
        ours, theirs = (getattr(each, "_tensor_name", None) for each in (self, method))
        if ours != theirs:
            raise ValueError(f"this container prunes {ours!r}, but the method prunes {theirs!r}")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Prune what `default_mask` leaves with the last method."""
        return _pruned_further(self[-1], t, default_mask)


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class _ByAmount(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: Amount) -> None:
        _validate_pruning_amount_init(amount)
        self.amount = amount

    def _without_lowest(self, scores: Tensor, mask: Tensor) -> Tensor:
        """`scores` broadcasts to `mask`."""
        count = _compute_nparams_toprune(self.amount, scores.numel())
        _validate_pruning_amount(count, scores.numel())
        lowest = scores.flatten().topk(count, largest=False).indices
        kept = mask.new_ones(scores.numel()).index_fill_(0, lowest, 0)
        return mask * kept.reshape(scores.shape)


class RandomUnstructured(_ByAmount):
    """Prunes entries at random."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(-ops.rand_like(t), default_mask)


class L1Unstructured(_ByAmount):
    """Prunes the entries that are smallest in size."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(t.detach().abs(), default_mask)


class RandomStructured(_ByAmount):
    """Prunes whole channels along `dim` at random."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: Amount, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        others = _other_dims(t, self.dim)
        shape = [1 if dim in others else size for dim, size in enumerate(t.shape)]
        return self._without_lowest(ops.rand(shape).to(t.device), default_mask)


class LnStructured(_ByAmount):
    """Prunes the channels along `dim` whose norms of order `n` are smallest."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: Amount, n: float | str, dim: int = -1) -> None:
        super().__init__(amount)
        self.n, self.dim = n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        norms = t.detach().norm(self.n, _other_dims(t, self.dim), keepdim=True)
        return self._without_lowest(norms, default_mask)


class CustomFromMask(BasePruningMethod):
    """Prunes the entries at which `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        _require_shape("mask", self.mask, default_mask)
        return default_mask * self.mask.to(default_mask.dtype)


def identity(module: M, name: str) -> M:
    """Give a parameter a mask of ones, as is needed to load a pruned checkpoint."""
    Identity.apply(module, name)
    return module


def random_unstructured(module: M, name: str, amount: Amount) -> M:
    """Prune `amount` of a parameter's entries at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: M, name: str, amount: Amount, importance_scores: Tensor | None = None
) -> M:
    """Prune the `amount` entries of a parameter that are smallest, or whose scores are."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: M, name: str, amount: Amount, dim: int) -> M:
    """Prune `amount` of a parameter's channels along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: M,
    name: str,
    amount: Amount,
    n: float | str,
    dim: int,
    importance_scores: Tensor | None = None,
) -> M:
    """Prune the `amount` channels along `dim` whose norms of order `n` are smallest."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: M, name: str, mask: Tensor) -> M:
    """Prune a parameter where `mask`, of the same shape, is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: Mapping[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several (module, name) pairs as one long vector, with `pruning_method(**kwargs)`."""
    pairs, method = [(module, name) for module, name in parameters], pruning_method(**kwargs)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(
            f"global_unstructured needs an unstructured method, but {pruning_method.__name__} is "
            f"{method.PRUNING_TYPE}"
        )
    given = {} if importance_scores is None else importance_scores
    if not isinstance(given, Mapping):
        raise TypeError("global_unstructured: importance_scores must map (module, name) to scores")
    scores = [_scores(getattr(*pair), given.get(pair)).flatten() for pair in pairs]
    masks = [_mask_of(*pair).flatten() for pair in pairs]
    pruned = _pruned_further(method, ops.cat(scores), ops.cat(masks))
    for pair, mask in zip(pairs, pruned.split([len(mask) for mask in masks]), strict=True):
        custom_from_mask(*pair, mask.view_as(getattr(*pair)))


def remove(module: M, name: str) -> M:
    """Make the pruning permanent: `name` is a parameter again, with its zeros and no mask."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"prune.remove: {name!r} of this {type(module).__name__} is not pruned")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def is_pruned(module: Module) -> bool:
    """Whether the module, or one below it, has a pruned parameter."""
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)


def _hook_key(module: Module, name: str) -> int | None:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key
    return None


def _mask_of(module: Module, name: str) -> Tensor:
    if _hook_key(module, name) is None:
        return ops.ones_like(getattr(module, name))
    return getattr(module, f"{name}_mask").detach().clone(memory_format=contiguous_format)


def _pruned_further(method: Any, t: Tensor, mask: Tensor) -> Tensor:
    left: Any = ...
    if method.PRUNING_TYPE == "unstructured":
        left = mask == 1
    elif method.PRUNING_TYPE == "structured":
        channels = mask.sum(_other_dims(t, method.dim)) != 0
        left = (*[slice(None)] * (method.dim % t.ndim), channels)
    elif method.PRUNING_TYPE != "global":
        raise ValueError(
            "PRUNING_TYPE must be 'unstructured', 'structured' or 'global', but is "
            f"{method.PRUNING_TYPE!r}"
        )
    result = mask.to(t.dtype, copy=True)
    result[left] = method.compute_mask(t[left], default_mask=result[left].clone()).to(t.dtype)
    return result


def _other_dims(t: Tensor, dim: int) -> list[int]:
    if t.ndim < 2:
        raise ValueError(f"structured pruning needs 2 or more dimensions, but got {list(t.shape)}")
    return [other for other in range(t.ndim) if other != wrap_dim("prune", dim, t.ndim)]


def _scores(t: Tensor, importance_scores: Tensor | None) -> Tensor:
    if importance_scores is None:
        return t
    _require_shape("importance_scores", importance_scores, t)
    return importance_scores


def _require_shape(name: str, given: Tensor, t: Tensor) -> None:
    if given.shape != t.shape:
        raise AssertionError(f"prune: {name} {list(given.shape)} must have shape {list(t.shape)}")


# Users' methods call these three by PyTorch's names.
def _validate_pruning_amount_init(amount: Amount) -> None:
    if not isinstance(amount, numbers.Real):
        raise TypeError(f"prune: amount must be an int or a float, but got {amount!r}")
    if not amount >= 0 or (amount > 1 and not isinstance(amount, numbers.Integral)):
        raise ValueError(f"prune: amount={amount} must be a count, or a share from 0 to 1")


def _validate_pruning_amount(amount: Amount, tensor_size: int) -> None:
    if amount > tensor_size and isinstance(amount, numbers.Integral):
        raise ValueError(f"prune: amount={amount} is more than the {tensor_size} that are left")


def _compute_nparams_toprune(amount: Amount, tensor_size: int) -> int:
    return int(amount) if isinstance(amount, numbers.Integral) else round(amount * tensor_size)
