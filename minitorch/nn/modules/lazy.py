"""Modules that learn the sizes of their parameters from their first input."""

from typing import Any

from minitorch.autograd import no_grad
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy
from minitorch.ops.creation import zeros

__all__ = ["LazyModuleMixin"]


class LazyModuleMixin(Module):
    """The first base of a module that has an `UninitializedParameter` or `UninitializedBuffer`.

    Its first call passes the arguments to `initialize_parameters`. If `cls_to_become` is set, the
    module then takes that class. Loading a state dict gives the tensors their shapes too.
    """

    cls_to_become: type[Module] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        hook = self._infer_parameters
        self._initialize_hook = self.register_forward_pre_hook(hook, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Override this to `materialize` and fill the tensors, given the arguments of `forward`."""
        raise NotImplementedError(f"{type(self).__name__} defines no initialize_parameters")

    def has_uninitialized_params(self) -> bool:
        """Whether one of the module's own parameters or buffers still lacks a shape."""
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))

    def _infer_parameters(self, module: Any, args: Any, kwargs: Any = None) -> None:
        module.initialize_parameters(*args, **kwargs or {})
        if module.has_uninitialized_params():
            raise RuntimeError(
                f"{module._get_name()} has not been fully initialized: its initialize_parameters "
                "must materialize every uninitialized parameter and buffer"
            )
        module._initialize_hook.remove()
        del module._initialize_hook
        if module.cls_to_become is not None:
            module.__class__ = module.cls_to_become


class _LazyLayer(LazyModuleMixin):
    """A built-in layer without its tensors. It is built on the meta device, which draws nothing."""

    def __init__(self, *args: Any, device: Device, dtype: DType | None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, device="meta", dtype=dtype)
        for name, _ in self.named_parameters():
            self._parameters[name] = UninitializedParameter(device=device, dtype=dtype)
        for name, buffer in self.named_buffers():
            self._buffers[name] = (
                UninitializedBuffer(device=device, dtype=dtype)
                if buffer.ndim
                else zeros((), dtype=buffer.dtype, device=device)  # a count
            )

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, once they have shapes."""
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]


@no_grad()
def materialize(layer: _LazyLayer, **shapes: tuple[int, ...]) -> None:
    """Give the named tensors their shapes and first values. Those that were loaded are kept."""
    if not layer.has_uninitialized_params():
        return
    tensors = dict([*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)])
    loaded = {name: tensor.clone() for name, tensor in tensors.items() if not is_lazy(tensor)}
    for name in tensors.keys() - loaded.keys():
        getattr(layer, name).materialize(shapes[name])
    layer.reset_parameters()
    for name, values in loaded.items():
        tensors[name].copy_(values)
