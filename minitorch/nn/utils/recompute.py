"""What the old weight norm and spectral norm share: a hook that recomputes a weight."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter


class RecomputedWeight:
    """A forward pre-hook that sets the attribute `name` from other members of the module."""

    name: str
    suffixes: tuple[str, ...]  # of those members' names

    def compute_weight(self, module: Module, training: bool = False) -> Tensor:
        raise NotImplementedError

    def members(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def __call__(self, module: Module, args: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    @classmethod
    def key_in(cls, module: Module, name: str) -> int | None:
        hooks = module._forward_pre_hooks.items()
        return next((k for k, hook in hooks if isinstance(hook, cls) and hook.name == name), None)

    def replaced_parameter(self, module: Module) -> Parameter:
        if self.key_in(module, self.name) is not None:
            raise RuntimeError(f"{self.name!r} already has a {type(self).__name__}")
        if module._parameters[self.name] is None:
            raise ValueError(f"{type(self).__name__}: the parameter {self.name!r} is None")
        return module._parameters[self.name]

    def install(self, module: Module, *members: Tensor) -> None:
        """Put `members`, which are parameters or else buffers, in the weight's place."""
        delattr(module, self.name)
        for suffix, member in zip(self.suffixes, members, strict=True):
            if isinstance(member, Parameter):
                module.register_parameter(self.name + suffix, member)
            else:
                module.register_buffer(self.name + suffix, member)
        module.register_forward_pre_hook(self)

    @classmethod
    def uninstall(cls, module: Module, name: str) -> None:
        """Make the weight a parameter again, with the value that it has now."""
        if (key := cls.key_in(module, name)) is None:
            raise ValueError(f"{name!r} of this {type(module).__name__} has no {cls.__name__}")
        hook = module._forward_pre_hooks.pop(key)
        weight = Parameter(hook.compute_weight(module))
        for suffix in cls.suffixes:
            delattr(module, name + suffix)
        setattr(module, name, weight)
