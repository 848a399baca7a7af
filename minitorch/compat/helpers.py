"""PyTorch's minor and private helpers that libraries call. `aliases.MEMBERS` says where each is."""

import datetime
import functools
from collections.abc import Callable, Iterable
from typing import Any

from minitorch import amp, autograd
from minitorch.core.generator import gpu_generator
from minitorch.core.nested import tensors_in
from minitorch.core.tensor import Tensor
from minitorch.distributed import groups
from minitorch.nn import functional

get_autocast_cpu_dtype = functools.partial(amp.get_autocast_dtype, "cpu")
get_autocast_gpu_dtype = functools.partial(amp.get_autocast_dtype, "cuda")
is_autocast_cpu_enabled = functools.partial(amp.is_autocast_enabled, "cpu")
get_default_group = functools.partial(groups.world, "_get_default_group")
default_pg_timeout = datetime.timedelta(minutes=30)


def assert_async(condition: Tensor, message: str = "the tensor is not true") -> None:
    if not condition:
        raise RuntimeError(message)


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
