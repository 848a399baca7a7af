"""`backends`: one real switch, `winograd.enabled`, and the flags of libraries that we do not use.

Those flags keep what is assigned to them, and nothing reads them.
"""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from minitorch import _native
from minitorch.compat import accelerator
from minitorch.core import gate
from minitorch.kernels.blocked.convolution import Winograd


class _Backend(ModuleType):
    """A submodule, for scripts write `import torch.backends.cudnn as cudnn`."""

    def __init__(self, name: str, **flags: Any) -> None:
        super().__init__(f"{__name__}.{name}")
        vars(self).update(flags)
        sys.modules[self.__name__] = self

    def __setattr__(self, name: str, value: Any) -> None:  # tells type checkers of the flags
        super().__setattr__(name, value)

    @contextlib.contextmanager
    def flags(self, enabled: bool = False, **others: Any) -> Iterator[None]:
        """Set flags for the length of a `with` block."""
        wanted = {"enabled": enabled, **others}
        before = {name: getattr(self, name, None) for name in wanted}
        try:
            self._assign(wanted)
            yield
        finally:
            self._assign(before)

    def _assign(self, flags: dict[str, Any]) -> None:
        for name, value in flags.items():
            setattr(self, name, value)


class _Winograd(_Backend):
    @property
    def enabled(self) -> bool:
        """Whether convolutions may use Winograd's algorithm, which is faster and rounds more."""
        return Winograd.enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        if Winograd.enabled != bool(value):
            Winograd.enabled = bool(value)
            gate.forget_plans()


def _capability() -> str:
    return _native.active_isa().replace("baseline", "default").upper()


def _no() -> bool:
    return False


def _ignore(enabled: bool) -> None:
    pass


__allow_nonbracketed_mutation = contextlib.nullcontext  # flags may always be assigned

winograd = _Winograd("winograd")
cpu = _Backend("cpu", get_cpu_capability=_capability)

# Scripts ask this before they call `to_mkldnn`, which works.
mkldnn = _Backend("mkldnn", is_available=lambda: True, enabled=True, deterministic=False)
mkl = _Backend("mkl", is_available=_no)
openmp = _Backend("openmp", is_available=_no)
opt_einsum = _Backend("opt_einsum", is_available=_no, enabled=True, strategy="auto")
quantized = _Backend("quantized", engine="none", supported_engines=["none"])
mps = _Backend("mps", is_available=_no, is_built=_no)
cudnn = _Backend(
    "cudnn",
    is_available=_no,
    version=lambda: None,
    enabled=True,
    benchmark=False,
    deterministic=False,
    allow_tf32=True,
    conv=SimpleNamespace(fp32_precision="tf32"),
)
cuda = _Backend(
    "cuda",
    is_built=accelerator.is_available,
    matmul=SimpleNamespace(allow_tf32=False, fp32_precision="none"),
    sdp_kernel=lambda *args, **choices: contextlib.nullcontext(),
    enable_cudnn_sdp=_ignore,
    enable_flash_sdp=_ignore,
    enable_math_sdp=_ignore,
    enable_mem_efficient_sdp=_ignore,
)
