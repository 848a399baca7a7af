"""What a kernel may know of the op that it serves. It gets that if it has a keyword `op`."""

from collections.abc import Callable
from typing import Any, Protocol

from minitorch.core.requests import Requests
from minitorch.kernels.elementwise import Formula

# Takes the op's arguments and one request for each output. Returns a tensor or a tuple of them.
Route = Callable[[tuple[Any, ...], Requests], Any]


class Op(Protocol):
    name: str
    formula: Formula | None
    storage: dict[tuple[str, ...], str]

    def compute(self, *arguments_and_requests: Any) -> Any:
        """Run the op's kernel for other arguments."""

    def kernel(self, backend: str) -> Any: ...
