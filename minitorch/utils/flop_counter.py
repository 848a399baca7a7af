"""Counts the arithmetic of products and convolutions, from the trace of the kernels."""

import contextlib
import math
from collections import Counter, defaultdict
from typing import Any

from minitorch.core import trace
from minitorch.nn.modules.module import (
    Module,
    register_module_forward_hook,
    register_module_forward_pre_hook,
)
from minitorch.overrides import TorchFunctionMode

__all__ = ["FlopCounterMode"]


def _multiplications(event: trace.Event) -> int:
    operands, results = event.shapes, event.result_shapes
    match event.op:
        case "mm" | "linear":
            return math.prod(results[0]) * operands[0][-1]
        case "outer_sum":
            return math.prod(operands[0]) * operands[1][-1]
        case "convolution":
            return math.prod(results[0]) * math.prod(operands[1][1:])
        case "convolution_transpose":
            return math.prod(operands[0]) * math.prod(operands[1][1:])
        case "convolution_weight":
            return math.prod(operands[0]) * math.prod(results[0][1:])
        case "convolution_backward":
            passes = sum(request != "skip" for request in event.request.split(",")[:2])
            return passes * math.prod(operands[0]) * math.prod(operands[2][1:])
    return 0


class _RefuseMeta(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(result, "is_meta", False) is True:
            raise NotImplementedError(
                "FlopCounterMode counts the kernels that run, and on the meta device none does. "
                "Count on the CPU."
            )
        return result


class FlopCounterMode:
    """Inside `with`, counts two operations for each multiply-add of a product or a convolution.

    The fused attention and recurrent layers are left out. A module's count is that of its
    `forward`; backward passes add to "Global" alone.
    """

    def __init__(self, mods: Any = None, depth: int = 2, display: bool = True) -> None:
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._names: dict[Module, str] = {}
        self._running: list[str] = []
        self._exits = contextlib.ExitStack()

    def get_total_flops(self) -> int:
        """The count of the last `with` block."""
        return sum(self.get_flop_counts().get("Global", {}).values())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """The count of each op, under "Global" and under each module's path, as in "Net.fc"."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        """A line for each module that is no more than `depth` levels deep."""
        shown = [name for name in self.flop_counts if name.count(".") < (depth or self.depth)]
        width = max(map(len, shown), default=0)
        return "\n".join(f"{n:<{width}} {self.flop_counts[n].total():>18,} FLOP" for n in shown)

    def __enter__(self) -> "FlopCounterMode":
        self.flop_counts.clear()
        self._exits.callback(self._names.clear)
        self._exits.enter_context(register_module_forward_pre_hook(self._enter_module))
        self._exits.enter_context(register_module_forward_hook(self._leave, always_call=True))
        self._exits.enter_context(_RefuseMeta())
        trace.listen(self._count)
        self._exits.callback(trace.stop_listening, self._count)
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()
        if self.display:
            print(self.get_table())

    def _enter_module(self, module: Module, args: Any) -> None:
        if module not in self._names:
            below = module.named_modules(prefix=type(module).__name__)
            self._names.update((child, name) for name, child in below)
        self._running.append(self._names[module])

    def _leave(self, module: Module, args: Any, output: Any) -> None:
        self._running.pop()

    def _count(self, event: trace.Event) -> None:
        if count := _multiplications(event):
            for name in dict.fromkeys(["Global", *self._running]):
                self.flop_counts[name][event.op] += 2 * count
