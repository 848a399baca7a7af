"""One call of a primitive, as the planner reads it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.core import devices, dtypes, keys
from minitorch.core.callbacks import lend
from minitorch.core.modes import mode
from minitorch.core.requests import Requests
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.kernels.drafts import Argument, Place
from minitorch.rules import Loose, Result

if TYPE_CHECKING:
    from minitorch.planning.op import Op


lend(Place=Place, Argument=Argument)


class Call:
    """The gate gives each tensor a slot, in order: first the arguments', then the targets."""

    results: tuple[Result, ...] = ()  # as the rule has said

    def __init__(self, op: Op, args: tuple[Any, ...], requests: Requests, writes: bool = False):
        self.op, self.args, self.requests = op, args, requests
        self.writes = writes  # whether it is an in-place form's, which has the target for requests
        self.tensors: list[Tensor]
        self.key: int
        (
            self.tensors,
            self.slot_specs,
            self.first_slots,  # of each argument, and of the targets
            self.specs,  # the arguments, for the rule
            self.places,  # the arguments, for a Native kernel
            self.placed_requests,
            self.key,
            self.is_blocked,
            self.needs_grad,
            self.is_transformed,
            constants,
        ) = _native.core.survey(args, requests, op.roles)
        for constant in constants:
            self.key |= _key_of(constant)
        if op.is_random and mode.transforms is not None:
            self.is_transformed = True

    @property
    def promised(self) -> list[Spec | None]:
        return [result if type(result) is Spec else None for result in self.results]

    @property
    def proposed(self) -> Sequence[Spec | None]:
        """With the specs that a kernel may depart from."""
        return [
            r.spec if type(r) is Loose else r if type(r) is Spec else None for r in self.results
        ]

    def slots_of(self, position: int) -> range:
        return range(self.first_slots[position], self.first_slots[position + 1])

    def slot_of_target(self, index: int) -> int:
        return self.first_slots[-1] + sum(r.target is not None for r in self.requests[:index])

    def mutated_slots(self) -> list[int]:
        op = self.op
        if not op.mutated or (op.writes_if is not None and not self.args[op.writes_if]):
            return []
        return [slot for position in op.mutated for slot in self.slots_of(position)]

    def check(self) -> Callable[..., Any] | None:
        """The op's check of values, for the gate to make at each call."""
        check, formula = self.op.check, self.op.formula
        has_integers = self.key & (keys.INTEGRAL | keys.META) == keys.INTEGRAL
        if has_integers and formula and formula.typing.may_overflow(self.specs):
            return lambda *args: (formula.typing.dtypes(args[:-1]), check and check(*args[:-1]))
        return check and (lambda *args: check(*args[:-1]))


def _key_of(constant: object) -> int:
    if type(constant) is devices.device:
        return constant.key
    if type(constant) is dtypes.dtype:
        return constant.key & keys.NUMPY_ONLY
    return keys.COMPLEX if type(constant) is complex else 0
