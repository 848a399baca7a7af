"""Transforms that are made of others, or of any function."""

from collections.abc import Iterable, Sequence
from typing import Any

from minitorch import nn, ops
from minitorch.utils.data._utils import batch_forms
from minitorch.vision.transforms import basic, draws
from minitorch.vision.transforms.basic import Step
from minitorch.vision.transforms.v2.samples import Params, Transform


def _through(transforms: Iterable[Any], inputs: tuple[Any, ...]) -> Any:
    if len(inputs) == 1:
        return basic.Compose(list(transforms))(inputs[0])
    for transform in transforms:
        inputs = transform(*inputs)
    return inputs


class _Several(Transform):
    transforms: Sequence[Step]

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, Sequence | nn.ModuleList):
            raise TypeError(f"{type(self).__name__}: expected a list, got {self.transforms!r}")


class Compose(_Several):
    """Transforms, one after another."""

    def forward(self, *inputs: Any) -> Any:
        return _through(self.transforms, inputs)

    @batch_forms.mirrors(nn.Module.__call__, forward)
    def _call_on_batch(self, batch: Any) -> Any:
        is_hooked = self._forward_hooks or self._forward_pre_hooks
        return None if is_hooked else basic.Compose(self.transforms)._call_on_batch(batch)

    _takes_bytes = basic.Compose._takes_bytes
    __repr__ = basic.Compose.__repr__


class RandomApply(_Several):
    """All of the transforms with probability `p`, or else none."""

    p: float = 0.5

    def forward(self, *inputs: Any) -> Any:
        return _through(self.transforms if draws.happens(self.p) else (), inputs)


class RandomChoice(_Several):
    """One of the transforms, chosen with the weights `p`."""

    p: Sequence[float] | None = None

    def forward(self, *inputs: Any) -> Any:
        weights = self.p or [1] * len(self.transforms)
        if len(weights) != len(self.transforms):
            raise ValueError(f"RandomChoice: {len(self.transforms)} transforms, but p={self.p}")
        chances = ops.tensor([weight / sum(weights) for weight in weights], device="cpu")
        return _through([self.transforms[int(chances.multinomial(1))]], inputs)


class RandomOrder(_Several):
    """All of the transforms, shuffled."""

    def forward(self, *inputs: Any) -> Any:
        order = ops.randperm(len(self.transforms), device="cpu").tolist()
        return _through([self.transforms[index] for index in order], inputs)


class Identity(Transform):
    """The sample as it is."""

    def transform(self, inpt: Any, params: Params) -> Any:
        return inpt


class Lambda(Transform):
    """Any function, on the parts of a sample that have one of the `types`, or else on all."""

    _transformed_types = (object,)

    def __init__(self, lambd: Step, *types: type) -> None:
        self.lambd, self.types = lambd, types or (object,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return self.lambd(inpt) if isinstance(inpt, self.types) else inpt
