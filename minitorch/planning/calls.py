"""One call of a primitive, as the planner reads it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.core import devices, dtypes, keys
from minitorch.core.modes import mode
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.kernels.drafts import Argument, Place
from minitorch.rules import Loose, Result

if TYPE_CHECKING:
    from minitorch.planning.op import Op


_SEQUENCES, _NUMBERS = (tuple, list), (int, float)
_spec_of = operator.attrgetter("_spec")


class Call:
    """The gate gives each tensor a slot, in order: first the arguments', then the targets."""

    def __init__(self, op: Op, args: tuple[Any, ...], requests: Requests, writes: bool = False):
        self.op, self.args, self.requests = op, args, requests
        self.writes = writes  # whether it is an in-place form's, which has the target for requests
        self.specs = list(args)  # the arguments, for the rule
        self.tensors: list[Tensor] = []
        self.first_slots = [0]  # of each argument
        key = 0
        for position, arg in enumerate(args):
            if isinstance(arg, Tensor):
                self.tensors.append(arg)
                self.specs[position] = arg._spec
            elif isinstance(arg, _SEQUENCES) and (inside := tensors_in(arg)):
                self.tensors += inside
                self.specs[position] = map_tensors(_spec_of, arg)
            elif type(arg) is devices.device:
                key |= arg.key
            elif type(arg) is dtypes.dtype:
                key |= arg.key & keys.NUMPY_ONLY
            elif type(arg) is complex:
                key |= keys.COMPLEX
            self.first_slots.append(len(self.tensors))
        is_blocked = is_wrapped = needs_grad = False
        for tensor in self.tensors:
            key |= tensor._key
            is_blocked |= tensor._is_blocked
            is_wrapped |= tensor._wrapper is not None
            needs_grad |= tensor.requires_grad
        # Each is the union over its arguments.
        self.key, self.is_blocked = key, is_blocked
        self.needs_grad = needs_grad and mode.grad_enabled
        for _, target in requests:
            if target is not None:
                self.tensors.append(target)
                is_wrapped |= target._wrapper is not None
        self.is_transformed = is_wrapped or (op.is_random and mode.transforms is not None)
        self.results: tuple[Result, ...] = ()
        self.promised: list[Spec | None] = []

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
        count = len(self.requests)
        self.results = results if type(results) is tuple else (results,) * count
        self.promised = [result if type(result) is Spec else None for result in self.results]

    def proposed(self) -> list[Spec | None]:
        """The results' specs, those that a kernel may depart from included."""
        return [
            r.spec if type(r) is Loose else r if type(r) is Spec else None for r in self.results
        ]

    def places(self) -> tuple[list[Any], list[tuple[str, Place | None]]]:
        """The arguments and the requests, for a Native kernel."""
        made = iter([Place(slot, t._spec, 0, t._is_blocked) for slot, t in enumerate(self.tensors)])
        args = list(self.args)
        for position, arg in enumerate(args):
            if isinstance(arg, Tensor):
                args[position] = next(made)
            elif self.specs[position] is not arg:
                args[position] = map_tensors(lambda _: next(made), arg)
            elif self.op.roles[position] in "np" and isinstance(arg, _NUMBERS):
                args[position] = Argument(position, arg)
        return args, [
            (kind, None if target is None else next(made)) for kind, target in self.requests
        ]

    def check(self) -> Callable[..., Any] | None:
        """The op's check of values, for the gate to make at each call."""
        check, formula = self.op.check, self.op.formula
        has_integers = self.key & (keys.INTEGRAL | keys.META) == keys.INTEGRAL
        if formula and has_integers and formula.typing.may_overflow(tuple(self.specs)):
            return lambda *args: (formula.typing.dtypes(args[:-1]), check and check(*args[:-1]))
        return check and (lambda *args: check(*args[:-1]))
