"""Second names for modules. Both names give one module object, so classes and flags are shared."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

STAND_INS = {"torch": "minitorch", "torchvision": "minitorch.vision"}  # aliases, once asked for

# An alias covers its submodules too, and may stand for another alias. The first match counts.
ALIASES = {
    "minitorch._C._functorch": "minitorch.compat.functorch",
    "minitorch._C": "minitorch.compat.internals",
    "minitorch.__config__": "minitorch.compat.build_config",
    "minitorch._dynamo": "minitorch.compat.dynamo",
    "minitorch.accelerator": "minitorch.compat.accelerator",
    "minitorch.autograd.anomaly_mode": "minitorch.autograd.anomaly",
    "minitorch.autograd.gradcheck": "minitorch.autograd.numerical",
    "minitorch.autograd.profiler": "minitorch.profiler.legacy",
    "minitorch.autograd.variable": "minitorch.compat.spellings",
    "minitorch.backends": "minitorch.compat.backends",
    "minitorch.compiler": "minitorch.compat.compiler",
    "minitorch.cpu": "minitorch.compat.cpu",
    "minitorch.cuda.amp.autocast_mode": "minitorch.cuda.amp",
    "minitorch.cuda.amp.grad_scaler": "minitorch.cuda.amp",
    "minitorch.cuda.memory": "minitorch.cuda",
    "minitorch.cuda.random": "minitorch.cuda",
    "minitorch.cuda": "minitorch.compat.cuda",
    "minitorch.distributed.distributed_c10d": "minitorch.distributed",
    "minitorch.distributed._tensor": "minitorch.distributed.tensor",
    "minitorch.distributed.tensor.placement_types": "minitorch.distributed.tensor",
    "minitorch.distributed.tensor": "minitorch.compat.placements",
    "minitorch.functional": "minitorch.ops",
    "minitorch.fx": "minitorch.compat.fx",
    "minitorch.jit": "minitorch.compat.jit",
    "minitorch.library": "minitorch.compat.library",
    "minitorch.mps": "minitorch.compat.absent",
    "minitorch.onnx": "minitorch.compat.onnx",
    "minitorch.random": "minitorch.ops.random",
    "minitorch.storage": "minitorch.ops.storages",
    "minitorch.torch": "minitorch",  # annotations say `torch.torch.Tensor`, by mistake
    "minitorch.torch_version": "minitorch.compat.version",
    "minitorch.types": "minitorch.compat.annotations",
    "minitorch.utils.model_zoo": "minitorch.compat.model_zoo",
    "minitorch.utils.tensorboard": "minitorch.compat.tensorboard",
    "minitorch.version": "minitorch.compat.version",
    "minitorch.xpu": "minitorch.compat.absent",
}

# Second names for what lies in modules: where libraries look for it, and where it is.
MEMBERS = {
    "_assert_async": "compat.helpers:assert_async",
    "_convert_indices_from_coo_to_csr": "compat.helpers:convert_indices_from_coo_to_csr",
    "_segment_reduce": "compat.helpers:segment_reduce",
    "_shape_as_tensor": "compat.helpers:shape_as_tensor",
    "_softmax_backward_data": "compat.helpers:softmax_backward_data",
    "get_autocast_cpu_dtype": "compat.helpers:get_autocast_cpu_dtype",
    "get_autocast_gpu_dtype": "compat.helpers:get_autocast_gpu_dtype",
    "is_autocast_cpu_enabled": "compat.helpers:is_autocast_cpu_enabled",
    "legacy_contiguous_format": "core.layouts:contiguous_format",
    "segment_reduce": "compat.helpers:segment_reduce",
    "autograd._profiler_enabled": "profiler.profiler:is_recording",
    "distributed._get_default_group": "compat.helpers:get_default_group",
    "distributed.constants.default_pg_timeout": "compat.helpers:default_pg_timeout",
    "nn.init._no_grad_normal_": "nn.init:normal_",
    "nn.init._no_grad_trunc_normal_": "nn.init:trunc_normal_",
    "nn.init._no_grad_uniform_": "nn.init:uniform_",
    "nn.modules.SyncBatchNorm": "nn.parallel:SyncBatchNorm",
    "nn.modules.batchnorm.SyncBatchNorm": "nn.parallel:SyncBatchNorm",
    "nn.modules.module._EXTRA_STATE_KEY_SUFFIX": "nn.modules.state:_EXTRA",
    "nn.modules.transformer._get_activation_fn": "compat.helpers:get_activation_fn",
    "optim.optimizer._default_to_fused_or_foreach": "compat.helpers:default_to_fused_or_foreach",
    "optim.optimizer._use_grad_for_differentiable": "compat.helpers:use_grad_for_differentiable",
    "profiler.profiler._default_schedule_fn": "compat.helpers:always_record",
    "serialization.DEFAULT_PROTOCOL": "compat.helpers:DEFAULT_PROTOCOL",
    "utils.checkpoint.get_device_states": "compat.helpers:get_device_states",
    "utils.checkpoint.set_device_states": "compat.helpers:set_device_states",
    "utils.data._utils.collate.np_str_obj_array_pattern": "compat.helpers:text_or_object_dtype",
    "utils.data.dataloader._collate_fn_t": "compat.annotations:Collate",
    "utils.data.dataloader._worker_init_fn_t": "compat.annotations:WorkerInit",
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
