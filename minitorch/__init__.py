"""minitorch: a small deep-learning framework that trains fast on CPUs, with PyTorch's API."""
# mypy: implicit-reexport

import importlib as _importlib
import importlib.util as _importlib_util
import typing as _typing

from minitorch.core import runtime as _runtime

__version__ = "0.1.0"

_runtime.configure()

from math import e, inf, nan, pi

from minitorch import autograd
from minitorch.autograd import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from minitorch.compat import placeholders as _placeholders
from minitorch.compat.aliases import ALIASES as _ALIASES
from minitorch.compat.named_dtypes import *
from minitorch.compat.spellings import *
from minitorch.compat.spellings import _mkldnn
from minitorch.compat.symbolic import *
from minitorch.compat.tensor_types import *
from minitorch.compat.tuning import *
from minitorch.core.devices import device
from minitorch.core.dtypes import (
    bfloat16,
    can_cast,
    complex64,
    complex128,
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
    uint16,
    uint32,
    uint64,
)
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
    sparse_csc,
    sparse_csr,
    strided,
)
from minitorch.core.runtime import get_num_threads, set_flush_denormal, set_num_threads
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.ops import *
from minitorch.ops.variates import _sample_dirichlet, _standard_gamma

half, float, double = float16, float32, float64
cfloat, cdouble = complex64, complex128
short, int, long = int16, int32, int64
newaxis = None

# Subpackages and these names load on first use, which keeps `import minitorch` quick.
_HOMES = {
    "save": "serialization",
    "load": "serialization",
    "autocast": "amp",
    "GradScaler": "amp",
    "is_autocast_enabled": "amp",
    "get_autocast_dtype": "amp",
    "OutOfMemoryError": "cuda",
    "compile": "compiler",
    "vmap": "func",
}
_TWINS = """adaptive_avg_pool1d adaptive_max_pool1d alpha_dropout avg_pool1d batch_norm bilinear
    binary_cross_entropy_with_logits celu celu_ channel_shuffle constant_pad_nd
    cosine_embedding_loss cosine_similarity ctc_loss dropout embedding feature_alpha_dropout
    group_norm hardshrink hinge_embedding_loss instance_norm kl_div layer_norm margin_ranking_loss
    max_pool1d max_pool1d_with_indices max_pool2d max_pool3d pairwise_distance pixel_shuffle
    pixel_unshuffle poisson_nll_loss prelu rms_norm rrelu rrelu_ selu selu_ threshold threshold_
    triplet_margin_loss"""
_HOMES |= dict.fromkeys(_TWINS.split(), "compat.twins")

if _typing.TYPE_CHECKING:
    from minitorch import (
        amp,
        distributed,
        distributions,
        fft,
        func,
        hub,
        linalg,
        nn,
        optim,
        overrides,
        profiler,
        serialization,
        signal,
        sparse,
        special,
        testing,
        utils,
        vision,
    )
    from minitorch.amp import GradScaler, autocast, get_autocast_dtype, is_autocast_enabled
    from minitorch.compat import absent as mps
    from minitorch.compat import accelerator, backends, compiler, cuda, jit, library, onnx, version
    from minitorch.compat.compiler import compile
    from minitorch.compat.cuda import OutOfMemoryError
    from minitorch.compat.twins import *
    from minitorch.func import vmap
    from minitorch.serialization import load, save
else:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(_importlib.import_module(f"minitorch.{_HOMES[name]}"), name)
        module, is_public = f"minitorch.{name}", name.isidentifier() and not name.startswith("_")
        if module in _ALIASES or (is_public and _importlib_util.find_spec(module)):
            return _importlib.import_module(module)
        raise AttributeError(f"module 'minitorch' has no attribute {name!r}", name=name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]


_placeholders.install()
