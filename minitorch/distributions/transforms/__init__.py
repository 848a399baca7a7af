"""Maps between sets, with their inverses and the determinants of their Jacobians."""
# mypy: implicit-reexport

import typing as _typing

from minitorch.distributions.transforms.base import Transform, _InverseTransform
from minitorch.distributions.transforms.combined import (
    CatTransform,
    ComposeTransform,
    IndependentTransform,
    ReshapeTransform,
    StackTransform,
    identity_transform,
)
from minitorch.distributions.transforms.pointwise import (
    AbsTransform,
    AffineTransform,
    CumulativeDistributionTransform,
    ExpTransform,
    PowerTransform,
    SigmoidTransform,
    SoftplusTransform,
    TanhTransform,
)
from minitorch.distributions.transforms.structured import (
    CorrCholeskyTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    SoftmaxTransform,
    StickBreakingTransform,
)

if not _typing.TYPE_CHECKING:  # type checkers cannot work this list out
    __all__ = [name for name in dir() if name.lower().endswith("transform") and name[0] != "_"]
