"""Second names for modules. Both names give one module object, so classes and flags are shared."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

STAND_INS = {"torch": "minitorch", "torchvision": "minitorch.vision"}  # aliases, once asked for

# An alias covers its submodules too, and may stand for another alias.
ALIASES = {
    "minitorch._C": "minitorch.compat.internals",
    "minitorch.__config__": "minitorch.compat.build_config",
    "minitorch._dynamo": "minitorch.compat.dynamo",
    "minitorch.accelerator": "minitorch.compat.accelerator",
    "minitorch.autograd.anomaly_mode": "minitorch.autograd.anomaly",
    "minitorch.autograd.gradcheck": "minitorch.autograd.numerical",
    "minitorch.autograd.profiler": "minitorch.profiler.legacy",
    "minitorch.backends": "minitorch.compat.backends",
    "minitorch.compiler": "minitorch.compat.compiler",
    "minitorch.cpu": "minitorch.compat.cpu",
    "minitorch.cuda": "minitorch.compat.cuda",
    "minitorch.distributed.distributed_c10d": "minitorch.distributed",
    "minitorch.fx": "minitorch.compat.fx",
    "minitorch.jit": "minitorch.compat.jit",
    "minitorch.library": "minitorch.compat.library",
    "minitorch.mps": "minitorch.compat.absent",
    "minitorch.onnx": "minitorch.compat.onnx",
    "minitorch.random": "minitorch.ops.random",
    "minitorch.storage": "minitorch.ops.storages",
    "minitorch.torch_version": "minitorch.compat.version",
    "minitorch.types": "minitorch.compat.annotations",
    "minitorch.utils.model_zoo": "minitorch.compat.model_zoo",
    "minitorch.utils.tensorboard": "minitorch.compat.tensorboard",
    "minitorch.version": "minitorch.compat.version",
    "minitorch.xpu": "minitorch.compat.absent",
}


def real_name(name: str) -> str:
    """The name of the module that `name` stands for, which is itself unless it is an alias."""
    for alias, target in ALIASES.items():
        if name == alias or name.startswith(f"{alias}."):
            return real_name(target + name.removeprefix(alias))
    return name


def bind(alias: str) -> None:
    """Enter a module in `sys.modules` under its alias, along with the submodules that it loaded.

    Importing one of those afresh would rebind it in its parent, and so hide a function of the
    same name, such as `nn.utils.weight_norm`.
    """
    real = real_name(alias)
    importlib.import_module(real)
    for name, module in list(sys.modules.items()):
        if name == real or name.startswith(f"{real}."):
            sys.modules[alias + name.removeprefix(real)] = module


class AliasImporter:
    """Finds and loads the modules of `ALIASES`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        real = real_name(name)
        if real == name or importlib.util.find_spec(real) is None:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is slow to import

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a placeholder. An import returns what is in `sys.modules` afterwards."""

    def exec_module(self, placeholder: ModuleType) -> None:
        bind(placeholder.__name__)
