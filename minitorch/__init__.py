"""minitorch: a small deep-learning framework that trains fast on CPUs, with PyTorch's API."""

import importlib as _importlib
import importlib.util as _importlib_util
import types as _types

from minitorch.core import runtime as _runtime

_runtime.configure()

from math import e, inf, nan, pi

from minitorch import autograd, profiler
from minitorch.autograd import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from minitorch.core.devices import device
from minitorch.core.dtypes import (
    bfloat16,
    can_cast,
    dtype,
    finfo,
    float16,
    float32,
    float64,
    get_default_dtype,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    promote_types,
    set_default_dtype,
    uint8,
)  # fmt: skip
from minitorch.core.dtypes import bool_ as bool
from minitorch.core.layouts import (
    channels_last,
    channels_last_3d,
    contiguous_format,
    layout,
    memory_format,
    opaque,
    preserve_format,
    sparse_coo,
    strided,
)  # fmt: skip
from minitorch.core.runtime import get_num_threads, set_num_threads
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.ops import *

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64


def __getattr__(name: str) -> _types.ModuleType:
    """Subpackages load on first use, which keeps `import minitorch` quick."""
    if name.startswith("_") or _importlib_util.find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"minitorch has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{name}")
