"""PyTorch's minor and private helpers that libraries call. `aliases.MEMBERS` says where each is."""

import datetime
import functools
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from minitorch import amp, autograd, ops
from minitorch.core import dtypes
from minitorch.core.generator import gpu_generator
from minitorch.core.nested import tensors_in
from minitorch.core.tensor import Tensor
from minitorch.distributed import groups
from minitorch.nn import functional
from minitorch.profiler import ProfilerAction

get_autocast_cpu_dtype = functools.partial(amp.get_autocast_dtype, "cpu")
get_autocast_gpu_dtype = functools.partial(amp.get_autocast_dtype, "cuda")
is_autocast_cpu_enabled = functools.partial(amp.is_autocast_enabled, "cpu")
get_default_group = functools.partial(groups.world, "_get_default_group")
default_pg_timeout = datetime.timedelta(minutes=30)
text_or_object_dtype = re.compile("[SaUO]")  # in NumPy's `dtype.str`
DEFAULT_PROTOCOL = 2  # of the pickle in a checkpoint


def assert_async(condition: Tensor, message: str = "the tensor is not true") -> None:
    if not condition:
        raise RuntimeError(message)


def shape_as_tensor(input: Tensor) -> Tensor:
    return ops.tensor(input.shape, dtype=dtypes.int64, device="cpu")


def convert_indices_from_coo_to_csr(rows: Tensor, size: int, *, out_int32: bool = False) -> Tensor:
    """Where each of `size` rows starts among these sorted row numbers, and where the last ends."""
    numbers = ops.arange(size + 1, device=rows.device)
    return ops.searchsorted(rows.long(), numbers, out_int32=out_int32)


_IDENTITIES = {"sum": 0, "mean": 0, "prod": 1, "amax": -math.inf, "amin": math.inf}


def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    """The "sum", "mean", "prod", "max" or "min" of each run along `axis`, from `initial` on."""
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in _IDENTITIES:
        raise RuntimeError(f"segment_reduce: {reduce!r} is not sum, mean, prod, max or min")
    size = data.size(axis)
    axis %= data.ndim
    if offsets is None:
        if lengths is None or not (unsafe or (lengths.sum(-1) == size).all()):
            raise RuntimeError(f"segment_reduce: pass offsets, or lengths that add up to {size}")
        offsets = functional.pad(lengths.cumsum(-1), (1, 0))
    *batch, bounds = offsets.shape
    if tuple(batch) != data.shape[:axis]:
        raise RuntimeError(f"segment_reduce: axis {axis} must be the last one of the segments")

    # Segment 0 takes what lies before the first offset, and one more what lies after the last.
    positions = ops.arange(size, device=data.device).expand(*batch, size)
    rest = data.shape[axis + 1 :]
    widen = (..., *[None] * len(rest))
    segments = ops.searchsorted(offsets.long(), positions, right=True)[widen].expand_as(data)
    start = _IDENTITIES[reduce] if initial is None else initial
    result = data.new_full((*batch, bounds + 1, *rest), start)
    result = result.scatter_reduce(axis, segments, data, "sum" if reduce == "mean" else reduce)
    result = result.narrow(axis, 1, bounds - 1).contiguous()
    if reduce != "mean":
        return result
    return result / offsets.diff().clamp(min=int(initial is not None))[widen]


def always_record(step: int) -> ProfilerAction:
    return ProfilerAction.RECORD


def get_activation_fn(activation: str) -> Callable[..., Tensor]:
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"activation must be 'relu' or 'gelu', not {activation!r}")
    return getattr(functional, activation)


def default_to_fused_or_foreach(*args: Any, **kwargs: Any) -> tuple[bool, bool]:
    """Neither, which is PyTorch's choice on the CPU."""
    return False, False


def use_grad_for_differentiable(step: Callable[..., Any]) -> Callable[..., Any]:
    """An optimizer's step, which records a graph only if the optimizer is `differentiable`."""

    @functools.wraps(step)
    def wrapped(self: Any, *args: Any, **kwargs: Any) -> Any:
        with autograd.set_grad_enabled(self.defaults["differentiable"]):
            return step(self, *args, **kwargs)

    return wrapped


def get_device_states(*args: Any) -> tuple[list[int | None], list[Tensor]]:
    """The index and the random state of the GPU, if one of the tensors is there."""
    indices = list({tensor.device.index for tensor in tensors_in(args) if tensor.is_cuda})
    return indices, [gpu_generator.get_state() for _ in indices]


def set_device_states(devices: Any, states: Iterable[Tensor], *, device_type: Any = None) -> None:
    """Undo `get_device_states`."""
    for state in states:
        gpu_generator.set_state(state)


def softmax_backward_data(grad: Tensor, output: Tensor, dim: int, input_dtype: Any) -> Tensor:
    return (output * (grad - (grad * output).sum(dim, keepdim=True))).to(input_dtype)
