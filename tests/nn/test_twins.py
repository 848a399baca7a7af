"""The functions of `nn.functional` at the top level, with the arguments that they take there."""

import pytest
from oracle import check

import minitorch
from minitorch.compat import twins

CALLS = {
    "adaptive_avg_pool1d": lambda t, x, w: (x, 2),
    "adaptive_max_pool1d": lambda t, x, w: (x, 2),
    "alpha_dropout": lambda t, x, w: (x, 0.3, False),
    "avg_pool1d": lambda t, x, w: (x, 2, 1, 1),
    "batch_norm": lambda t, x, w: (x, w, -w, t.zeros(3), t.ones(3), False, 0.1, 0.2, True),
    "bilinear": lambda t, x, w: (w, w, x),
    "binary_cross_entropy_with_logits": lambda t, x, w: (x, x.sigmoid(), None, t.ones(3) * 2, 2),
    "constant_pad_nd": lambda t, x, w: (x, [2, -1, 0, 1], 1.5),
    "cosine_embedding_loss": lambda t, x, w: (x[0], x[1], t.tensor([1, -1, 1]), -0.5, 0),
    "cosine_similarity": lambda t, x, w: (x, w, 2),
    "ctc_loss": lambda t, x, w: (x.log_softmax(2), t.tensor([1, 2, 1]), [3] * 3, [1] * 3),
    "dropout": lambda t, x, w: (x, 0.3, True),
    "embedding": lambda t, x, w: (x[0], t.tensor([2, 0]), -1),
    "group_norm": lambda t, x, w: (x, 1, w, None, 0.1, False),
    "hinge_embedding_loss": lambda t, x, w: (w, t.tensor([1, -1, 1])),
    "instance_norm": lambda t, x, w: (x, w, -w, None, None, True, 0.1, 0.2, False),
    "kl_div": lambda t, x, w: (x, x.exp().flip(0)),
    "layer_norm": lambda t, x, w: (x, [3], w),
    "margin_ranking_loss": lambda t, x, w: (w, -w, t.ones(3), 0.5, 2),
    "max_pool2d": lambda t, x, w: (x, 2),
    "pairwise_distance": lambda t, x, w: (x, w, 1),
    "pixel_unshuffle": lambda t, x, w: (x, 3),
    "poisson_nll_loss": lambda t, x, w: (x, w.abs(), True, False, 1e-8, 1),
    "rms_norm": lambda t, x, w: (x, [3], w),
    "selu_": lambda t, x, w: (x.clone(),),
    "triplet_margin_loss": lambda t, x, w: (*x, 2.0, 1, 1e-6, True, 0),
}


@pytest.mark.parametrize("name", CALLS)
def test_twin(name):
    check(lambda t, x, w: getattr(t, name)(*CALLS[name](t, x, w)), (3, 3, 3), (3,))


def test_the_top_level_has_every_twin():
    assert {name for name in dir(minitorch) if name in twins.__all__} == set(twins.__all__)


def test_keywords_have_their_spellings_there():
    check(lambda t, x: t.dropout(x, p=0.5, train=False), (2, 3))
    check(lambda t, x: t.embedding(weight=x, indices=t.tensor([1]), padding_idx=1), (2, 3))
