"""`distributed.tensor`: libraries describe placements as they load. Nothing here acts on one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Placement:
    """How a sharded tensor would lie across the ranks."""


@dataclass(frozen=True)
class Replicate(Placement):
    """A copy on each rank."""


@dataclass(frozen=True)
class Shard(Placement):
    """A slice along `dim` on each rank."""

    dim: int


@dataclass(frozen=True)
class Partial(Placement):
    """A term of a reduction on each rank."""

    reduce_op: str = "sum"
