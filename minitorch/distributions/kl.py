"""The Kullback-Leibler divergence, and the register of its formulas."""

import itertools
from collections.abc import Callable
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.distributions.distribution import Distribution

Formula = Callable[[Any, Any], Tensor]
_formulas: dict[tuple[type, type], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """A decorator that gives `kl_divergence` its formula for two classes and their subclasses."""
    if not (isinstance(type_p, type) and isinstance(type_q, type)):
        raise TypeError(f"register_kl takes two classes, but got {type_p!r} and {type_q!r}")

    def register(formula: Formula) -> Formula:
        _formulas[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of log(p / q) under p, for each distribution of the batch."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _formulas:
            return _formulas[pair](p, q)
    raise no_formula(p, q)


def no_formula(p: Distribution, q: Distribution, unless: str = "") -> Exception:
    return NotImplementedError(
        f"kl_divergence has no formula for {type(p).__name__} and {type(q).__name__}"
        f"{unless and f', unless {unless}'}. Add one with register_kl."
    )
