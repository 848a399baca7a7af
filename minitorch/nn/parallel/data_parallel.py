"""PyTorch's way to split a batch over GPUs. With one device, the module gets the whole batch."""

import itertools
from typing import Any

from minitorch.core.nested import call_on_leaves
from minitorch.nn.modules.module import Module


class DataParallel(Module):
    """Runs `module` on its one device. For several, use DistributedDataParallel."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.dim = module, dim
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return data_parallel(self.module, inputs, module_kwargs=kwargs)


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call `module` on one input, or on a tuple of them, moved to the GPU if it is there."""
    if not isinstance(inputs, tuple):
        inputs = () if inputs is None else (inputs,)
    if any(parameter.is_cuda for parameter in itertools.islice(module.parameters(), 1)):
        inputs, module_kwargs = call_on_leaves((inputs, module_kwargs), "cuda")
    return module(*inputs, **module_kwargs or {})
