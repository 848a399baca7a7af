"""Random slopes and windows, losses with layers of their own, and the top-level twins."""

import numpy as np
import pytest
from layer_oracle import check_layer
from oracle import check, check_raises

import minitorch
from minitorch import nn

CLASSES = np.array([0, 9, 3, 4, 7, 1])


@pytest.mark.parametrize("inplace", [False, True])
def test_rrelu(inplace):
    check_layer(lambda t: t.nn.RReLU(0.1, 0.6, inplace), (3, 4, 5))


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(
    ("rank", "options"),
    [
        (2, {"kernel_size": (3, 2), "output_size": (4, 7)}),
        (2, {"kernel_size": 2, "output_ratio": 0.6, "return_indices": True}),
        (2, {"kernel_size": 3, "output_size": (1, 5), "return_indices": True}),
        (3, {"kernel_size": (2, 1, 3), "output_ratio": (0.5, 0.7, 0.4), "return_indices": True}),
    ],
)
def test_fractional_max_pooling(rank, options, batch):
    shape = (*batch, 4, *(11, 9, 8)[:rank])
    check_layer(lambda t: getattr(t.nn, f"FractionalMaxPool{rank}d")(**options), shape)


def test_fractional_windows_count_beyond_the_whole_numbers_of_bfloat16():
    x = minitorch.zeros(1, 1000, 1, dtype=minitorch.bfloat16)
    _, starts = nn.functional.fractional_max_pool2d_with_indices(x, (2, 1), (900, 1))
    assert set(starts.flatten().diff().tolist()) == {1, 2} and starts.max() == 998


@pytest.mark.parametrize("family", ["max", "adaptive_max", "fractional_max"])
def test_pooling_with_indices(family):
    def run(t, x):
        return getattr(t.nn.functional, f"{family}_pool2d_with_indices")(x, *sizes)

    sizes = (2, 3) if family == "fractional_max" else (2,)
    check(run, (2, 3, 7, 6))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("size", [(5, 4), (1, 2)])
def test_bicubic_grid_sample(padding, corners, size):
    def run(t, x, grid):
        return t.nn.functional.grid_sample(x, grid * 1.5, "bicubic", padding, corners)

    check(run, (2, 3, *size), (2, 6, 7, 2), dtype="float64")


def test_the_adaptive_softmax():
    def build(t):
        return t.nn.AdaptiveLogSoftmaxWithLoss(8, 12, [2, 5, 10], 2.0, head_bias=True)

    def call(t, layer, x, target):
        return layer(x, target), layer(x[1], target[1]), layer.log_prob(x), layer.predict(x * 9)

    check_layer(build, (6, 8), CLASSES, call=call)


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize(
    ("name", "args", "options", "operands"),
    [
        ("LinearCrossEntropyLoss", (4, 10), {"ignore_index": 3}, [(6, 4), CLASSES]),
        (
            "LinearCrossEntropyLoss",
            (4, 10),
            {"out_features": (3,), "bias": True, "label_smoothing": 0.1},
            [(2, 4), CLASSES.reshape(2, 3)],
        ),
        ("MultiLabelMarginLoss", (), {}, [(2, 3), np.array([[2, 0, -1], [1, -1, 2]])]),
        ("TripletMarginWithDistanceLoss", (), {"margin": 2.0, "swap": True}, [(5, 4)] * 3),
    ],
)
def test_loss(name, args, options, operands, reduction):
    check_layer(lambda t: getattr(t.nn, name)(*args, **options, reduction=reduction), *operands)


def test_attention_under_a_chosen_kernel():
    def run(t, x):
        with t.nn.attention.sdpa_kernel([t.nn.attention.SDPBackend.MATH]):
            return t.nn.functional.scaled_dot_product_attention(x, x, x)

    check(run, (2, 2, 3, 4), twice=True)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t: t.nn.RReLU(0.5, 0.2)(t.ones(2)),
        lambda t: t.nn.FractionalMaxPool2d(2),
        lambda t: t.nn.FractionalMaxPool2d(2, 3, 0.5),
        lambda t: t.nn.FractionalMaxPool2d(2, output_ratio=1.5),
        lambda t: t.nn.FractionalMaxPool2d(2, 5)(t.ones(1, 5, 5)),
        lambda t: t.nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2, 6]),
        lambda t: t.nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2])(t.ones(1, 4), t.tensor([6])),
        lambda t: t.nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2])(t.ones(2, 4), t.tensor([1])),
        lambda t: t.nn.TripletMarginWithDistanceLoss(margin=0),
        lambda t: t.nn.functional.grid_sample(t.ones([1] * 5), t.ones(1, 1, 1, 1, 3), "bicubic"),
        lambda t: t.nn.attention.sdpa_kernel("math").__enter__(),
    ],
)
def test_mistakes(mistake):
    check_raises(mistake)


@pytest.mark.parametrize("opaque", range(4))
def test_ctc_loss_of_an_opaque_operand(opaque):
    scores = minitorch.linspace(-2, 3, 48).sin().reshape(6, 2, 4).log_softmax(2)
    operands = [scores, *map(minitorch.tensor, ([[1, 2], [3, 3]], [6, 5], [2, 1]))]
    expected = nn.functional.ctc_loss(*operands).item()
    operands[opaque] = operands[opaque].to_opaque()
    assert nn.functional.ctc_loss(*operands).item() == pytest.approx(expected)


def test_the_padding_row_of_an_opaque_table_is_zeroed():
    table = nn.Embedding(3, 2, padding_idx=1, _weight=minitorch.ones(3, 2).to_opaque())
    table.reset_parameters()
    assert table.weight.to_dense().any(1).tolist() == [True, False, True]
