"""One instance of every layer, with inputs that suit it, in either library."""

import minitorch

SPACE = (6, 4, 4)
PAIR = [(5, 4), (5, 4)]


def _classes(t):
    return t.tensor([0, 3, 1, 1, 2])


def _signs(t):
    return t.tensor([1, -1, 1, 1, -1])


def _ranked(rank):
    image = (2, 4, *SPACE[:rank])
    families = {
        "Conv": (4, 2, 2), "ConvTranspose": (4, 2, 2), "BatchNorm": (4,), "InstanceNorm": (4,),
        "MaxPool": (2,), "AvgPool": (2,), "LPPool": (2, 2), "AdaptiveAvgPool": (2,),
        "AdaptiveMaxPool": (2,), "ConstantPad": (1, 0.5), "ZeroPad": (1,), "ReflectionPad": (1,),
        "ReplicationPad": (1,), "CircularPad": (1,), "Dropout": (),
    }  # fmt: skip
    indices = lambda t: t.zeros(image, dtype=t.int64)  # noqa: E731
    samples = {f"{family}{rank}d": (args, [image]) for family, args in families.items()}
    lazy = {"Conv": (2, 2), "ConvTranspose": (2, 2), "BatchNorm": (), "InstanceNorm": ()}
    samples |= {f"Lazy{family}{rank}d": (args, [image]) for family, args in lazy.items()}
    samples[f"FractionalMaxPool{rank}d"] = ((2, 2), [image])
    return samples | {f"MaxUnpool{rank}d": ((2,), [image, indices])}


def _encoder_layer(t):
    return t.nn.TransformerEncoderLayer(4, 2, 8)


def _decoder_layer(t):
    return t.nn.TransformerDecoderLayer(4, 2, 8)


_ON_IMAGES = {
    "Threshold": (0.1, 2.0), "Softmax": (1,), "Softmin": (1,), "LogSoftmax": (1,), "Linear": (4, 3),
    "LocalResponseNorm": (2,), "LayerNorm": (4,), "RMSNorm": (4,), "GroupNorm": (2, 4),
    "Unflatten": (1, (2, 2)), "PixelShuffle": (2,), "PixelUnshuffle": (2,), "ChannelShuffle": (2,),
    "Unfold": (2,), "Upsample": (3,), "UpsamplingNearest2d": (3,), "UpsamplingBilinear2d": (3,),
    "Sequential": (lambda t: t.nn.Tanh(),), "LazyLinear": (3,),
}  # fmt: skip
_STEPS = (3, 2, 4)
# By name: the constructor's arguments and the inputs. A tuple among the inputs is a shape.
_SAMPLES = {
    **{name: (args, [(2, 4, 6, 4)]) for name, args in _ON_IMAGES.items()},
    **_ranked(1), **_ranked(2), **_ranked(3),
    **dict.fromkeys(("RNN", "LSTM", "GRU"), ((4, 3, 2), [_STEPS])),
    **dict.fromkeys(("RNNCell", "LSTMCell", "GRUCell"), ((4, 3), [(2, 4)])),
    **dict.fromkeys(("CosineSimilarity", "PairwiseDistance"), ((), PAIR)),
    **dict.fromkeys(("CrossEntropyLoss", "NLLLoss", "MultiMarginLoss"), ((), [(5, 4), _classes])),
    **dict.fromkeys(("GaussianNLLLoss", "TripletMarginLoss"), ((), [(5, 4)] * 3)),
    "TripletMarginWithDistanceLoss": ((), [(5, 4)] * 3),
    "MultiLabelMarginLoss": ((), [(5,), _classes]),
    "LinearCrossEntropyLoss": ((4, 4), [(5, 4), _classes]),
    "AdaptiveLogSoftmaxWithLoss": ((4, 4, [2]), [(5, 4), _classes]),
    "MarginRankingLoss": ((), [(5,), (5,), _signs]),
    "CosineEmbeddingLoss": ((), [*PAIR, _signs]),
    "CTCLoss": ((), [(6, 1, 4), lambda t: t.tensor([[1, 2]]), lambda t: [6], lambda t: [2]]),
    "Bilinear": ((4, 4, 2), PAIR),
    "Fold": (((3, 3), 2), [(2, 4, 4)]),
    "Embedding": ((5, 3, 1), [_classes]),
    "EmbeddingBag": ((5, 3), [lambda t: _classes(t)[None]]),
    "MultiheadAttention": ((4, 2), [_STEPS] * 3),
    "TransformerEncoderLayer": ((4, 2, 8), [_STEPS]),
    "TransformerDecoderLayer": ((4, 2, 8), [_STEPS] * 2),
    "TransformerEncoder": ((_encoder_layer, 1), [_STEPS]),
    "TransformerDecoder": ((_decoder_layer, 1), [_STEPS] * 2),
    "Transformer": ((4, 2, 1, 1, 8), [_STEPS] * 2),
}  # fmt: skip
_NOT_CALLED = {
    "Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "RNNBase", "RNNCellBase"
}  # fmt: skip

NAMES = sorted(set(minitorch.nn.modules.__all__) - _NOT_CALLED)


def _sample(name):
    return _SAMPLES.get(name) or ((), PAIR if name.endswith("Loss") else [(2, 4, 6, 4)])


def arguments(t, name):
    return [value(t) if callable(value) else value for value in _sample(name)[0]]


def inputs(t, name):
    return [value(t) if callable(value) else t.rand(value) for value in _sample(name)[1]]
