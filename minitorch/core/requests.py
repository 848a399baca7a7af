"""Write requests: what the caller wants done with each output of a kernel."""

from minitorch.core.tensor import Tensor


class Request:
    """Skip the output, write it, write it over an operand ("inplace"), or add it to `target`.

    A kernel that can serve `target` directly returns it. One that cannot, for its format or
    dtype, returns a new tensor, and the caller copies or adds that.
    """

    __slots__ = ("adds", "kind", "target", "wanted")

    def __init__(self, kind: str, target: Tensor | None = None) -> None:
        self.kind = kind
        self.target = target
        self.wanted = kind != "skip"
        self.adds = kind == "add"


Requests = tuple[Request, ...]

SKIP = Request("skip")
WRITE = Request("write")
WRITE_ONE = (WRITE,)


def without_targets(requests: Requests) -> Requests:
    return tuple([WRITE if request.wanted else SKIP for request in requests])
