"""One call of a primitive, as the planner reads it."""

from __future__ import annotations

from collections.abc import Callable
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

    def __init__(self, op: Op, args: tuple[Any, ...], requests: Requests, writes: bool = False):
        self.op, self.args, self.requests = op, args, requests
        self.writes = writes  # whether it is an in-place form's, which has the target for requests
        slots, stand_ins, unions, others = _native.core.survey(args, requests, op.roles)
        self.tensors: list[Tensor]
        self.tensors, self.slot_specs, self.first_slots = slots  # the last for each argument
        # The arguments for the rule, and the arguments and requests for a Native kernel.
        self.specs, self.places, self.placed_requests = stand_ins
        key, self.is_blocked, needs_grad, is_wrapped = unions
        for other in others:
            if type(other) is devices.device:
                key |= other.key
            elif type(other) is dtypes.dtype:
                key |= other.key & keys.NUMPY_ONLY
            elif type(other) is complex:
                key |= keys.COMPLEX
        self.key: int = key
        self.needs_grad = needs_grad and mode.grad_enabled
        self.is_transformed = is_wrapped or (op.is_random and mode.transforms is not None)
        self.results: tuple[Result, ...] = ()
        self.promised: list[Spec | None] = []
        self.proposed: list[Spec | None] = []  # with those that a kernel may depart from

    def slots_of(self, position: int) -> range:
        return range(self.first_slots[position], self.first_slots[position + 1])

    def slot_of_target(self, index: int) -> int:
        return self.first_slots[-1] + sum(r.target is not None for r in self.requests[:index])

    def mutated_slots(self) -> list[int]:
        op = self.op
        if not op.mutated or (op.writes_if is not None and not self.args[op.writes_if]):
            return []
        return [slot for position in op.mutated for slot in self.slots_of(position)]

    def expect(self, results: Any) -> None:
        """Note what the rule has said."""
        self.results = results if type(results) is tuple else (results,) * len(self.requests)
        self.promised, self.proposed = [], []
        for result in self.results:
            spec = result if type(result) is Spec else None
            self.promised.append(spec)
            self.proposed.append(result.spec if type(result) is Loose else spec)

    def check(self) -> Callable[..., Any] | None:
        """The op's check of values, for the gate to make at each call."""
        check, formula = self.op.check, self.op.formula
        has_integers = self.key & (keys.INTEGRAL | keys.META) == keys.INTEGRAL
        if formula and has_integers and formula.typing.may_overflow(tuple(self.specs)):
            return lambda *args: (formula.typing.dtypes(args[:-1]), check and check(*args[:-1]))
        return check and (lambda *args: check(*args[:-1]))
