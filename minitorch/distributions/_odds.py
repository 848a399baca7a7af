"""What distributions share that are given by either probabilities or logits."""

import functools
from typing import Any

from minitorch.autograd import enable_grad
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor


def derived(function: Any) -> Any:
    """Computed on first use. It keeps its history even if that use is under `no_grad`."""
    return functools.cached_property(enable_grad()(function))


def either(name: str, probs: Any, logits: Any) -> Any:
    if (probs is None) == (logits is None):
        raise ValueError(f"{name} takes either `probs` or `logits`, and not both")
    return logits if probs is None else probs


def away_from_ends(probs: Tensor) -> Tensor:
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)
