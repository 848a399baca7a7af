"""An entry of the table at run time. The generator writes one such record for each."""

import functools
import importlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from minitorch import _native
from minitorch.core.nested import tensors_in
from minitorch.core.tensor import Tensor
from minitorch.kernels.blocked import formulas as blocked_formulas
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.native import formulas as native_formulas
from minitorch.planning import planner


class Saved(NamedTuple):
    """An argument or a result that a derivative reads, or only its `attribute`."""

    position: int
    needed_by: tuple[int, ...]  # the arguments whose gradients read it
    attribute: str | None = None
    is_result: bool = False
    follows_data: bool = True


class Backward(NamedTuple):
    """`function` takes the gradient of each of `outputs`, the `saved` values, and the requests."""

    node: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    saved: tuple[Saved, ...]
    function: Callable[..., Any] | None  # None if the Composite kernel is differentiated instead
    fused: "Op | None" = None  # the same as one kernel, for when grad mode is off
    can_overwrite: bool = False


@dataclass(eq=False)
class Op:
    """The gate has three ways in. Each takes the arguments of the schema, and one more.

    `call` takes the write requests. `write` takes the tensor that an in-place form writes over.
    `compute` is `call` for kernels that stand in for others: it neither checks nor records.
    """

    name: str
    roles: str  # how each argument enters the key: see native/core/call.h
    kernels: dict[str, str] = field(default_factory=dict)  # importable names, by backend
    rule: Callable[..., Any] | None = None
    check: Callable[..., None] | None = None
    dtypes: str = "all"
    complex: str = ""  # how its derivatives read for complex operands, if its kernel takes them
    formula: Formula | None = None
    storage: dict[tuple[str, ...], str] = field(default_factory=dict)
    backward: Backward | None = None
    mutated: tuple[int, ...] = ()
    writes_if: int | None = None  # the argument without which they are only read
    returns_mutated: bool = False
    returns_view: bool = False
    widens: bool = False
    follows_memory_format: bool = False
    autocast: tuple[str, tuple[int, ...]] | None = None  # the cast, and the arguments that get it
    is_random: bool = False
    is_built_in: bool = True
    unfused: Callable[..., Any] | None = None  # of a fused backward kernel: the same, made of ops

    call: Callable[..., Any] = field(init=False)
    write: Callable[..., Tensor] = field(init=False)
    compute: Callable[..., Any] = field(init=False)

    def __post_init__(self) -> None:
        self.call, self.write, self.compute = (
            _native.core.primitive(functools.partial(plan, self), self.roles)
            for plan in (planner.plan_call, planner.plan_write, planner.plan_computation)
        )
        if self.backward and self.backward.fused:
            self.backward.fused.unfused = self.backward.function

    @functools.cached_property
    def kind(self) -> str:
        """For a built-in op, the file in rules/ that has its rule. Any formula is pointwise."""
        name = getattr(self.rule, "__module__", "").removeprefix("minitorch.rules.")
        return "pointwise" if self.formula or name == "special" else name

    @functools.cached_property
    def is_composed(self) -> bool:
        """Whether its Composite kernel defines it, with its gradient."""
        return "Composite" in self.kernels and not (self.backward and self.backward.function)

    @functools.cached_property
    def depends_on_values(self) -> bool:
        """Whether the same key may give results of other specs, as with `nonzero`."""
        return not (self.rule or self.formula or (self.is_built_in and "Composite" in self.kernels))

    def drafter(self, backend: str) -> Any:
        """The Native or the Blocked kernel, if it takes a `plan` and drafts steps."""
        if self.formula:
            apply = native_formulas.apply if backend == "Native" else blocked_formulas.apply
            return functools.partial(apply, self.formula)
        kernel = self.kernel(backend)
        return kernel if kernel and (backend == "Native" or _takes_plan(kernel)) else None

    def targets(self, args: Any) -> list[Tensor]:
        """The arguments that a call writes to."""
        if not self.mutated or (self.writes_if is not None and not args[self.writes_if]):
            return []
        return [tensor for position in self.mutated for tensor in tensors_in(args[position])]

    def kernel(self, backend: str) -> Any:
        """The backend's kernel, imported on first use. None if it has none."""
        name = self.kernels.get(backend)
        return name and _imported(name)

    def written(self, args: Any, stand_ins: Any) -> Iterator[tuple[Tensor, Tensor]]:
        """Each mutated argument for which a kernel has written to a stand-in, with that."""
        for position in self.mutated:
            pairs = zip(tensors_in(args[position]), tensors_in(stand_ins[position]), strict=True)
            yield from (pair for pair in pairs if pair[0] is not pair[1])


@functools.cache
def _takes_plan(kernel: Any) -> bool:
    is_ours = getattr(kernel, "__module__", "").startswith("minitorch.kernels.")
    return is_ours and "plan" in inspect.signature(kernel).parameters


@functools.cache
def _imported(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(module), function)
