"""One call of a primitive, as the planner reads it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.core import devices, keys
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.kernels.drafts import Argument, Place
from minitorch.rules import Loose, Result

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def _spec_of(tensor: Tensor) -> Spec:
    return tensor._spec


class Call:
    """The gate gives each tensor a slot, in order: first the arguments', then the targets."""

    def __init__(self, op: Op, args: tuple[Any, ...], requests: Requests, writes: bool = False):
        self.op, self.args, self.requests = op, args, requests
        self.writes = writes  # whether it is an in-place form's, which has the target for requests
        self.tensors: list[Tensor] = []
        self.first_slots: list[int] = []  # of each argument
        self.key = 0  # the union of its tensors' and devices' dispatch keys
        for arg in args:
            self.first_slots.append(len(self.tensors))
            if isinstance(arg, Tensor):
                self.tensors.append(arg)
            elif isinstance(arg, tuple | list):
                self.tensors += tensors_in(arg)
            elif isinstance(arg, devices.device):
                self.key |= arg.key
        self.first_slots.append(len(self.tensors))
        self.is_blocked = False  # whether the storage of any argument is
        for tensor in self.tensors:
            self.key |= tensor._key
            self.is_blocked |= tensor._is_blocked
        self.tensors += [request.target for request in requests if request.target is not None]
        self.results: tuple[Result, ...] = ()
        self.promised: list[Spec | None] = []

    def slots_of(self, position: int) -> range:
        return range(self.first_slots[position], self.first_slots[position + 1])

    def slot_of_target(self, index: int) -> int:
        return self.first_slots[-1] + sum(r.target is not None for r in self.requests[:index])

    def mutated_slots(self) -> list[int]:
        if self.op.writes_if is not None and not self.args[self.op.writes_if]:
            return []
        return [slot for position in self.op.mutated for slot in self.slots_of(position)]

    def specs(self) -> tuple[Any, ...]:
        """The arguments, for the rule."""
        return map_tensors(_spec_of, self.args)

    def expect(self, results: Any) -> None:
        """Note what the rule has said."""
        count = len(self.requests)
        self.results = results if type(results) is tuple else (results,) * count
        self.promised = [result if type(result) is Spec else None for result in self.results]

    def proposed(self) -> list[Spec | None]:
        """The results' specs, those that a kernel may depart from included."""
        pairs = zip(self.results, self.promised, strict=True)
        return [result.spec if type(result) is Loose else spec for result, spec in pairs]

    def places(self) -> tuple[list[Any], list[tuple[str, Place | None]]]:
        """The arguments and the requests, for a Native kernel."""
        made = (Place(slot, t._spec, 0, t._is_blocked) for slot, t in enumerate(self.tensors))
        args = list(map_tensors(lambda _: next(made), self.args))
        for position, role in enumerate(self.op.roles):
            if role in "np" and isinstance(args[position], int | float):
                args[position] = Argument(position, args[position])
        return args, [(r.kind, None if r.target is None else next(made)) for r in self.requests]

    def check(self) -> Callable[..., Any] | None:
        """The op's check of values, for the gate to make at each call."""
        check, formula = self.op.check, self.op.formula
        if formula and self.key & keys.INTEGRAL and not self.key & keys.META:
            if formula.typing.may_overflow(self.specs()):
                return lambda *args: (formula.typing.dtypes(args[:-1]), check and check(*args[:-1]))
        return check and (lambda *args: check(*args[:-1]))
