"""Write requests: what the caller wants done with each output of a kernel."""

from typing import NamedTuple

from minitorch.core.tensor import Tensor


class Request(NamedTuple):
    """Skip the output, write it, write it over an operand ("inplace"), or add it to `target`.

    A kernel that can serve `target` directly returns it. One that cannot, for its format or
    dtype, returns a new tensor, and the caller copies or adds that.
    """

    kind: str
    target: Tensor | None = None

    @property
    def wanted(self) -> bool:
        return self.kind != "skip"

    @property
    def adds(self) -> bool:
        return self.kind == "add"


Requests = tuple[Request, ...]

SKIP = Request("skip")
WRITE = Request("write")
WRITE_ONE = (WRITE,)


def without_targets(requests: Requests) -> Requests:
    return tuple([WRITE if request.wanted else SKIP for request in requests])
