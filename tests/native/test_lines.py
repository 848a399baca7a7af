"""The kernels along lines, against NumPy and PyTorch in float64, however their operands lie."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import assert_close, generators, thread_counts
from oracle import check, values

import minitorch as mt
from minitorch import _native
from minitorch.kernels.drafts import Place
from minitorch.kernels.strided import reductions as reference

FLOATS = {"float32": 1e-5, "float64": 1e-12, "bfloat16": 1e-2, "float16": 2e-3}
DTYPES = [*FLOATS, "int64", "int32", "uint8", "bool"]
# Around the sizes of a vector, a strip and a tile, and large enough for threads.
LARGE = [(70_001,), (3, 20_001), (20_001, 3), (130, 517), (5, 1100, 9), (40, 7, 130), (3, 2, 4099)]
shapes = st.lists(st.integers(1, 19), max_size=4).map(tuple) | st.sampled_from(LARGE)
few = settings(max_examples=30)
floats = st.sampled_from(list(FLOATS))


def scattered(rng, array, dtype):
    """A tensor of these values with its dimensions in any order, and perhaps gaps between them."""
    x = mt.from_numpy(np.array(array)).to(getattr(mt, dtype))
    if rng.random() < 0.4 or not x.ndim:
        return x
    order, steps = rng.permutation(x.ndim).tolist(), rng.choice([1, 1, 2], x.ndim).tolist()
    room = x.new_zeros([x.shape[d] * steps[d] for d in order]).permute(np.argsort(order).tolist())
    return room[tuple(slice(None, None, step) for step in steps)].copy_(x)


def some_dims(rng, shape):
    dims = tuple(d for d in range(len(shape)) if rng.random() < 0.5)
    return dims or tuple(range(len(shape)))


def exact(x):
    return (x.double() if x.is_floating_point() else x).detach().contiguous().numpy()


def assert_same(ours, expected):
    if ours.is_floating_point():
        assert_close(exact(ours), np.asarray(expected), FLOATS[str(ours.dtype).split(".")[1]])
    else:
        np.testing.assert_array_equal(exact(ours), expected)


@few
@given(shapes, st.sampled_from(DTYPES), st.booleans(), generators, thread_counts)
def test_reductions_and_scans(isa, shape, dtype, keepdim, rng, count):
    x = scattered(rng, rng.integers(-3, 4, shape) / (4 if dtype in FLOATS else 1), dtype)
    if shape and rng.random() < 0.2:
        x = x[..., :1].expand(shape)
    if dtype in FLOATS and rng.random() < 0.2:
        x = x.masked_fill(mt.from_numpy(np.array(rng.random(shape) < 0.01)), math.nan)
    array, dims, dim = exact(x), some_dims(rng, shape), int(rng.integers(max(len(shape), 1)))
    with threads(count), np.errstate(all="ignore"):
        assert_same(x.sum(dims, keepdim), reference.sum_(array, dims, keepdim, None))
        assert_same(x.prod(dims, keepdim), reference.prod(array, dims, keepdim, None))
        for name in ("amax", "amin", "all_", "any_"):
            ours = getattr(x, name.rstrip("_"))(dims, keepdim)
            assert_same(ours, getattr(reference, name)(array, dims, keepdim))
        for name in ("max", "min"):
            expected = getattr(reference, f"{name}_along")(array, dim, keepdim)
            for pair in zip(getattr(x, name)(dim, keepdim), expected, strict=True):
                assert_same(*pair)
            running = getattr(torch.from_numpy(array), f"cum{name}")(dim).indices
            assert_same(getattr(x, f"cum{name}")(dim).indices, running.numpy())
        assert_same(x.cumsum(dim), reference.cumsum(array, dim, None))
        assert_same(x.cumprod(dim), reference.cumprod(array, dim, None))
        if dtype != "bool":
            assert_same(x.argmax(), array.argmax())
        if dtype in FLOATS:
            assert_same(x.mean(dims, keepdim), reference.mean(array, dims, keepdim, None))
            assert_same(x.norm(2, dims, keepdim), reference.norm(array, dims, keepdim))
            assert_same(x.var(dims, False, keepdim), array.var(dims, keepdims=keepdim))


def check_passes(function, arrays, dtype, rng, count):
    """Results and gradients. Calling it twice makes the second gradient add to the first."""
    operands = [scattered(rng, array, dtype).requires_grad_() for array in arrays]
    twins = [torch.from_numpy(exact(x)).requires_grad_() for x in operands]
    uses = int(rng.integers(1, 3))
    with threads(count):
        ours = [function(mt, *operands) for _ in range(uses)]
        grad = scattered(rng, rng.standard_normal(ours[0].shape), dtype)
        grads = mt.autograd.grad(ours, operands, [grad] * uses)
    theirs = function(torch, *twins)
    their_grads = torch.autograd.grad(theirs, twins, uses * torch.from_numpy(exact(grad)))
    for found, expected in zip([ours[0], *grads], [theirs, *their_grads], strict=True):
        assert found.dtype is getattr(mt, dtype)
        assert_close(exact(found), expected, 4 * FLOATS[dtype])


ALONG_DIMS = {
    "amax": lambda x, dims: x.amax(dims),
    "logsumexp": lambda x, dims: x.logsumexp(dims),
    "norm": lambda x, dims: x.norm(2, dims),
    "var": lambda x, dims: x.var(dims, False),
    "std": lambda x, dims: x.std(dims, False, True),
    "softmax": lambda x, dims: x.softmax(dims[0]),
    "log_softmax": lambda x, dims: x.log_softmax(dims[0]),
    "cumsum": lambda x, dims: x.cumsum(dims[0]),
}


@pytest.mark.parametrize("name", ALONG_DIMS)
@few
@given(shapes.filter(len), floats, generators, thread_counts)
def test_gradients(isa, name, shape, dtype, rng, count):
    dims = some_dims(rng, shape)
    array = rng.integers(-9, 9, shape) / 2 + rng.choice([0, 100 if "16" in dtype else 3000])
    if name in ("logsumexp", "cumsum"):  # PyTorch's gradient, or float16, would lose it
        array -= array.mean()
    check_passes(lambda t, x: ALONG_DIMS[name](x, dims), [array], dtype, rng, count)


images = st.lists(st.integers(3, 9), min_size=2, max_size=4).map(tuple) | st.sampled_from(LARGE[1:])


@pytest.mark.parametrize("name", ["batch", "evaluation", "group", "layer"])
@few
@given(images, floats, st.booleans(), generators, thread_counts)
def test_normalization(isa, name, shape, dtype, affine, rng, count):
    own = shape[-1:] if name == "layer" else shape[1:2]
    groups = math.gcd(shape[1], 6) if len(shape) > 2 else 1

    def normalized(t, x, *parameters):
        F = t.nn.functional
        if name == "layer":
            return F.layer_norm(x, own, *parameters, eps=0.25)
        if name == "group":
            return F.group_norm(x.contiguous() if t is torch else x, groups, *parameters, eps=0.25)
        mean, variance = x.new_ones(own), x.new_full(own, 2)
        y = F.batch_norm(x, mean, variance, *parameters, training=name == "batch", eps=0.25)
        return y + (mean * variance).reshape(-1, *[1] * (x.ndim - 2))

    arrays = [rng.standard_normal(size) for size in (shape, own, own)]
    check_passes(normalized, arrays if affine else arrays[:1], dtype, rng, count)


@pytest.mark.parametrize("smoothing", [0, 0.2, 1, "nll_loss"])
@few
@given(images, floats, st.sampled_from(["none", "mean"]), generators, thread_counts)
def test_class_losses(isa, smoothing, shape, dtype, reduction, rng, count):
    samples, ignored = shape[:1] + shape[2:], int(rng.choice([-100, 0]))
    target = np.where(rng.random(samples) < 0.2, ignored, rng.integers(0, shape[1], samples))
    target.flat[0] = 1
    weight = rng.integers(1, 9, shape[1]) / 4 if rng.random() < 0.5 else None

    def loss(t, x):
        F, options = t.nn.functional, {"ignore_index": ignored, "reduction": reduction}
        operands = x, t.from_numpy(target), weight is not None and t.from_numpy(weight).to(x.dtype)
        operands = operands if weight is not None else operands[:2]
        if smoothing == "nll_loss":
            return F.nll_loss(x.contiguous() if t is torch else x, *operands[1:], **options)
        return F.cross_entropy(*operands, label_smoothing=smoothing, **options)

    check_passes(loss, [4 * rng.standard_normal(shape) - 30], dtype, rng, count)


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, math.inf])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_distances(isa, p, dtype):
    rng, mode = np.random.default_rng(0), "donot_use_mm_for_euclid_dist"
    for a, b in (((2, 1, 5, 3), (4, 1, 3)), ((70, 33), (90, 33)), ((4, 1), (2, 3, 1))):
        arrays = [rng.integers(-9, 9, shape) / 2 for shape in (a, b)]
        check_passes(lambda t, x, y: t.cdist(x, y, p, mode), arrays, dtype, rng, 3)
    check(lambda t, x: (t.pdist(x, p), t.nn.functional.pdist(x[:1], p)), (6, 4), dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scans_with_factors_in_their_gradients(isa, dtype):
    rng = np.random.default_rng(0)
    for dim in (0, 1):
        arrays = [rng.standard_normal((530, 41))]
        check_passes(lambda t, x, d=dim: x.logcumsumexp(d), [20 * arrays[0]], "float64", rng, 3)
        check_passes(lambda t, x, d=dim: x.logcumsumexp(d), arrays, dtype, rng, 3)
        check_passes(lambda t, x, d=dim: x.cumprod(d), [1 + arrays[0] / 50], dtype, rng, 3)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "logcumsumexp"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exponentials_at_the_ends_of_the_range(isa, name, dtype):
    inf = np.inf
    rows = [[0, -inf, 1], [-inf] * 3, [inf, 0, 1], [0, np.nan, 1], [-3e38] * 3, [0, -720, -95]]
    for dim, array in ((1, np.array(rows * 9, dtype)), (0, np.array(rows * 9, dtype).T.copy())):
        ours, theirs = (getattr(t.from_numpy(array), name)(dim) for t in (mt, torch))
        np.testing.assert_allclose(
            values(ours), values(theirs), 1e-3 if dtype is np.float32 else 1e-9, 1e-40
        )


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_no_elements(shape):
    def reduced(t, x):
        return (
            x.sum(0),
            x.mean(1),
            x.prod(0),
            x.any(1),
            x.all(0),
            x.norm(2, 1),
            x.logsumexp(0),
            x.softmax(1),
            x.cumsum(0),
            x.logcumsumexp(1),
        )

    check(reduced, shape)


@pytest.mark.parametrize("loss", ["cross_entropy", "nll_loss"])
@pytest.mark.parametrize("target", [-1, 3])
def test_a_class_out_of_range_is_refused(loss, target):
    with pytest.raises(IndexError, match=f"{loss}: Target {target} is out of bounds for 3 classes"):
        getattr(mt.nn.functional, loss)(mt.zeros(2, 3), mt.tensor([0, target]))


@pytest.mark.parametrize(
    ("kernel", "dims", "result", "message"),
    [
        ("median", [1], (2,), "there is such a kernel"),
        ("sum", [1], (3,), "the operands broadcast"),
        ("sum", [1], (2, 3), "one value for each line"),
        ("sum", [1], (2, 1, 1), "all the dimensions, the kept ones or none"),
        ("cumsum", [0, 1], (2, 3), "along one dimension"),
    ],
)
def test_impossible_steps_are_refused(kernel, dims, result, message):
    places = Place(0, mt.empty(2, 3)._spec), Place(1, mt.empty(result)._spec)
    with pytest.raises(ValueError, match=message):
        _native.steps.along_lines(kernel, "float32", dims, places, ())
