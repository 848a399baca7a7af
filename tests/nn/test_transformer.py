"""Multi-head attention and the Transformer layers."""

import numpy as np
import pytest
from layer_oracle import check_layer
from oracle import check, check_raises

import minitorch
from minitorch import nn

# In PyTorch's default order: (length, batch, width).
TARGET, SOURCE = (5, 3, 8), (6, 3, 8)
PADDING = np.arange(6) >= np.array([[6], [2], [4]])
HIDDEN = np.triu(np.ones((5, 6), bool), 2)


@pytest.mark.parametrize("penalty", [-1e4, -1e9, np.finfo(np.float32).min, -np.inf])
@pytest.mark.parametrize("queries", [1, 20, 70])
def test_gradients_of_a_row_that_is_masked_whole(queries, penalty):
    mask = np.zeros((queries, 130), np.float32)
    mask[0], mask[1:, 100:] = penalty, penalty

    def attend(t, q, k, v):
        q = (q * 4).round() / 4 + (q - q.detach())  # so that adding the mask rounds alike
        k = (k * 4).round() / 4 + (k - k.detach())
        if t is minitorch:
            return t.nn.functional.scaled_dot_product_attention(q, k, v, t.tensor(mask))
        with t.nn.attention.sdpa_kernel(t.nn.attention.SDPBackend.MATH):
            return t.nn.functional.scaled_dot_product_attention(q, k, v, t.tensor(mask))

    check(attend, (2, 2, queries, 16), (2, 2, 130, 16), (2, 2, 130, 16))


@pytest.mark.parametrize("dtype", [minitorch.float16, minitorch.float32, minitorch.float64])
def test_a_query_that_sees_nothing_has_weights_of_zero(dtype):
    layer, x = nn.MultiheadAttention(8, 2, dtype=dtype), minitorch.randn(SOURCE, dtype=dtype)
    padding = minitorch.tensor(np.arange(6) >= np.array([[6], [0], [4]]))
    output, weights = layer(x, x, x, padding)
    output.sum().backward()
    assert not weights[1].any() and layer.in_proj_weight.grad.isfinite().all()
    assert output.allclose(layer(x, x, x, padding, need_weights=False)[0], atol=2e-3)


def batch_first(shape):
    return (shape[1], shape[0], shape[2])


def attention(**options):
    return lambda t: t.nn.MultiheadAttention(8, 2, **options)


@pytest.mark.parametrize("need_weights", [True, False])
@pytest.mark.parametrize(
    "options",
    [{}, {"bias": False, "dropout": 0.3}, {"add_bias_kv": True, "add_zero_attn": True}],
)
def test_attention(options, need_weights):
    def masked(t, layer, query, key, value, padding, hidden):
        return layer(query, key, value, padding, need_weights, hidden)

    check_layer(attention(**options), TARGET, SOURCE, SOURCE, PADDING, HIDDEN, call=masked)
    check_layer(attention(**options), (5, 8), (6, 8), (6, 8), PADDING[1], HIDDEN, call=masked)


@pytest.mark.parametrize("first", [True, False])
def test_self_attention_and_the_dropout_after_it(first):
    def block(t, layer, x):
        output, weights = layer(x, x, x, average_attn_weights=False)
        return t.nn.functional.dropout(output), weights

    check_layer(attention(batch_first=first), TARGET, call=block)


def test_other_widths_and_a_learned_mask_for_each_head():
    def masked(t, layer, query, key, value, bias):
        return layer(query, key, value, attn_mask=bias, need_weights=False)

    build = attention(kdim=3, vdim=7, batch_first=True)
    check_layer(build, (3, 5, 8), (3, 6, 3), (3, 6, 7), (6, 5, 6), call=masked)


LAYER_OPTIONS = [
    {},
    {"batch_first": True, "norm_first": True, "activation": "gelu", "layer_norm_eps": 0.01},
    {"batch_first": True, "bias": False, "dropout": 0.0},
]


def shapes(options, *operands):
    return [batch_first(shape) if options.get("batch_first") else shape for shape in operands]


@pytest.mark.parametrize("options", LAYER_OPTIONS)
def test_encoder(options):
    def build(t):
        layer = t.nn.TransformerEncoderLayer(8, 2, 12, **options)
        return t.nn.TransformerEncoder(layer, 2, t.nn.LayerNorm(8))

    def encode(t, encoder, x, padding):
        causal = t.nn.Transformer.generate_square_subsequent_mask(6)
        return encoder(x), encoder(x, causal), encoder(x, causal.isinf(), padding, is_causal=True)

    check_layer(build, *shapes(options, SOURCE), PADDING, call=encode)


@pytest.mark.parametrize("options", LAYER_OPTIONS)
def test_transformer(options):
    def translate(t, model, source, target, padding, hidden):
        return model(
            source,
            target,
            tgt_mask=model.generate_square_subsequent_mask(5),
            memory_mask=hidden,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )

    operands = (*shapes(options, SOURCE, TARGET), PADDING, HIDDEN)
    check_layer(lambda t: t.nn.Transformer(8, 2, 1, 2, 12, **options), *operands, call=translate)


def test_unbatched_with_a_module_as_activation():
    def build(t):
        return t.nn.TransformerDecoderLayer(8, 4, 12, activation=t.nn.PReLU())

    check_layer(build, (5, 8), (6, 8), dtype="float64")


@pytest.mark.parametrize("padding", [PADDING, PADDING[:, ::-1]])
@pytest.mark.parametrize("options", [{}, {"norm_first": True}])
def test_padded_positions_in_inference(padding, options):
    def infer(t, x, padding):
        layer = t.nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, **options)
        with t.no_grad():
            return t.nn.TransformerEncoder(layer, 2).eval()(x, src_key_padding_mask=padding)

    check(infer, batch_first(SOURCE), padding, grad=False)


def test_autocast():
    def lowered(t, x, padding):
        with t.autocast("cpu"):
            encoded = t.nn.TransformerEncoderLayer(8, 2, 12)(x, src_key_padding_mask=padding)
            return encoded, attention()(t)(x, x, x, padding)

    check(lowered, SOURCE, PADDING, grad=False, tolerance=2e-2)  # bfloat16 inside


def test_layers_use_the_fused_kernel():
    layer = nn.TransformerDecoderLayer(8, 2, 12, dropout=0.0)
    with minitorch.profiler.trace() as events:
        layer(minitorch.randn(TARGET), minitorch.randn(SOURCE))
    assert [event.backend for event in events if event.kernel == "attention"] == ["blocked"] * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: t.nn.MultiheadAttention(8, 3),
        lambda t, x: t.nn.MultiheadAttention(8, 0),
        lambda t, x: t.nn.MultiheadAttention(4, 2)(x, x, x),
        lambda t, x: attention()(t)(x, x, x[:2]),
        lambda t, x: attention()(t)(x, x[0], x[0]),
        lambda t, x: attention()(t)(x, x[:, :2], x[:, :2]),
        lambda t, x: attention()(t)(x, x, x, is_causal=True),
        lambda t, x: attention()(t)(x, x, x, attn_mask=t.zeros(3, 3)),
        lambda t, x: attention()(t)(x, x, x, attn_mask=t.zeros(5, 5).long()),
        lambda t, x: attention()(t)(x, x, x, key_padding_mask=t.zeros(5, 3).bool()),
        lambda t, x: t.nn.TransformerEncoderLayer(8, 2, activation="tanh"),
        lambda t, x: t.nn.Transformer(4, 2, 1, 1, 4)(x, x),
        lambda t, x: t.nn.Transformer(8, 2, 1, 1, 4)(x, x[:, :2]),
    ],
)
def test_errors(function):
    check_raises(function, TARGET)
