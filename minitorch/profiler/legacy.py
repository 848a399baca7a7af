"""`autograd.profiler`: the older interface to the same profiler."""

from typing import Any

from minitorch.profiler import profiler
from minitorch.profiler.events import EventList, FunctionEvent
from minitorch.profiler.profiler import ProfilerAction, record_function

__all__ = ["EventList", "FunctionEvent", "profile", "record_function"]


class profile(profiler.profile):
    """Records the kernels and `record_function` blocks that run inside, if it is `enabled`."""

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_device: str | None = None,
        use_cpu: bool = True,
        use_kineto: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.enabled = enabled
        self.current_action = ProfilerAction.RECORD if enabled else ProfilerAction.NONE

    def __enter__(self) -> Any:
        return super().__enter__() if self.enabled else None

    @property
    def function_events(self) -> EventList:
        """What was recorded, in the order of starting."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that all the events cover."""
        return self.events().self_cpu_time_total

    def table(self, *args: Any, **kwargs: Any) -> str:
        """The events as text, a row for each."""
        return self.events().table(*args, **kwargs)

    def total_average(self) -> FunctionEvent:
        """One event that sums all the others."""
        events = self.events()
        total = sum(event.cpu_time_total for event in events)
        return FunctionEvent("Total", 0.0, total, events.self_cpu_time_total, len(events))

    def __str__(self) -> str:
        return self.table()
