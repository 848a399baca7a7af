"""PyTorch's way to split a batch over GPUs. With only the CPU, the module gets the whole batch."""

from typing import Any

from minitorch.nn.modules.module import Module


class DataParallel(Module):
    """Runs `module` as it is. For several processes use DistributedDataParallel."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.dim = module, dim
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call `module` on one input, or on a tuple of them."""
    if not isinstance(inputs, tuple):
        inputs = () if inputs is None else (inputs,)
    return module(*inputs, **module_kwargs or {})
