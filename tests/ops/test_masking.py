"""What an op leaves out must not reach its result or gradient, even if it is inf or NaN."""

import math

import numpy as np
import pytest
from oracle import check

import minitorch
from minitorch import distributions
from minitorch.nn import functional as F
from minitorch.vision import transforms

INF, NAN = math.inf, math.nan


def floats(*numbers):
    return np.array(numbers, np.float32)


EXTREMES = {
    "max": lambda t, x: x.max(),
    "amax": lambda t, x: x.amax(0),
    "amin": lambda t, x: (-x).amin(),
    "median": lambda t, x: x.clamp(max=2).median(),
    "max norm": lambda t, x: x.norm(INF),
    "scatter_reduce": lambda t, x: x.scatter_reduce(0, t.zeros(3).long(), x, "amax")[0],
}


@pytest.mark.parametrize("seed", [INF, NAN])
@pytest.mark.parametrize("name", EXTREMES)
def test_only_the_winner_gets_a_gradient(name, seed):
    x = minitorch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    EXTREMES[name](minitorch, x).backward(minitorch.tensor(seed))
    assert x.grad[0] == 0 and not x.grad.isfinite().all()


def test_an_infinite_winner_gets_its_gradient():
    def largest(t, x):
        return x.new_zeros(2).scatter_reduce(0, t.tensor([0, 0, 1, 1]), x, "amax")

    check(largest, floats(1, INF, -INF, 2))


@pytest.mark.parametrize("p", [1, 2])
def test_margin_losses_with_a_class_masked_out(p):
    def losses(t, x):
        G, labels = t.nn.functional, t.tensor([[0, -1, 0], [2, -1, 0]])
        return G.multi_margin_loss(x, labels[:, 0], p), G.multilabel_margin_loss(x, labels)

    check(losses, floats([0.5, -INF, 0.2], [0.1, -INF, INF]))


def test_an_ignored_row_does_not_read_the_weight_of_a_class():
    weight, target = minitorch.tensor([INF, 2.0]), minitorch.tensor([1, -100])
    assert F.nll_loss(minitorch.tensor([[0, -3.0], [NAN, NAN]]), target, weight) == 3


def test_cosine_embedding_loss_of_a_pair_with_no_label():
    x = minitorch.tensor([[NAN, 1.0], [3.0, 4.0]])
    assert F.cosine_embedding_loss(x, x, minitorch.tensor([0, 1])) == 0


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("rank", [2, 3])
def test_sampling_outside_an_image_reads_nothing(rank, mode):
    image = minitorch.full((1, 1, *[3] * rank), NAN, requires_grad=True)
    grid = minitorch.tensor([-3, 5, 1e30, -INF, INF]).reshape(1, *[1] * (rank - 1), 5, 1)
    grid = grid.repeat(*[1] * (rank + 1), rank).requires_grad_()
    sampled = F.grid_sample(image, grid, mode, align_corners=False)
    sampled.backward(minitorch.ones_like(sampled))
    assert not sampled.any() and not image.grad.any()
    assert mode == "nearest" or not grid.grad.any()


@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.float64])
@pytest.mark.parametrize("antialias", [False, True])
def test_resizing_does_not_read_pixels_of_no_weight(antialias, dtype):
    image = minitorch.ones(1, 1, 4, 4, dtype=dtype)
    image[..., 1, 1] = INF
    assert F.interpolate(image, 4, mode="bilinear", antialias=antialias).equal(image)


def test_the_fill_of_a_shifted_picture_does_not_read_its_corner():
    image = minitorch.ones(1, 4, 4)
    image[0, 0, 0] = NAN
    assert transforms.functional.affine(image, 0, [2, 2], 1, [0, 0]).isnan().sum() == 1


def test_a_factor_of_zero_drops_its_term():
    ones, broken = minitorch.ones(2, 2), minitorch.full((2, 2), NAN)
    assert minitorch.addmm(ones, broken, ones, alpha=0).equal(ones)
    assert minitorch.addmm(broken, ones, ones, beta=0).equal(2 * ones)


def test_renorm_of_a_row_of_zeros():
    check(lambda t, x: x.renorm(2, 0, 1.0), floats([0, 0], [3, 4], [1e-7, 0]))


def test_divergence_with_masked_classes_has_finite_gradients():
    logits = minitorch.tensor([[0.0, -INF, 1.0], [2.0, -INF, 1.0]], requires_grad=True)
    p, q = (distributions.Categorical(logits=row) for row in logits)
    (distributions.kl_divergence(p, q) + 4 * p.entropy()).backward()
    assert logits.grad.isfinite().all() and logits.grad.any()


def test_divergence_of_a_certain_coin():
    p, q = (distributions.Bernoulli(logits=minitorch.tensor(x)) for x in (-INF, 0.0))
    assert distributions.kl_divergence(p, q).item() == pytest.approx(math.log(2))


def test_ctc_does_not_read_past_the_end_of_a_sequence():
    scores, targets = minitorch.full((4, 2, 3), -math.log(3)), minitorch.ones(2, 1).long()
    expected = F.ctc_loss(scores, targets, [4, 2], [1, 1])
    scores[2:, 1] = NAN
    loss = F.ctc_loss(scores.requires_grad_(), targets, [4, 2], [1, 1])
    loss.backward()
    assert loss.item() == pytest.approx(expected.item()) and scores.grad.isfinite().all()
