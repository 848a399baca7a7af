"""The distribution of a function of another's samples."""

from collections.abc import Sequence
from typing import Any

from minitorch.autograd import no_grad
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.independent import Independent
from minitorch.distributions.transforms import ComposeTransform, Transform
from minitorch.distributions.transforms.combined import rank_change
from minitorch.distributions.utils import _sum_rightmost


class TransformedDistribution(Distribution):
    """Samples of `base_distribution`, passed through a transform or through each of a list."""

    has_rsample: Any = property(lambda self: self.base_dist.has_rsample)
    _chain = property(lambda self: ComposeTransform(self.transforms))

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = list(transforms) if isinstance(transforms, list | tuple) else [transforms]
        if not all(isinstance(transform, Transform) for transform in self.transforms):
            raise ValueError(f"expected a Transform or a list of them, but got {transforms!r}")
        chain, base, base_shape = (
            self._chain,
            base_distribution,
            base_distribution._extended_shape(),
        )
        event_dim = max(chain.domain.event_dim, len(base.event_shape))
        if len(base_shape) < event_dim:
            raise ValueError(
                f"{chain} needs {event_dim} dimensions, but samples of {base} have {base_shape}"
            )
        shape = chain.forward_shape(base_shape)
        if (needed := chain.inverse_shape(shape)) != base_shape:
            base = base.expand(needed[: len(needed) - len(base.event_shape)])
        joined = event_dim - len(base.event_shape)
        self.base_dist: Any = Independent(base, joined) if joined else base
        cut = len(needed) - event_dim
        super().__init__(shape[:cut], shape[cut:], validate_args)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        """The codomain of the last transform."""
        if not self.transforms:
            return self.base_dist.support
        return constraints.in_events(self._chain.codomain, len(self.event_shape))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self._chain(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._chain(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        event_dim, stretches = len(self.event_shape), []
        for transform in reversed(self.transforms):
            source, event_dim = transform.inv(value), event_dim - rank_change(transform)
            terms = transform.log_abs_det_jacobian(source, value)
            stretches.append(_sum_rightmost(terms, event_dim - transform.domain.event_dim))
            value = source
        return self.base_dist.log_prob(value) - sum(stretches)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._mirrored(self.base_dist.cdf(self._chain.inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._chain(self.base_dist.icdf(self._mirrored(value)))

    def _mirrored(self, share: Tensor) -> Tensor:
        """1 - share, where the transforms reverse the order of numbers."""
        sign = self._chain.sign
        return sign * share + (1 - sign) / 2

    def _expanded_parts(self, batch_shape: Size) -> dict[str, Any]:
        return {"base_dist": self.base_dist.expand(batch_shape)}
