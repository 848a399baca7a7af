"""Losses as layers."""

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional.common import chosen_reduction
from minitorch.nn.modules.layer import Layer

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CosineEmbeddingLoss", "CrossEntropyLoss",
    "GaussianNLLLoss", "HingeEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss", "MSELoss",
    "MarginRankingLoss", "MultiLabelSoftMarginLoss", "MultiMarginLoss", "NLLLoss", "PoissonNLLLoss",
    "SmoothL1Loss", "SoftMarginLoss", "TripletMarginLoss",
]  # fmt: skip


class _Loss(Layer):
    """`reduction` is "mean", "sum" or "none". The two older flags override it."""

    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"
    _shown = ()

    def _settle(self) -> None:
        options = vars(self)
        flags = options.pop("size_average", None), options.pop("reduce", None)
        if flags != (None, None):
            self.reduction = chosen_reduction(*flags, self.reduction)
        for name in ("weight", "pos_weight"):
            if name in options:
                tensor = options[name]
                self._buffers[name] = None  # takes the name over from the plain attribute
                self.register_buffer(name, tensor)


class _WeightedLoss(_Loss):
    weight: Tensor | None = None
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"


class L1Loss(_Loss, function=F.l1_loss):
    """|input - target|"""


class MSELoss(_Loss, function=F.mse_loss):
    """(input - target)^2"""


class SmoothL1Loss(_Loss, function=F.smooth_l1_loss):
    """The absolute error, rounded off to a parabola within `beta` of zero."""

    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"
    beta: float = 1.0


class HuberLoss(_Loss, function=F.huber_loss):
    """Half the squared error up to `delta`, and a straight line beyond."""

    reduction: str = "mean"
    delta: float = 1.0


class CrossEntropyLoss(_WeightedLoss, function=F.cross_entropy):
    """Minus the log-softmax of the target class. The target may also hold probabilities."""

    weight: Tensor | None = None
    size_average: bool | None = None
    ignore_index: int = -100
    reduce: bool | None = None
    reduction: str = "mean"
    label_smoothing: float = 0.0


class NLLLoss(_WeightedLoss, function=F.nll_loss):
    """Minus the input, a log-probability, at the target class."""

    weight: Tensor | None = None
    size_average: bool | None = None
    ignore_index: int = -100
    reduce: bool | None = None
    reduction: str = "mean"


class BCELoss(_WeightedLoss, function=F.binary_cross_entropy):
    """Binary cross entropy of probabilities."""


class BCEWithLogitsLoss(_Loss, function=F.binary_cross_entropy_with_logits):
    """Binary cross entropy of sigmoid(input), computed without overflow."""

    weight: Tensor | None = None
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"
    pos_weight: Tensor | None = None


class KLDivLoss(_Loss, function=F.kl_div):
    """target * (log(target) - input), for an input of log-probabilities."""

    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"
    log_target: bool = False


class PoissonNLLLoss(_Loss, function=F.poisson_nll_loss):
    """Minus the log-likelihood of counts, given their rate."""

    log_input: bool = True
    full: bool = False
    size_average: bool | None = None
    eps: float = 1e-8
    reduce: bool | None = None
    reduction: str = "mean"


class GaussianNLLLoss(_Loss, function=F.gaussian_nll_loss):
    """Minus the log-likelihood of the target, given a mean and a variance."""

    full: bool = False
    eps: float = 1e-6
    reduction: str = "mean"


class SoftMarginLoss(_Loss, function=F.soft_margin_loss):
    """log(1 + exp(-target * input))"""


class MultiLabelSoftMarginLoss(_WeightedLoss, function=F.multilabel_soft_margin_loss):
    """Binary cross entropy of logits, averaged over the classes."""


class MultiMarginLoss(_WeightedLoss, function=F.multi_margin_loss):
    """The hinge loss of each other class against the target class."""

    p: int = 1
    margin: float = 1.0
    weight: Tensor | None = None
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"


class HingeEmbeddingLoss(_Loss, function=F.hinge_embedding_loss):
    """input where the target is 1, and max(0, margin - input) where it is -1."""

    margin: float = 1.0
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"


class CTCLoss(Layer, function=F.ctc_loss):
    """Connectionist temporal classification: the loss of a sequence that is not aligned."""

    blank: int = 0
    reduction: str = "mean"
    zero_infinity: bool = False
    _shown = ()


class MarginRankingLoss(_Loss, function=F.margin_ranking_loss):
    """max(0, margin - target * (input1 - input2))"""

    margin: float = 0.0
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"


class CosineEmbeddingLoss(_Loss, function=F.cosine_embedding_loss):
    """1 - cos where the target is 1, and max(0, cos - margin) where it is -1."""

    margin: float = 0.0
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"


class TripletMarginLoss(_Loss, function=F.triplet_margin_loss):
    """max(0, margin + distance(anchor, positive) - distance(anchor, negative))"""

    margin: float = 1.0
    p: float = 2.0
    eps: float = 1e-6
    swap: bool = False
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"
