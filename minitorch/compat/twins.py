"""The functions of `nn.functional` that PyTorch also has at the top level.

Some take their arguments in another order there, and a loss takes its reduction as a number.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional import (
    adaptive_avg_pool1d,
    avg_pool1d,
    bilinear,
    celu,
    celu_,
    channel_shuffle,
    cosine_similarity,
    hardshrink,
    max_pool1d,
    max_pool1d_with_indices,
    max_pool2d,
    max_pool3d,
    pairwise_distance,
    pixel_shuffle,
    pixel_unshuffle,
    prelu,
    rms_norm,
    rrelu,
    rrelu_,
    selu,
    selu_,
    threshold,
    threshold_,
)
from minitorch.ops.declaration import declare

__all__ = [
    "adaptive_avg_pool1d", "adaptive_max_pool1d", "alpha_dropout", "avg_pool1d", "batch_norm",
    "bilinear", "binary_cross_entropy_with_logits", "celu", "celu_", "channel_shuffle",
    "constant_pad_nd", "cosine_embedding_loss", "cosine_similarity", "ctc_loss", "dropout",
    "embedding", "feature_alpha_dropout", "group_norm", "hardshrink", "hinge_embedding_loss",
    "instance_norm", "kl_div", "layer_norm", "margin_ranking_loss", "max_pool1d",
    "max_pool1d_with_indices", "max_pool2d", "max_pool3d", "pairwise_distance", "pixel_shuffle",
    "pixel_unshuffle", "poisson_nll_loss", "prelu", "rms_norm", "rrelu", "rrelu_", "selu", "selu_",
    "threshold", "threshold_", "triplet_margin_loss",
]  # fmt: skip

_REDUCTIONS = {0: "none", 1: "mean", 2: "sum"}
_SPELLINGS = {"train": "training", "indices": "input"}


def _twin(function: Callable[..., Any], parameters: str) -> Callable[..., Any]:
    """`function`, taking these parameters. Those that it lacks, such as cuDNN's, are ignored."""
    own, kind = inspect.signature(function).parameters, inspect.Parameter.POSITIONAL_OR_KEYWORD
    spellings = {given: _SPELLINGS.get(given, given) for given in parameters.split()}
    defaults = {n: own[s].default if s in own else True for n, s in spellings.items()}
    defaults |= {"reduction": 0} if "reduction" in defaults else {}
    needed = max(i for i, value in enumerate(defaults.values()) if value is inspect.Parameter.empty)
    signature = inspect.Signature([
        inspect.Parameter(n, kind, default=value if i > needed else inspect.Parameter.empty)
        for i, (n, value) in enumerate(defaults.items())
    ])  # fmt: skip

    def twin(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments.items()
        options = {spellings[n]: value for n, value in given if spellings[n] in own}
        if "reduction" in own:
            number = options.get("reduction", 0)
            options["reduction"] = _REDUCTIONS.get(number, number)
        if options.get("padding_idx") == -1:
            options["padding_idx"] = None
        return function(**options)

    twin.__doc__, vars(twin)["__signature__"] = function.__doc__, signature
    return declare("function", name=function.__name__)(twin)


@declare("function")
def constant_pad_nd(input: Tensor, pad: Sequence[int], value: float = 0) -> Tensor:
    """Widen the last dimensions with `value`. `pad` holds (before, after) pairs, the last first."""
    return F.pad(input, pad, "constant", value)


adaptive_max_pool1d = F.adaptive_max_pool1d_with_indices
dropout = _twin(F.dropout, "input p train")
alpha_dropout = _twin(F.alpha_dropout, "input p train")
feature_alpha_dropout = _twin(F.feature_alpha_dropout, "input p train")
batch_norm = _twin(
    F.batch_norm, "input weight bias running_mean running_var training momentum eps cudnn_enabled"
)
instance_norm = _twin(
    F.instance_norm,
    "input weight bias running_mean running_var use_input_stats momentum eps cudnn_enabled",
)
group_norm = _twin(F.group_norm, "input num_groups weight bias eps cudnn_enabled")
layer_norm = _twin(F.layer_norm, "input normalized_shape weight bias eps cudnn_enable")
embedding = _twin(F.embedding, "weight indices padding_idx scale_grad_by_freq sparse")
binary_cross_entropy_with_logits = _twin(
    F.binary_cross_entropy_with_logits, "input target weight pos_weight reduction"
)
cosine_embedding_loss = _twin(F.cosine_embedding_loss, "input1 input2 target margin reduction")
ctc_loss = _twin(
    F.ctc_loss, "log_probs targets input_lengths target_lengths blank reduction zero_infinity"
)
hinge_embedding_loss = _twin(F.hinge_embedding_loss, "input target margin reduction")
kl_div = _twin(F.kl_div, "input target reduction log_target")
margin_ranking_loss = _twin(F.margin_ranking_loss, "input1 input2 target margin reduction")
poisson_nll_loss = _twin(F.poisson_nll_loss, "input target log_input full eps reduction")
triplet_margin_loss = _twin(
    F.triplet_margin_loss, "anchor positive negative margin p eps swap reduction"
)
