"""What a kernel that takes a `plan` works with. It runs once for each key, and drafts steps."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from minitorch import _native
from minitorch.core import devices, dtypes, shapes, specs
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Order, Shape
from minitorch.core.specs import Spec


class Place(NamedTuple):
    """Stands for a tensor: a window on a slot of the plan, `offset` elements after its first."""

    slot: int
    spec: Spec
    offset: int = 0
    is_blocked: bool = False  # a step that reads it makes it plain for good, unlike its `lanes`
    has_signs: bool = False  # see Blocked

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def strides(self) -> Shape:
        return self.spec.strides

    @property
    def dtype(self) -> dtypes.dtype:
        return self.spec.dtype

    @property
    def ndim(self) -> int:
        return self.spec.ndim

    def viewed(self, shape: Shape, strides: Shape, shift: int = 0) -> "Place":
        return Place(self.slot, specs.viewed(self.spec, shape, strides), self.offset + shift)

    def permuted(self, dims: Sequence[int]) -> "Place":
        shape, strides = self.spec.shape, self.spec.strides
        return self.viewed(tuple([shape[d] for d in dims]), tuple([strides[d] for d in dims]))

    def narrowed(self, dim: int, start: int, length: int) -> "Place":
        shape, strides = self.spec.shape, self.spec.strides
        return self.viewed((*shape[:dim], length, *shape[dim + 1 :]), strides, start * strides[dim])


class Argument(NamedTuple):
    """Stands for a number that each call brings. `example` tells only its type and its class."""

    position: int
    example: Number


class Output(NamedTuple):
    place: Place
    adds: bool = False


class Draft:
    """A plan in the making. `promised` has the rule's spec for each result.

    A kernel asks for the places of its outputs and adds steps. To pass a call on to the next
    backend it returns NotImplemented.
    """

    def __init__(
        self,
        operands: list[Spec],
        promised: Sequence[Spec | None],
        requests: Sequence[tuple[str, Place | None]],
        needs_grad: bool = False,
    ) -> None:
        self.promised, self.needs_grad = promised, needs_grad
        self.slots, self.operand_count = list(operands), len(operands)
        self.requests = requests
        self.results: list[int | None] = [None] * len(requests)
        self.steps: list[Any] = []
        # The slots that hold a blocked tensor's values: its own spec, and the slot of its signs.
        self.blocks: dict[int, tuple[Spec, int | None]] = {}
        # Whether no step reads an element of an operand after it has written another's.
        self.is_elementwise = False
        # Whether the rule and the kernel only compare sizes for equality, and pass them on, or take
        # leading dimensions as rows. The gate then resizes this plan for other calls.
        self.fits_any_size = False

    def add(self, step: Any) -> None:
        self.steps.append(step)

    def _fresh(self, spec: Spec) -> Place:
        self.slots.append(spec)
        return Place(len(self.slots) - 1, spec)

    def temporary(self, shape: Shape, dtype: dtypes.dtype, order: Order = None) -> Place:
        return self._fresh(specs.dense(shape, dtype, devices.cpu, order))

    def is_wanted(self, index: int = 0) -> bool:
        return self.requests[index][0] != "skip"

    def result(self, index: int = 0, spec: Spec | None = None) -> Place:
        """New memory for a result. Where the rule leaves its spec open, the kernel gives one."""
        spec = spec or self.promised[index]
        assert spec is not None
        place = self._fresh(spec)
        self.results[index] = place.slot
        return place

    def output(self, index: int = 0, spec: Spec | None = None) -> Output | None:
        """`result`, for a kernel that serves write requests. None if it is to be skipped.

        An elementwise kernel gets any target of the right shape and dtype. Others get only a sum
        to add to, and only if it has the result's strides.
        """
        kind, target = self.requests[index]
        spec = spec or self.promised[index]
        if kind == "skip":
            return None
        if target is None or spec is None or target.is_blocked:
            return Output(self.result(index, spec))
        fits = target.spec is spec and kind == "add"
        if self.is_elementwise:
            fits = target.spec.shape == spec.shape and target.spec.key == spec.key
        if not fits or target.spec.dtype is not spec.dtype:
            return Output(self.result(index, spec))
        self.results[index] = target.slot
        return Output(target, kind == "add")

    def copy(self, target: Place, source: Place | Argument | Number) -> None:
        """Write `source`, broadcast and cast, over `target`."""
        self.add(_native.steps.copy(target, source))

    def contiguous(self, place: Place, dtype: dtypes.dtype | None = None) -> Place:
        """The place itself, or a copy if it lies otherwise or has another dtype."""
        if place.spec.is_contiguous and dtype in (None, place.dtype):
            return place
        copy = self.temporary(place.shape, dtype or place.dtype)
        self.copy(copy, place)
        return copy

    def each_contiguous(self, *places: Place | None) -> list[Place | None]:
        return [place and self.contiguous(place) for place in places]

    def reshaped(self, place: Place, shape: Shape) -> Place:
        """A view, or a copy if there is none."""
        if shape == place.shape:
            return place
        if not place.spec.is_contiguous:
            if (strides := shapes.view_strides(place.shape, place.strides, shape)) is not None:
                return place.viewed(shape, strides)
            place = self.contiguous(place)
        return place.viewed(shape, shapes.dense_strides(shape))

    def rows(self, place: Place) -> Place:
        """As a matrix, with all leading dimensions taken as rows."""
        return self.reshaped(place, (math.prod(place.shape[:-1]), place.shape[-1]))
