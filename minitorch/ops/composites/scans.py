"""Scans by doubling: each round doubles how far every position has looked."""

import math
from collections.abc import Iterator

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.derivatives.reducing import shifted


def _reaches(x: Tensor, dim: int) -> Iterator[int]:
    length = x._shape[dim] if x._shape else 1
    return (1 << round for round in range(max(length - 1, 0).bit_length()))


def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    totals = self.clone()
    for reach in _reaches(self, dim):
        totals = totals.logaddexp(shifted(totals, dim, reach, -math.inf))
    return totals


def leaders(self: Tensor, dim: int, largest: bool) -> Tensor:
    best, places = self, self.new_ones(self._shape, dtype=dtypes.int64).cumsum(dim) - 1
    for reach in _reaches(self, dim):
        earlier, earlier_places = shifted(best, dim, reach, 0), shifted(places, dim, reach, -1)
        beats = earlier > best if largest else earlier < best
        wins = (beats | earlier.isnan()) & ~best.isnan() & (earlier_places >= 0)
        best, places = earlier.where(wins, best), earlier_places.where(wins, places)
    return places


def trailing_sums(terms: Tensor, factors: Tensor | None, dim: int) -> Tensor:
    if factors is None:
        return terms.flip(dim).cumsum(dim).flip(dim)
    sums = terms.clone()
    for reach in _reaches(terms, dim):
        sums = sums + factors * shifted(sums, dim, -reach, 0)
        factors = factors * shifted(factors, dim, -reach, 0)
    return sums
