"""Spreads, norms and long sums where a plain formula loses its digits, against float64."""

import numpy as np
import pytest
import torch
from oracle import check, gradients, tensors_of, through_convolution, values

import minitorch

NOISE = np.random.default_rng(0).standard_normal((4, 16, 6, 6))
DATA = {
    "offset": 3000 + NOISE,
    "timestamps": 1.7e9 + 300 * NOISE,
    "huge": 1e25 * NOISE,
    "tiny": 1e-25 * NOISE,
    "mixed": NOISE * np.logspace(-25, 25, 6) + np.array([0, 0, 0, 1e9, 0, 0]),
}


def check_digits(function, array, bound, grad=True):
    """In float32, each result is within `bound` of its largest value of PyTorch's in float64."""
    found = []
    for lib, dtype in ((minitorch, np.float32), (torch, np.float64)):
        x = lib.from_numpy(array.astype(np.float32).astype(dtype)).requires_grad_(grad)
        results = tensors_of(lib, function(lib, x))
        found.append([*results, *(gradients(lib, results, [x]) if grad else ())])
    for ours, exact in zip(*found, strict=True):
        assert ours.dtype is minitorch.float32
        atol = bound * np.abs(values(exact)).max()
        np.testing.assert_allclose(values(ours), values(exact), 0, atol, equal_nan=False)


SPREADS = {
    "std": lambda t, x: x.std(),
    "std of columns": lambda t, x: x.std((0, 1, 2)).log(),
    "std_mean": lambda t, x: t.std_mean(x, (0, 2), keepdim=True),
    "std of blocks": lambda t, x: through_convolution(t, x).std((2, 3)),
    "corrcoef": lambda t, x: x.reshape(4, -1).corrcoef(),
    "norm": lambda t, x: x.norm(dim=1).log(),
    "3-norm": lambda t, x: x.norm(3),
    "matrix_norm": lambda t, x: t.linalg.matrix_norm(x),
    "normalize": lambda t, x: t.nn.functional.normalize(x, eps=0),
    "total norm": lambda t, x: t.nn.utils.get_total_norm(list(x.detach())),
}


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("name", SPREADS)
def test_spreads_and_norms_at_any_scale(name, data):
    check_digits(SPREADS[name], DATA[data], 1e-5)


@pytest.mark.parametrize("data", ["offset", "timestamps"])
def test_second_moments_ignore_an_offset(data):
    check_digits(lambda t, x: (x.var(1), *t.var_mean(x), x.reshape(4, -1).cov()), DATA[data], 1e-5)
    check_digits(lambda t, x: t.cdist(*x.reshape(2, -1, 6)), DATA[data], 1e-4)


@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.float64])
def test_a_constant_has_no_spread_and_no_gradient(dtype):
    x = minitorch.full((1001, 3), 1013.3, dtype=dtype, requires_grad=True)
    (x.std(0) + x.var(0)).sum().backward()
    assert not x.var(0).any() and not x.T.cov().any() and not x.grad.any()


def test_spreads_leave_a_blocked_tensor_blocked():
    x = through_convolution(minitorch, minitorch.randn(2, 16, 4, 4, requires_grad=True))
    spreads = *minitorch.std_mean(x, (2, 3)), x.norm(dim=(2, 3))
    minitorch.autograd.grad(sum(spreads).sum(), x)
    assert x.format == "nChw16c"


@pytest.mark.parametrize("name", ["var", "std", "norm"])
def test_second_derivatives_of_spreads(name):
    check(lambda t, x: getattr(x, name)(dim=1), (3, 5), dtype="float64", twice=True)


def test_cosine_of_long_vectors():
    def cosines(t, x):
        F, (a, b) = t.nn.functional, x.reshape(2, -1, 6)
        losses = F.cosine_embedding_loss(a / 1e12, b / 1e12, t.ones(len(a)), reduction="none")
        return F.cosine_similarity(a, b), losses

    check_digits(cosines, DATA["huge"], 1e-5)


NORMALIZATIONS = {
    "layer": lambda t, x: t.nn.functional.layer_norm(x, (6, 6)),
    "batch": lambda t, x: t.nn.functional.batch_norm(x, None, None, training=True),
    "rows": lambda t, x: t.nn.functional.batch_norm(x.reshape(-1, 4), None, None, training=True),
    "group": lambda t, x: t.nn.functional.group_norm(x, 2),
    "instance": lambda t, x: t.nn.functional.instance_norm(x),
}


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_normalization_of_large_values(name, isa):
    check_digits(NORMALIZATIONS[name], DATA["timestamps"], 1e-5, grad=False)
    check_digits(NORMALIZATIONS[name], DATA["huge"], 1e-5)


@pytest.mark.parametrize("name", ["batch", "group", "instance"])
def test_blocked_normalization_of_large_values(name, isa):
    def normalized(t, x):
        return NORMALIZATIONS[name](t, through_convolution(t, x))

    check_digits(normalized, DATA["timestamps"], 1e-5, grad=False)
    check_digits(normalized, DATA["huge"], 1e-5)


def test_running_variance_of_instance_norm_ignores_an_offset():
    def tracked(t, x):
        mean, variance = x.new_zeros(16), x.new_ones(16)
        t.nn.functional.instance_norm(x, mean, variance, momentum=1.0)
        return mean, variance

    check_digits(tracked, DATA["timestamps"], 1e-5, grad=False)


def bias_gradient(t, x):
    bias, rows = x.new_zeros(2).requires_grad_(), x.reshape(-1, 2)
    return t.autograd.grad(rows + bias, bias, rows)


LONG_SUMS = {
    "columns": lambda t, x: x.reshape(-1, 4).sum(0),
    "ragged columns": lambda t, x: x[:-12].reshape(-1, 4).mean(0),
    "middle": lambda t, x: x.reshape(2, -1, 2).sum(1),
    "transposed": lambda t, x: x.reshape(-1, 4).T.mean(1),
    "planes": lambda t, x: through_convolution(t, x.reshape(1, 2, 512, -1)).sum((2, 3)),
    "pooled": lambda t, x: t.nn.functional.adaptive_avg_pool2d(x.reshape(-1, 16, 32, 32), 1),
    "norms": lambda t, x: x.reshape(-1, 2).norm(dim=0),
    "total norm": lambda t, x: t.nn.utils.get_total_norm([x]),
    "bincount": lambda t, x: t.zeros(len(x), dtype=t.int64).bincount(x),
    "bias": bias_gradient,
}


@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_sums(name):
    check_digits(LONG_SUMS[name], np.full(2**19, 0.7), 2e-6, grad=False)


def test_long_columns_of_float64():
    means = minitorch.full((200_003, 2), 0.7, dtype=minitorch.float64).mean(0)
    assert means.tolist() == pytest.approx([0.7] * 2, rel=1e-14, abs=0)


def test_filter_gradient_over_many_pixels():
    def filter_gradient(t, x):
        weight = x.new_ones(16, 1, 1, 3).requires_grad_()
        y = t.nn.functional.conv2d(x, weight, padding=(0, 1), groups=16)
        return t.autograd.grad(y, weight, x)

    check_digits(filter_gradient, np.full((64, 16, 128, 16), 0.7), 1e-5, grad=False)


HALF_SUMS = {
    "mse_loss": lambda F, x, zeros: F.mse_loss(x, x * 0),
    "nll_loss": lambda F, x, zeros: F.nll_loss(x + 1, zeros, x.new_ones(1)),
    "normalize": lambda F, x, zeros: F.normalize(x + 300, dim=0),
    "cosine_similarity": lambda F, x, zeros: F.cosine_similarity(x + 300, x + 400, dim=0),
    "lp_pool": lambda F, x, zeros: F.lp_pool1d(x.T, 2, 2),
    "embedding_bag": lambda F, x, zeros: F.embedding_bag(zeros[None], x, mode="mean"),
}


@pytest.mark.parametrize("name", HALF_SUMS)
def test_float16_holds_any_result_that_fits_it(name):
    x, zeros = minitorch.zeros(70_000, 1), minitorch.zeros(70_000).long()
    x[0] = 300
    half, full = (HALF_SUMS[name](minitorch.nn.functional, y, zeros) for y in (x.half(), x))
    assert half.dtype is minitorch.float16
    np.testing.assert_allclose(values(half), values(full), 1e-3)


def test_distributions_far_from_zero():
    check_digits(
        lambda t, x: t.distributions.Categorical(logits=x).entropy(), 4e6 + NOISE, 1e-5, grad=False
    )


@pytest.mark.parametrize("shape", [(2**17,), (2**12, 32)])
@pytest.mark.parametrize("name", ["sum", "mean", "prod", "cumsum", "cumprod"])
def test_long_accumulations_over_the_first_dimension(name, shape):
    """Of these, only sums and means may go in stages."""
    near_one = 1 + 1e-3 * np.random.default_rng(0).standard_normal(shape)
    check(lambda t, x: getattr(x, name)(0), near_one, dtype="float64")
