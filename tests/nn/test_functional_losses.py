"""Losses, with each reduction."""

import numpy as np
import pytest
from oracle import check, check_raises

rng = np.random.default_rng(0)
SCORES, MAPS = (6, 5), (2, 5, 3, 4)
CLASSES, CLASS_MAPS = np.array([0, 4, 2, 2, 1, 3]), rng.integers(0, 5, (2, 3, 4))
SIGNS = rng.choice([-1, 1], SCORES)
CHANCES, OTHER_CHANCES = rng.uniform(0.05, 0.95, (2, *SCORES)).astype("f")


def loss(name, constants=(), **options):
    """`constants` are options that must become tensors."""

    def compute(t, *operands):
        tensors = {
            key: t.tensor(value).to(operands[0].dtype) for key, value in dict(constants).items()
        }
        return getattr(t.nn.functional, name)(*operands, **tensors, **options)

    return compute


BY_CLASS = {"weight": [0.5, 1.0, 2.0, 0.1, 3.0]}
BY_ELEMENT = {"weight": CHANCES}
CASES = [
    ("cross_entropy", (SCORES, CLASSES), {}, {}),
    ("cross_entropy", (SCORES, CLASSES), BY_CLASS, {"ignore_index": 2, "label_smoothing": 0.2}),
    ("cross_entropy", (MAPS, CLASS_MAPS), BY_CLASS, {"ignore_index": 0}),
    ("cross_entropy", ((5,), np.array(3)), {}, {}),
    ("cross_entropy", ((0, 5), CLASSES[:0]), {}, {}),
    ("cross_entropy", (SCORES, CLASSES.astype("B")), {}, {}),
    ("cross_entropy", (SCORES, CHANCES), {}, {}),
    ("cross_entropy", (MAPS, MAPS), BY_CLASS, {"label_smoothing": 0.1}),
    ("nll_loss", (SCORES, CLASSES), {}, {}),
    ("nll_loss", (SCORES, CLASSES - 100 * (CLASSES == 0)), {}, {}),
    ("nll_loss", (MAPS, CLASS_MAPS), BY_CLASS, {"ignore_index": 1}),
    ("multi_margin_loss", (SCORES, CLASSES), BY_CLASS, {"p": 2, "margin": 0.5}),
    ("multilabel_margin_loss", (SCORES, rng.integers(-1, 5, SCORES)), {}, {}),
    ("mse_loss", (SCORES, SCORES), {}, {}),
    ("mse_loss", (SCORES, SCORES), BY_ELEMENT, {}),
    ("l1_loss", (SCORES, SCORES), {}, {}),
    ("huber_loss", (SCORES, SCORES), BY_ELEMENT, {"delta": 0.7}),
    ("smooth_l1_loss", (SCORES, SCORES), {}, {"beta": 0.4}),
    ("smooth_l1_loss", (SCORES, SCORES), {}, {"beta": 0}),
    ("binary_cross_entropy", (CHANCES, OTHER_CHANCES), BY_CLASS, {}),
    ("binary_cross_entropy_with_logits", (SCORES, CHANCES), BY_ELEMENT, {}),
    ("binary_cross_entropy_with_logits", (SCORES, CHANCES), {"pos_weight": CHANCES[0]}, {}),
    ("kl_div", (SCORES, CHANCES), {}, {}),
    ("kl_div", (SCORES, SCORES), {}, {"log_target": True}),
    ("poisson_nll_loss", (CHANCES, OTHER_CHANCES * 5), {}, {"log_input": False, "full": True}),
    ("gaussian_nll_loss", (SCORES, SCORES, CHANCES[:, 0]), {}, {"full": True, "eps": 0.3}),
    ("soft_margin_loss", (SCORES, SIGNS), {}, {}),
    ("multilabel_soft_margin_loss", (SCORES, CHANCES), BY_CLASS, {}),
    ("hinge_embedding_loss", (SCORES, SIGNS), {}, {"margin": 0.5}),
    ("margin_ranking_loss", (SCORES, SCORES, SIGNS), {}, {"margin": 0.5}),
    ("cosine_embedding_loss", (SCORES, SCORES, SIGNS[:, 0]), {}, {"margin": -0.2}),
    ("triplet_margin_loss", (SCORES, SCORES, SCORES), {}, {"p": 3, "swap": True}),
    ("triplet_margin_with_distance_loss", (SCORES, SCORES, SCORES), {}, {"margin": 2}),
]


@pytest.mark.parametrize(("name", "operands", "constants", "options"), CASES)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_loss(name, operands, constants, options, reduction):
    check(loss(name, constants, reduction=reduction, **options), *operands)


@pytest.mark.parametrize(("name", "operands", "constants", "options"), CASES)
def test_dtype_under_autocast(name, operands, constants, options):
    def lowered(t, first, *others):
        with t.autocast("cpu"):
            return str(loss(name, constants, **options)(t, first.bfloat16(), *others).dtype)

    check(lowered, *operands, grad=False)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
def test_class_losses_in_each_dtype(name, dtype):
    check(loss(name, BY_CLASS), SCORES, CLASSES, dtype=dtype, twice=dtype != "bfloat16")


@pytest.mark.parametrize(
    "flags", [{"size_average": False}, {"reduce": False}, {"size_average": True, "reduce": True}]
)
def test_older_reduction_flags(flags):
    check(loss("nll_loss", **flags), SCORES, CLASSES)
    check(loss("binary_cross_entropy", **flags), CHANCES, OTHER_CHANCES)


def test_edges():
    check(loss("kl_div", reduction="batchmean"), SCORES, CHANCES * (SIGNS > 0), grad=False)
    check(loss("binary_cross_entropy"), CHANCES.round(), OTHER_CHANCES.round(), grad=False)
    check(lambda t, x: loss("binary_cross_entropy_with_logits")(t, x * 500, x.sigmoid()), SCORES)
    check(loss("nll_loss", ignore_index=2), SCORES, np.full(6, 2), grad=False)
    check(loss("cosine_similarity", eps=1.5), SCORES, (5,))
    check(loss("pairwise_distance", p=1, keepdim=True), SCORES, SCORES)
    check(loss("one_hot"), CLASS_MAPS)
    check(loss("one_hot", num_classes=9), CLASSES)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_ctc(reduction):
    def ctc(*lengths, **options):
        compute = loss("ctc_loss", reduction=reduction, **options)
        return lambda t, x, targets: compute(t, x.log_softmax(-1), targets, *lengths)

    padded = np.array([[1, 1, 2], [3, 0, 0], [2, 2, 2], [0, 0, 0]])
    lengths = (7, 4, 4, 2), (3, 1, 3, 0)  # the third target does not fit into its steps
    check(ctc(*lengths, zero_infinity=True), (7, 4, 5), padded)
    check(ctc(*lengths, blank=4), (7, 4, 5), padded[padded > 0], grad=False)
    check(ctc((6,), (3,)), (7, 5), padded[0], dtype="float64")
    check_raises(ctc((8,), (3,)), (7, 5), padded[0])


def test_broadcast_target_warns():
    with pytest.warns(UserWarning, match="target size"):
        check(loss("mse_loss"), (6, 1), (6,))


@pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
@pytest.mark.parametrize(
    ("operands", "options"),
    [
        ((SCORES, CLASSES + 1), {}),
        ((SCORES, CLASSES - 1), {}),
        ((SCORES, CLASSES[:5]), {}),
        ((SCORES, CLASSES[:, None]), {}),
        ((SCORES, CLASSES.astype("i")), {}),
        ((SCORES, (6,)), {}),
        ((SCORES, SIGNS), {}),
        ((MAPS, CLASS_MAPS[:, :2]), {}),
        ((SCORES, CLASSES, (4,)), {}),
        ((SCORES, CLASSES), {"reduction": "median"}),
    ],
)
def test_class_loss_errors(name, operands, options):
    check_raises(loss(name, **options), *operands)


@pytest.mark.parametrize(
    ("name", "operands", "options"),
    [
        ("cross_entropy", (SCORES, CLASSES), {"label_smoothing": 1.5}),
        ("mse_loss", (SCORES, (4,)), {}),
        ("huber_loss", (SCORES, SCORES), {"delta": 0}),
        ("smooth_l1_loss", (SCORES, SCORES), {"beta": -1}),
        ("binary_cross_entropy", (SCORES, CHANCES), {}),
        ("binary_cross_entropy", (CHANCES, CHANCES * 3), {}),
        ("binary_cross_entropy", (CHANCES, CHANCES[0]), {}),
        ("binary_cross_entropy", (CHANCES, SIGNS.clip(0)), {}),
        ("binary_cross_entropy_with_logits", (SCORES, CHANCES[0]), {}),
        ("binary_cross_entropy_with_logits", (SCORES, SIGNS), {}),
        ("gaussian_nll_loss", (SCORES, SCORES, -CHANCES), {}),
        ("one_hot", (CLASSES,), {"num_classes": 4}),
        ("one_hot", (-CLASSES,), {}),
        ("one_hot", (CLASSES[:0],), {}),
        ("one_hot", (CHANCES,), {}),
    ],
)
def test_errors(name, operands, options):
    check_raises(loss(name, **options), *operands)
