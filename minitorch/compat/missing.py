"""A name of PyTorch's that minitorch lacks raises the usual error, with a pointer to the docs."""

import importlib
import opcode
import sys
from types import FrameType, ModuleType
from typing import Any

from minitorch.compat.aliases import ALIASES, MEMBERS, real_name
from minitorch.core.tensor import Tensor

POINTER = "If it is PyTorch's, see docs/differences.md for what minitorch lacks."

_INNER_PACKAGES = ("cli", "codegen", "core", "kernels", "ops", "planning", "rules", "_native")

# A `__getattr__` would slow down every attribute of a tensor, so each of these has a descriptor.
_TENSOR_NAMES = """chalf const_data_ptr dequantize eig grad_dtype hardshrink hash_tensor index
    int_repr ipu is_distributed is_ipu is_maia is_mtia is_vulkan is_xla lstsq map2_ map_ module_load
    mtia output_nr prelu q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale
    q_zero_point qscheme record_stream reinforce resize resize_as resize_as_sparse_ slice_inverse
    smm solve sparse_resize_ sparse_resize_and_clear_ sspaddmm storage_type symeig to_padded_tensor
    to_sparse_bsc to_sparse_bsr unsafe_chunk unsafe_split unsafe_split_with_sizes volatile xpu"""


class _Absent:
    """Raises, unless the user has given a tensor an attribute of this name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None or self.name not in vars(instance):
            raise AttributeError(f"'Tensor' object has no attribute {self.name!r}. {POINTER}")
        return vars(instance)[self.name]

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.name] = value

    def __delete__(self, instance: Any) -> None:
        self.__get__(instance)
        del vars(instance)[self.name]


def is_public(module: str) -> bool:
    package, _, rest = module.partition(".")
    return package == "minitorch" and rest.partition(".")[0] not in _INNER_PACKAGES


def _is_importing(frame: FrameType) -> bool:
    """`from module import name` would replace an AttributeError with a message of its own."""
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] == "IMPORT_FROM"


def explain(module: ModuleType) -> None:
    """Let a module answer for the aliases in it, and point to the docs for what else it lacks."""
    own = vars(module).get("__getattr__")

    def __getattr__(name: str) -> Any:
        full = f"{module.__name__}.{name}"
        try:
            if own:
                return own(name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        except AttributeError as error:
            if full in ALIASES:
                return importlib.import_module(full)
            if target := MEMBERS.get(full.removeprefix("minitorch.")):
                home, _, member = target.partition(":")
                return getattr(importlib.import_module(f"minitorch.{home}"), member)
            if full not in sys.modules and _is_importing(sys._getframe(1)):
                message = f"cannot import name {name!r} from {module.__name__!r}. {POINTER}"
                raise ImportError(message, name=module.__name__) from None
            error.args = (f"{str(error).removesuffix(f'. {POINTER}')}. {POINTER}",)
            raise

    vars(module)["__getattr__"] = __getattr__


class _LastFinder:
    """Is asked only for the modules that no other finder has."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        is_probe = sys._getframe(2).f_code.co_name != "_find_and_load_unlocked"  # util.find_spec
        if is_public(real_name(name)) and not is_probe:
            raise ModuleNotFoundError(f"No module named {name!r}. {POINTER}", name=name)


def install() -> None:
    """Called once, as `import minitorch` ends."""
    sys.meta_path.append(_LastFinder())
    for name, module in list(sys.modules.items()):
        if is_public(name) and module.__name__ == name:
            explain(module)
    for name in _TENSOR_NAMES.split():
        if not hasattr(Tensor, name):
            setattr(Tensor, name, _Absent(name))
