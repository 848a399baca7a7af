"""Running totals along one dimension."""

from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.native.lines import accumulate, along


def cumsum(plan: Draft, self: Place, dim: int, dtype: object) -> None:
    accumulate(plan, "cumsum", (dim,), self)


def cumprod(plan: Draft, self: Place, dim: int, dtype: object) -> None:
    accumulate(plan, "cumprod", (dim,), self)


def logcumsumexp(plan: Draft, self: Place, dim: int) -> None:
    along(plan, "logcumsumexp", (dim,), self, plan.result())


def leaders(plan: Draft, self: Place, dim: int, largest: bool) -> None:
    along(plan, "cummax" if largest else "cummin", (dim,), self, plan.result())


def trailing_sums(plan: Draft, terms: Place, factors: Place | None, dim: int) -> None:
    kernel = "trailing_sums" if factors is None else "discounted_sums"
    along(plan, kernel, (dim,), terms, plan.result(), factors)
