"""Activations, norms, dropout, embeddings and attention."""

import numpy as np
import pytest
from oracle import check, check_raises, through_convolution

import minitorch
from minitorch.nn import functional as F

IMAGE = (3, 18, 5, 4)
DTYPES = ["float32", "float64", "bfloat16"]


def functional(function):
    """A case that gets nn.functional where `check` gives the library."""
    return lambda t, *operands: function(t.nn.functional, *operands)


IN_PLACE = [
    ("relu", ()), ("relu6", ()), ("hardtanh", (-0.5, 2)), ("leaky_relu", (0.2,)), ("elu", (0.7,)),
    ("selu", ()), ("celu", (0.7,)), ("silu", ()), ("mish", ()), ("hardsigmoid", ()),
    ("hardswish", ()), ("threshold", (0.1, 2.0)),
]  # fmt: skip
OTHERS = [
    ("gelu", ()), ("softsign", ()), ("tanhshrink", ()), ("hardshrink", (0.3,)),
    ("softshrink", (0.3,)), ("glu", (1,)), ("softmax", (1,)), ("softmin", (-1,)),
    ("log_softmax", (-1,)), ("normalize", (3.0, 2)), ("gumbel_softmax", (0.5, True)),
    ("local_response_norm", (4, 0.1)),
]  # fmt: skip


@pytest.mark.parametrize(("name", "args"), IN_PLACE + OTHERS)
def test_activation(name, args):
    check(lambda t, x: getattr(t.nn.functional, name)(through_convolution(t, x * 3), *args), IMAGE)


@pytest.mark.parametrize(("name", "args"), IN_PLACE)
def test_activation_in_place(name, args):
    def overwritten(f, x):
        y = x * 3
        return getattr(f, name)(y, *args, inplace=True) is y, y

    check(functional(overwritten), IMAGE)


def test_other_activations():
    check(functional(lambda f, x: f.gelu(x, approximate="tanh")), IMAGE, twice=True)
    check(lambda t, x, w: t.nn.functional.prelu(through_convolution(t, x), w), IMAGE, (18,))
    check(functional(lambda f, x, w: f.prelu(x, w)), (5,), (1,))
    check(functional(lambda f, *operands: f.bilinear(*operands)), (2, 3), (2, 4), (5, 3, 4), (5,))
    with pytest.warns(UserWarning, match="dim=1"):
        check(functional(lambda f, x: f.softmax(x)), (2, 3))


def with_statistics(name, **options):
    def normalize(t, x, weight, bias):
        count = x.shape[1]
        mean, variance = t.arange(count, dtype=x.dtype) / 16, t.arange(1, count + 1, dtype=x.dtype)
        x = through_convolution(t, x) if x.ndim > 2 and x.numel() else x
        y = getattr(t.nn.functional, name)(x, mean, variance, weight, bias, momentum=0.3, **options)
        return y, mean, variance

    return normalize


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(7, 18), (3, 18, 5), IMAGE, (2, 18, 2, 3, 2), (0, 18, 2, 2)])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm(dtype, shape, training):
    normalize = with_statistics("batch_norm", training=training)
    check(normalize, shape, (18,), (18,), dtype=dtype, twice=dtype != "bfloat16" and 0 not in shape)


@pytest.mark.parametrize("from_input", [True, False])
def test_instance_norm(from_input):
    check(with_statistics("instance_norm", use_input_stats=from_input), IMAGE, (18,), (18,))
    check(functional(lambda f, x: f.instance_norm(x)), (2, 3, 7), twice=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_group_layer_and_rms_norm(dtype):
    options = {"dtype": dtype, "twice": dtype != "bfloat16"}
    check(functional(lambda f, x, w, b: f.group_norm(x, 3, w, b)), IMAGE, (18,), (18,), **options)
    check(functional(lambda f, x: f.group_norm(x, 2)), (3, 8), **options)
    check(
        functional(lambda f, x, *p: f.layer_norm(x, (5, 4), *p)), IMAGE, (5, 4), (5, 4), **options
    )
    check(functional(lambda f, x: f.layer_norm(x, [4], eps=0.1)), IMAGE, **options)
    check(functional(lambda f, x, w: f.rms_norm(x * 0.01, [4], w)), IMAGE, (4,), **options)


def test_16_bit_input_takes_float32_parameters():
    def norms(t, x, w):
        f, x = t.nn.functional, x.bfloat16()
        statistics = t.zeros(18), t.ones(18)
        by_batch = f.batch_norm(x, *statistics, w, w, True)
        return by_batch, f.group_norm(x, 3, w, w), f.layer_norm(x, (18,), w, w), statistics

    check(norms, (6, 18), (18,), grad=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: F.batch_norm(x, None, None, w, w, training=True),
        lambda x, w: F.group_norm(x, 3, w, w),
        lambda x, w: F.instance_norm(x, w.detach().clone(), w.detach().clone(), w, w),
        lambda x, w: F.prelu(x, w),
        lambda x, w: F.dropout2d(x),
    ],
)
def test_blocked_stays_blocked(function):
    x = through_convolution(minitorch, minitorch.randn(IMAGE, requires_grad=True))
    weight = minitorch.ones(18, requires_grad=True)
    with minitorch.profiler.trace() as events:
        y = function(x, weight)
        (grad,) = minitorch.autograd.grad(y, x, x.detach())
    assert x.format == y.format == grad.format == "nChw16c"
    assert [event for event in events if event.op == "reorder" and IMAGE in event.shapes] == []


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("dropout", IMAGE), ("dropout1d", (9, 4)), ("dropout1d", (3, 9, 4)), ("dropout2d", IMAGE),
        ("dropout2d", (3, 9, 4)), ("dropout3d", IMAGE), ("dropout3d", (2, 9, 2, 2, 2)),
        ("alpha_dropout", IMAGE), ("feature_alpha_dropout", IMAGE),
    ],
)  # fmt: skip
@pytest.mark.parametrize("p", [0, 0.3, 1])
def test_dropout_draws_the_same_masks(name, shape, p):
    def drop(t, x):
        function = getattr(t.nn.functional, name)
        unchanged = function(x, p, training=False)
        return function(x, p, True), function(x * 1, p, True, inplace=True), unchanged, t.rand(2)

    check(drop, shape)


def test_dropout_of_other_layouts_and_dtypes():
    check(lambda t, x: t.nn.functional.dropout(through_convolution(t, x)), IMAGE)
    check(functional(lambda f, x: f.dropout(x.transpose(0, 2))), IMAGE)
    for dtype in ("float64", "bfloat16"):
        check(functional(lambda f, x: f.dropout(x, 0.2)), IMAGE, dtype=dtype)


WORDS = np.array([[1, 4, 4, 0], [6, 1, 3, 3], [3, 3, 3, 3]])


@pytest.mark.parametrize(
    "options",
    [{}, {"padding_idx": -4}, {"scale_grad_by_freq": True}, {"max_norm": 1.5, "norm_type": 3}],
)
def test_embedding(options):
    check(functional(lambda f, i, w: (f.embedding(i, w, **options), w * 1)), WORDS, (7, 5))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("options", [{}, {"padding_idx": 3}, {"include_last_offset": True}])
def test_embedding_bag(mode, options):
    def bags(f, indices, weight, offsets=None):
        return f.embedding_bag(indices, weight, offsets, mode=mode, **options)

    check(functional(bags), WORDS, (7, 5))
    check(functional(bags), WORDS.ravel(), (7, 5), np.array([0, 3, 3, 8, 12]))


def test_embedding_bag_with_weights():
    def bags(f, indices, weight, scales, offsets=None):
        return f.embedding_bag(indices, weight, offsets, mode="sum", per_sample_weights=scales)

    check(functional(bags), WORDS, (7, 5), (3, 4))
    check(functional(bags), WORDS.ravel().astype("i"), (7, 5), (12,), np.array([0, 5], "i"))


def attend(**options):
    return functional(lambda f, *operands: f.scaled_dot_product_attention(*operands, **options))


HEADS = (2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 6)
VISIBLE = np.random.default_rng(0).random((2, 1, 5, 7)) < np.linspace(0, 1, 5)[:, None]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"is_causal": True, "scale": 0.2}, {"dropout_p": 0.3}])
def test_attention(dtype, options):
    check(attend(**options), *HEADS, dtype=dtype, twice=dtype != "bfloat16")
    check(attend(**options), (5, 8), (7, 8), (7, 6), dtype=dtype)


def test_attention_masks_and_broadcasting():
    check(attend(), *HEADS, VISIBLE)
    check(attend(dropout_p=0.5), *HEADS, VISIBLE)
    check(attend(), *HEADS, (4, 5, 7))
    check(attend(), (3, 2, 4, 5, 8), (2, 1, 7, 8), (7, 6), VISIBLE)
    check(attend(enable_gqa=True), HEADS[0], (2, 2, 7, 8), (2, 2, 7, 6))
    check(attend(), (0, 4, 5, 8), (0, 4, 7, 8), (0, 4, 7, 6))


def test_attention_is_one_kernel():
    q = minitorch.randn(HEADS[0], requires_grad=True)
    with minitorch.profiler.trace() as events:
        F.scaled_dot_product_attention(q, q, q, is_causal=True)
    assert [event.kernel for event in events] == ["attention"]


@pytest.mark.parametrize(
    ("function", "operands"),
    [
        (lambda f, x: f.gelu(x, approximate="fast"), [IMAGE]),
        (lambda f, x: f.glu(x, 2), [IMAGE]),
        (lambda f, x: f.celu(x, 0), [IMAGE]),
        (lambda f, x, w: f.prelu(x, w), [IMAGE, (4,)]),
        (lambda f, x: f.dropout(x, 1.5), [IMAGE]),
        (lambda f, x: f.dropout(x), [WORDS]),
        (lambda f, x: f.dropout1d(x), [IMAGE]),
        (lambda f, x: f.batch_norm(x, None, None, training=True), [(1, 4)]),
        (lambda f, x: f.batch_norm(x, None, None, training=True, eps=0), [IMAGE]),
        (lambda f, x: f.batch_norm(x, None, None), [IMAGE]),
        (lambda f, x, s: f.batch_norm(x, s, None, training=True), [IMAGE, (18,)]),
        (lambda f, x, s: f.batch_norm(x, s, s), [IMAGE, (4,)]),
        (lambda f, x, s: f.batch_norm(x.double(), s, s), [IMAGE, (18,)]),
        (lambda f, x: f.instance_norm(x), [(2, 3, 1)]),
        (lambda f, x: f.group_norm(x, 4), [IMAGE]),
        (lambda f, x: f.group_norm(x, 1), [(4,)]),
        (lambda f, x: f.layer_norm(x, (5,)), [IMAGE]),
        (lambda f, x, w: f.layer_norm(x, (4,), w), [IMAGE, (5,)]),
        (lambda f, x: f.rms_norm(x, (5,)), [IMAGE]),
        (lambda f, i, w: f.embedding(i, w), [WORDS, (6, 2)]),
        (lambda f, i, w: f.embedding(-i, w), [WORDS, (7, 2)]),
        (lambda f, i, w: f.embedding(i, w), [(3,), (7, 2)]),
        (lambda f, i, w: f.embedding(i, w, padding_idx=7), [WORDS, (7, 2)]),
        (lambda f, i, w: f.embedding_bag(i, w), [WORDS[0], (7, 2)]),
        (lambda f, i, w: f.embedding_bag(i, w, mode="min"), [WORDS, (7, 2)]),
        (lambda f, i, w: f.embedding_bag(i, w, i[:1]), [WORDS[0], (7, 2)]),
        (lambda f, q, k: f.scaled_dot_product_attention(q, k, k), [HEADS[0], HEADS[2]]),
        (lambda f, q: f.scaled_dot_product_attention(q, q, q.double()), [HEADS[0]]),
        (lambda f, q, m: f.scaled_dot_product_attention(q, q, q, m), [HEADS[0], VISIBLE]),
    ],
)
def test_errors(function, operands):
    check_raises(functional(function), *operands)


def test_bad_index_leaves_the_table_untouched():
    weight = minitorch.full((3, 2), 9.0)
    with pytest.raises(IndexError, match=r"5.*3"):
        F.embedding(minitorch.tensor([0, 5]), weight, max_norm=1.0)
    assert (weight == 9).all()
