"""Every layer and loss against PyTorch, over its options."""

import inspect

import numpy as np
import pytest
import torch
from layer_oracle import check_layer
from oracle import check_raises, through_convolution

import minitorch
from minitorch import nn

RANKS = [1, 2, 3]
SPACE = (7, 6, 5)


def layer(name, *args, **options):
    return lambda t: getattr(t.nn, name)(*args, **options)


def images(rank, channels=4):
    return (3, channels, *SPACE[:rank])


def parameters_of(function):
    return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]


LAYERS = sorted(name for name, value in vars(nn.modules).items() if isinstance(value, type))
# These take old or unused options in one library only, or none in ours.
OTHER_SIGNATURES = {
    "AvgPool1d", "Hardtanh", "LogSigmoid", "Module", "Sigmoid", "Softmax2d", "Softsign", "Tanh",
    "Tanhshrink",
}  # fmt: skip


@pytest.mark.parametrize("name", LAYERS)
def test_module_path_and_signature(name):
    ours, theirs = getattr(nn, name), getattr(torch.nn, name)
    assert ours.__module__ == "mini" + theirs.__module__
    if name not in OTHER_SIGNATURES and "RNN" not in name and name not in ("LSTM", "GRU"):
        plain = [
            [(n, getattr(d, "__name__", d)) for n, d in parameters_of(cls.__init__)]
            for cls in (ours, theirs)
        ]
        assert plain[0] == plain[1]


WITH_DEFAULTS = [
    "ReLU", "ReLU6", "LeakyReLU", "ELU", "CELU", "SELU", "GELU", "SiLU", "Mish", "Sigmoid", "Tanh",
    "Hardtanh", "Hardsigmoid", "Hardswish", "Hardshrink", "Softshrink", "Softsign", "Softplus",
    "LogSigmoid", "Tanhshrink", "GLU", "Softmax2d", "PReLU", "Identity",
]  # fmt: skip
IN_PLACE = ["ReLU", "ReLU6", "SELU", "SiLU", "Mish", "Hardsigmoid", "Hardswish"]
ACTIVATIONS = [
    *[(name,) for name in WITH_DEFAULTS], *[(name, True) for name in IN_PLACE],
    ("LeakyReLU", 0.2, True), ("ELU", 0.5, True), ("CELU", 0.5), ("Threshold", 0.1, -2.0),
    ("Hardtanh", -0.3, 0.6, True), ("GELU", "tanh"), ("Softplus", 2.0, 1.0), ("GLU", 1),
    ("Hardshrink", 0.2), ("Softshrink", 0.2), ("Softmax", 1), ("Softmin", 2), ("LogSoftmax", -1),
    ("PReLU", 4, 0.1), ("LocalResponseNorm", 3, 0.5),
]  # fmt: skip
RESHAPING = [
    ("Flatten",), ("Flatten", 0, 2), ("Unflatten", 1, (2, -1)), ("PixelShuffle", 2),
    ("PixelUnshuffle", 2), ("ChannelShuffle", 2), ("Unfold", (2, 3), 2, 1, 2), ("Upsample", (5, 9)),
    ("Upsample", None, 2), ("Upsample", None, (1.5, 2), "bilinear", True),
    ("Upsample", None, 1.7, "bicubic", False, True), ("UpsamplingNearest2d", None, 2),
    ("UpsamplingBilinear2d", 7),
]  # fmt: skip
NORMS = [
    ("LayerNorm", 6), ("LayerNorm", [8, 6], 0.1, True, False), ("LayerNorm", 6, 1e-5, False),
    ("RMSNorm", 6), ("RMSNorm", (8, 6), 0.1, False), ("GroupNorm", 2, 4),
    ("GroupNorm", 4, 4, 0.1, False),
]  # fmt: skip
OTHERS = [
    ("Linear", 6, 5), ("Linear", 6, 1, False), ("Dropout",), ("Dropout", 0.2, True),
    ("Dropout2d", 0.4), ("Dropout3d", 0.4), ("AlphaDropout", 0.3), ("FeatureAlphaDropout", 0.3),
]  # fmt: skip


@pytest.mark.parametrize("case", ACTIVATIONS + RESHAPING + NORMS + OTHERS, ids=str)
def test_layer_on_images(case):
    check_layer(layer(*case), (3, 4, 8, 6))


@pytest.mark.parametrize(
    ("case", "shapes"),
    [
        (("Dropout1d", 0.4), [(3, 4, 5)]),
        (("Fold", (4, 5), 2), [(2, 12, 12)]),
        (("Bilinear", 3, 4, 5), [(2, 3), (2, 4)]),
        (("Bilinear", 3, 4, 5, False), [(2, 3), (2, 4)]),
        (("CosineSimilarity", 0), [(5, 3), (5, 3)]),
        (("PairwiseDistance", 1.0, 0.1, True), [(5, 3), (5, 3)]),
    ],
    ids=str,
)
def test_layer_on_other_inputs(case, shapes):
    check_layer(layer(*case), *shapes)


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stride": 2, "padding": 1, "bias": False},
        {"dilation": 2, "padding": 2, "groups": 2},
        {"padding": "same"},
        {"padding": "valid", "padding_mode": "reflect"},
        {"padding": "same", "padding_mode": "replicate", "kernel_size": 2},
        {"padding": 2, "padding_mode": "reflect"},
        {"padding": 1, "padding_mode": "circular", "stride": 2},
    ],
    ids=str,
)
def test_convolution(rank, options):
    check_layer(layer(f"Conv{rank}d", 4, 6, **{"kernel_size": 3, **options}), images(rank))


def test_convolution_with_uneven_options_and_no_batch():
    check_layer(layer("Conv2d", 4, 6, (3, 2), (1, 2), (2, 1), padding_mode="reflect"), (4, 7, 6))


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(
    "options",
    [{}, {"stride": 2, "padding": 1, "output_padding": 1}, {"groups": 2, "dilation": 2, "bias": 0}],
    ids=str,
)
def test_transposed_convolution(rank, options):
    check_layer(layer(f"ConvTranspose{rank}d", 4, 6, 3, **options), images(rank))


@pytest.mark.parametrize("size", [(13, 12), (3, 6, 14, 11)])
def test_transposed_convolution_to_a_size(size):
    build = layer("ConvTranspose2d", 4, 6, 3, 2, 1)
    check_layer(build, images(2), call=lambda t, m, x: m(x, output_size=size))


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(
    "case",
    [
        ("MaxPool", 2), ("MaxPool", 3, 2, 1, 1, True, True), ("MaxPool", 2, 1, 0, 2),
        ("AvgPool", 2), ("AvgPool", 3, 2, 1, True, False), ("LPPool", 2, 2),
        ("AdaptiveAvgPool", 1), ("AdaptiveAvgPool", 3), ("AdaptiveMaxPool", 3, True),
        ("ConstantPad", 1, 0.5), ("ZeroPad", 2), ("ReflectionPad", 2), ("ReplicationPad", 2),
        ("CircularPad", 1),
    ],
    ids=str,
)  # fmt: skip
def test_pooling_and_padding(rank, case):
    check_layer(layer(f"{case[0]}{rank}d", *case[1:]), images(rank))


def test_uneven_padding_and_divisor():
    check_layer(layer("ZeroPad2d", (1, 0, 2, -1)), images(2))
    check_layer(layer("AvgPool2d", (2, 3), divisor_override=2), images(2))


@pytest.mark.parametrize("rank", RANKS)
def test_unpooling(rank):
    def call(t, unpool, x):
        return unpool(*getattr(t.nn, f"MaxPool{rank}d")(2, return_indices=True)(x), x.shape)

    check_layer(layer(f"MaxUnpool{rank}d", 2), images(rank), call=call)


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize("family", ["BatchNorm", "InstanceNorm"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"affine": True, "track_running_stats": True, "momentum": 0.3, "eps": 0.1},
        {"affine": True, "bias": False, "track_running_stats": True, "momentum": None},
        {"affine": False, "track_running_stats": False},
    ],
    ids=str,
)
def test_norm_with_running_statistics(rank, family, options):
    build = layer(f"{family}{rank}d", 4, **options)
    check_layer(build, images(rank), call=lambda t, m, x: (m(x), m(x * x)))


def test_norms_of_vectors_and_single_images():
    check_layer(layer("BatchNorm1d", 4), (6, 4))
    check_layer(layer("InstanceNorm2d", 4, affine=True), (4, 5, 6))


def test_batch_norm_told_to_stop_tracking():
    def call(t, norm, x):
        norm.track_running_stats = False
        return norm(x)

    check_layer(layer("BatchNorm2d", 4), images(2), call=call)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_network_on_blocked_input(dtype):
    def build(t):
        n = t.nn
        features = [n.Conv2d(4, 20, 3), n.BatchNorm2d(20), n.ReLU(True), n.MaxPool2d(2)]
        return n.Sequential(n.Sequential(*features), n.Flatten(), n.Dropout(), n.Linear(80, 3))

    check_layer(build, images(2), dtype=dtype, call=lambda t, m, x: m(through_convolution(t, x)))


INDICES = np.array([[1, 6, 1], [0, 3, 6]])


@pytest.mark.parametrize("name", ["Embedding", "EmbeddingBag"])
@pytest.mark.parametrize(
    "options",
    [{}, {"padding_idx": -1}, {"padding_idx": 0}, {"max_norm": 1.0, "norm_type": 1.0}],
    ids=str,
)
def test_embedding(name, options):
    check_layer(layer(name, 7, 5, **options), INDICES)


def test_embedding_scaled_by_frequency():
    check_layer(layer("Embedding", 7, 5, scale_grad_by_freq=True), INDICES)


@pytest.mark.parametrize("name", ["Embedding", "EmbeddingBag"])
def test_sparse_embedding(name):
    check_layer(layer(name, 7, 5, sparse=True), INDICES)


def test_bags_at_offsets():
    flat, offsets = INDICES.ravel(), np.array([0, 2, 2, 6])
    check_layer(layer("EmbeddingBag", 7, 5, mode="max"), flat, offsets[:3])
    build = layer("EmbeddingBag", 7, 5, mode="sum", include_last_offset=True)
    check_layer(build, flat, offsets, (6,))


@pytest.mark.parametrize("name", ["Embedding", "EmbeddingBag"])
@pytest.mark.parametrize("freeze", [True, False])
def test_pretrained_embedding(name, freeze):
    def build(t):
        made = getattr(t.nn, name).from_pretrained(t.randn(7, 5), freeze, padding_idx=1)
        assert made.weight.requires_grad is not freeze
        return made

    check_layer(build, INDICES)


RNG = np.random.default_rng(0)
SCORES = (5, 4)
CLASSES = np.array([0, 3, 1, 1, 2])
SIGNS = np.array([1, -1, 1, 1, -1], np.float32)
SHARES = RNG.uniform(0.1, 0.9, (2, *SCORES)).astype(np.float32)
WEIGHTS = [0.5, 1.0, 2.0, 3.0]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "options", "operands"),
    [
        ("L1Loss", {}, [SCORES, SCORES]),
        ("MSELoss", {}, [SCORES, SCORES]),
        ("SmoothL1Loss", {"beta": 0.5}, [SCORES, SCORES]),
        ("HuberLoss", {"delta": 0.5}, [SCORES, SCORES]),
        ("CrossEntropyLoss", {}, [SCORES, CLASSES]),
        ("CrossEntropyLoss", {"weight": WEIGHTS, "ignore_index": 3}, [SCORES, CLASSES]),
        ("CrossEntropyLoss", {"label_smoothing": 0.1}, [SCORES, SHARES[0]]),
        ("NLLLoss", {"weight": WEIGHTS, "ignore_index": 1}, [SCORES, CLASSES]),
        ("BCELoss", {"weight": WEIGHTS}, list(SHARES)),
        ("BCEWithLogitsLoss", {"pos_weight": WEIGHTS}, [SCORES, SHARES[0]]),
        ("PoissonNLLLoss", {"log_input": False, "eps": 0.1}, list(SHARES)),
        ("GaussianNLLLoss", {"full": True}, [SCORES, SCORES, SHARES[0]]),
        ("SoftMarginLoss", {}, [(5,), SIGNS.astype(int)]),
        ("MultiLabelSoftMarginLoss", {"weight": WEIGHTS}, [SCORES, SHARES[0]]),
        ("MultiMarginLoss", {"p": 2, "margin": 0.5}, [SCORES, CLASSES]),
        ("HingeEmbeddingLoss", {"margin": 0.5}, [(5,), SIGNS.astype(int)]),
        (
            "CTCLoss",
            {"blank": 1},
            [(6, 2, 4), np.array([[0, 2], [3, 3]]), *np.array([[6, 5], [2, 2]])],
        ),
        ("MarginRankingLoss", {"margin": 0.5}, [(5,), (5,), SIGNS]),
        ("CosineEmbeddingLoss", {"margin": -0.5}, [SCORES, SCORES, SIGNS.astype(int)]),
        ("TripletMarginLoss", {"swap": True, "p": 1.0}, [SCORES] * 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_loss(name, options, operands, reduction):
    def build(t):
        given = {k: t.tensor(v) if isinstance(v, list) else v for k, v in options.items()}
        return getattr(t.nn, name)(**given, reduction=reduction)

    check_layer(build, *operands)


def test_divergence_and_old_reduction_flags():
    check_layer(layer("KLDivLoss", reduction="batchmean"), SCORES, SHARES[0])
    check_layer(layer("KLDivLoss", reduction="sum", log_target=True), SCORES, SCORES)
    check_layer(layer("MSELoss", size_average=False), SCORES, SCORES)
    check_layer(layer("CrossEntropyLoss", reduce=False), SCORES, CLASSES)


def test_options_are_read_at_each_call_and_subclasses_keep_their_own_init():
    class Steep(nn.LeakyReLU):
        note: str = "an annotation is not an option here"

        def __init__(self):
            super().__init__(negative_slope=2.0)

    steep = Steep()
    assert steep(input=minitorch.tensor(-1.0)).item() == -2
    steep.negative_slope = 3.0
    assert steep(minitorch.tensor(-1.0)).item() == -3


@pytest.mark.parametrize(
    "mistake",
    [
        lambda n, x: n.Conv2d(3, 4, 3, groups=2),
        lambda n, x: n.Conv2d(4, 4, 3, groups=0),
        lambda n, x: n.Conv2d(4, 4, 3, padding="full"),
        lambda n, x: n.Conv2d(4, 4, 3, stride=2, padding="same"),
        lambda n, x: n.Conv2d(4, 4, 3, padding_mode="mirror"),
        lambda n, x: n.Conv2d(3, 4, 3)(x),
        lambda n, x: n.ConvTranspose2d(4, 4, 3, padding_mode="reflect"),
        lambda n, x: n.ConvTranspose2d(4, 4, 3, 2)(x, output_size=(17, 13)),
        lambda n, x: n.ConvTranspose2d(4, 4, 3, 2)(x, output_size=(15,)),
        lambda n, x: n.Linear(5, 2)(x),
        lambda n, x: n.Linear(-1, 2),
        lambda n, x: n.BatchNorm1d(4)(x),
        lambda n, x: n.BatchNorm2d(5)(x),
        lambda n, x: n.InstanceNorm1d(4)(x),
        lambda n, x: n.InstanceNorm2d(5, affine=True)(x),
        lambda n, x: n.GroupNorm(3, 4),
        lambda n, x: n.Dropout(1.5),
        lambda n, x: n.Hardtanh(1, 0),
        lambda n, x: n.Softmax2d()(x[0, 0]),
        lambda n, x: n.Unflatten(1, 4),
        lambda n, x: n.ReLU(slope=1),
        lambda n, x: n.Sigmoid(1),
        lambda n, x: n.MaxPool2d(),
        lambda n, x: n.Embedding(3, 2, padding_idx=3),
        lambda n, x: n.Embedding(3, 2, _weight=x),
        lambda n, x: n.Embedding.from_pretrained(x),
        lambda n, x: n.MSELoss(reduction="median")(x, x),
        lambda n, x: n.CrossEntropyLoss(weight=[1.0, 2.0]),
    ],
)
def test_mistakes(mistake):
    check_raises(lambda t, x: mistake(t.nn, x), images(2))
