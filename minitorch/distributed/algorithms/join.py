"""Uneven inputs: a rank that has run out goes on answering the collectives of the others."""

import abc
from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.distributed.collectives import all_reduce
from minitorch.distributed.groups import get_world_size
from minitorch.distributed.work import Work

__all__ = ["Join", "JoinHook", "Joinable"]


class JoinHook:
    """What a `Joinable` does on a rank that has run out of inputs."""

    def main_hook(self) -> None:
        """Make the collective calls of one iteration. It runs for each that another rank takes."""

    def post_hook(self, is_last_joiner: bool) -> None:
        """Runs once all ranks have finished. The last joiners took the most iterations."""


class Joinable(abc.ABC):
    """Something that communicates in each iteration, after calling `Join.notify_join_context`."""

    _join_context: "Join | None" = None

    @abc.abstractmethod
    def join_hook(self, **kwargs: Any) -> JoinHook:
        """Its hook. `kwargs` are the further arguments of `Join`."""

    @property
    @abc.abstractmethod
    def join_device(self) -> Any:
        """The device that it communicates from."""

    @property
    @abc.abstractmethod
    def join_process_group(self) -> Any:
        """The ranks that it communicates with."""


class Join:
    """A `with` block around a training loop in which the ranks may take unequally many steps.

    `joinables` are in the order in which they communicate. With `throw_on_early_termination`, all
    ranks raise RuntimeError as soon as one runs out of inputs.
    """

    def __init__(
        self,
        joinables: list[Joinable],
        enable: bool = True,
        throw_on_early_termination: bool = False,
        **kwargs: Any,
    ) -> None:
        groups = {joinable.join_process_group for joinable in joinables}
        if len(groups) != 1:
            raise ValueError("Join needs at least one joinable, and all on the same process group")
        self._joinables, self._group = list(joinables), groups.pop()
        self._hooks = [joinable.join_hook(**kwargs) for joinable in joinables]
        self._enable, self._throws = enable, throw_on_early_termination

    def __enter__(self) -> None:
        for joinable in self._joinables:
            joinable._join_context = self if self._enable else None

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        try:
            if self._enable and kind is None:
                self._stand_by()
        finally:
            for joinable in self._joinables:
                joinable._join_context = None

    @staticmethod
    def notify_join_context(joinable: Joinable) -> Work | None:
        """Tell the ranks that have finished that this one begins another iteration."""
        join = joinable._join_context
        if join is None or joinable is not join._joinables[0]:
            return None
        return join._roll_call(is_busy=True)[1]

    def _stand_by(self) -> None:
        is_last_joiner = True
        while self._roll_call(is_busy=False)[0]:
            is_last_joiner = False
            for hook in self._hooks:
                hook.main_hook()
        for hook in self._hooks:
            hook.post_hook(is_last_joiner)

    def _roll_call(self, is_busy: bool) -> tuple[int, Work]:
        """How many ranks still have inputs, and the finished call that counted them."""
        count = ops.full((1,), int(is_busy), dtype=dtypes.int64, device="cpu")
        work = all_reduce(count, group=self._group, async_op=True)
        assert work is not None
        work.wait()
        busy, size = int(count), get_world_size(self._group)
        if self._throws and 0 < busy < size:
            raise RuntimeError(
                f"Join: {size - busy} of {size} ranks exhausted their inputs while the others went "
                "on, and throw_on_early_termination is set"
            )
        return busy, work
