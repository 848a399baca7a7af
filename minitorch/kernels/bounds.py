"""What an index or a value out of range raises. Native steps look for one as they run."""

from typing import Any

from minitorch.core import gpu, keys
from minitorch.core.callbacks import callback
from minitorch.core.tensor import Tensor

# The callers for which a negative index counts from the end. The empty one is a derivative.
WRAPPING = frozenset(["index", "index_put_", "index_fill", "take", "put", ""])

_INDEX = "{op}: index {value} is out of bounds for dimension {dim} with size {size}"
_ROW = IndexError, "{op}: index {value} is out of range for size {size}"
_CLASS = IndexError, "{op}: Target {value} is out of bounds for {size} classes"
_PROBABILITY = (
    RuntimeError,
    "{op}: all elements of {name} should be between 0 and 1, but one is {value}. "
    "For raw scores, use {op}_with_logits.",
)
_DISTRIBUTION = (
    RuntimeError,
    "{op}: invalid distribution: the weights contain inf, nan or a negative number, or a row sums "
    "to zero. From logits, take softmax first.",
)
# By caller: an op, and maybe the name of what it checks.
_FAULTS: dict[str, tuple[type[Exception], str]] = {
    **dict.fromkeys(["gather", "scatter", "scatter_add", "scatter_reduce"], (RuntimeError, _INDEX)),
    **dict.fromkeys(["embedding", "embedding_bag"], _ROW),
    **dict.fromkeys(["cross_entropy", "nll_loss", "multi_margin_loss"], _CLASS),
    **dict.fromkeys(["binary_cross_entropy input", "binary_cross_entropy target"], _PROBABILITY),
    "multinomial": _DISTRIBUTION,
    "bernoulli_": (RuntimeError, "{op}: expected p to be in [0, 1], but got {value}"),
    "poisson": (RuntimeError, "{op}: a rate must not be negative or NaN, but one is {value}"),
    "one_hot": (RuntimeError, "{op}: class number {value} does not fit num_classes={size}"),
    "embedding_bag offsets": (
        RuntimeError,
        "{op}: offsets must start at 0, never fall, and not pass the input's length, but they "
        "give a start or a bag's size of {value}",
    ),
}


@callback
def stray_value(caller: str, value: Any, dim: int, size: int) -> Exception:
    error, message = _FAULTS.get(caller, (IndexError, _INDEX))
    op, _, name = caller.partition(" ")
    return error(message.format(op=op or "backward", name=name, value=value, dim=dim, size=size))


def require_within(tensor: Tensor, low: Any, high: Any, caller: str, dim: int = 0) -> None:
    """For the GPU's kernels. The host must not wait, so this raises when it next reads from there.

    An index that is on the CPU is checked at once.
    """

    def check(extreme: Any) -> None:
        if not low <= extreme <= high:
            raise stray_value(caller, extreme, dim, high + 1)

    if not tensor.numel():
        return
    values = (tensor.detach().float() if tensor._key & keys.HALF else tensor)._plain_array()
    for extreme in (values.min(), values.max()):
        if tensor._key & keys.CUDA:
            gpu.check_later(extreme, check)
        else:
            check(extreme)
