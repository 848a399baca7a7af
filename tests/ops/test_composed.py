"""Ops composed of the table's, against PyTorch."""

import copy
import inspect
import math

import numpy as np
import pytest
from oracle import check, tensors_of, through_convolution

import minitorch

MATRIX, CUBE = (4, 5), (3, 4, 5)
TIES = np.array([[2, 0, 2, 1, 0], [1, 1, 3, 3, 0]])
SPECIAL = np.array([[0.0, -0.0, np.nan, 1.5], [np.inf, -np.inf, -2.0, 1.5]], np.float32)

# Each case is a function and the shapes of its operands. It runs in every floating-point dtype.
DIFFERENTIABLE = [
    (lambda t, x: (x.var(), x.var(False), t.var(x, 1, False, True), x.var(axis=(0, 2))), CUBE),
    (lambda t, x: (x.std(-1, keepdim=True), x.std((0, 1), correction=2)), CUBE),
    (lambda t, x: (t.var_mean(x, 1), t.std_mean(x, unbiased=False)), CUBE),
    (lambda t, x: (x.logsumexp(1), t.logsumexp(x, (0, 2), keepdim=True)), CUBE),
    (lambda t, x: (x.nansum(1), x.nanmean(), x.median()), CUBE),
    (lambda t, x: [x.norm(p, 1) for p in ("fro", 1, 2, 3, math.inf, -math.inf)], CUBE),
    (lambda t, x: (x.norm(), t.norm(x, dim=(0, 2), keepdim=True), t.linalg.norm(x)), CUBE),
    (lambda t, x: [t.linalg.norm(x, p, (2, 0), True) for p in ("fro", 1, -1, math.inf)], CUBE),
    (lambda t, x: (x.renorm(2, 1, 3.5), x.unbind(axis=1), x.chunk(2, axis=2)), CUBE),
    (lambda t, x, y: t.dist(x, y, 3), MATRIX, (5,)),
    (lambda t, x: (x.sort(), x.sort(0, True), x.argsort(stable=True), x.topk(2, 0, False)), (3, 2)),
    (lambda t, x: (x.kthvalue(2), x.median(0), x.median(1, True)), (3, 4)),
    (lambda t, x: (x.cummax(1), x.cummin(-1), x.mode(0).values), CUBE),
    (lambda t, x: (x.tril(), x.triu(1), t.tril(x, -2), x.clone().triu_()), CUBE),
    (lambda t, x: (x.diag(), x.diag(-1), x[0].diag(2), x.diag_embed(1, 2, 0)), MATRIX),
    (lambda t, x, y: t.block_diag(x, y, x), MATRIX, (3,)),
    (lambda t, x: [(x * 1).fill_diagonal_(7, wrap) for wrap in (False, True)], (8, 3)),
    (lambda t, x: (x.repeat(2, 1, 3), x.tile((2,)), x.repeat(0, 2)), MATRIX),
    (lambda t, x: (x.repeat_interleave(2), x.repeat_interleave(t.tensor([2, 0, 1]), 0)), CUBE),
    (lambda t, x: (x.roll(7), x.roll((1, -2), (0, 2)), x.fliplr(), x.flipud()), CUBE),
    (lambda t, x: [x.rot90(k, (2, 0)) for k in range(-1, 4)], CUBE),
    (lambda t, x: (x.diff(), x.diff(2, 0, prepend=x[:1]), x.diff(9)), MATRIX),
    (lambda t, x, y: (t.meshgrid(x, y, indexing="xy"), t.cartesian_prod(x, y)), (3,), (2,)),
    (lambda t, x: (x.movedim((0, 1), (2, 0)), x.tensor_split(3, 1), x.tensor_split([1, 9])), CUBE),
    (lambda t, x: (x.split([1, 2]), x.chunk(2, -1), x.unbind(1), x.unflatten(1, (2, -1))), CUBE),
    (lambda t, x: [f([x, x]) for f in (t.hstack, t.vstack, t.dstack, t.column_stack)], (3,)),
    (lambda t, x: (t.atleast_1d(x[0]), t.atleast_2d(x, x[0]), t.atleast_3d([x])), (3,)),
    (lambda t, x: (t.cat([x, x[:1]]), t.stack([x, -x], 1), t.concatenate([x, x], axis=1)), MATRIX),
    (lambda t, x: (x.gather(1, t.tensor(TIES)), x.index_select(1, t.tensor([4, 0, 4]))), MATRIX),
    (lambda t, x: (x.take(t.tensor(TIES)), x.take_along_dim(t.tensor(TIES[:1]), 1)), MATRIX),
    (lambda t, x, y: x.scatter_add(1, t.tensor(TIES), y), MATRIX, (2, 5)),
    (lambda t, x, y: x.scatter(0, t.tensor([[3, 0, 1]]), y[:1, :3]), MATRIX, (2, 5)),
    (lambda t, x, y: x.index_add(0, t.tensor([1, 1]), y, alpha=2), MATRIX, (2, 5)),
    (lambda t, x, y: x.index_fill(1, t.tensor([4, 4, 0]), y), MATRIX, ()),
    (lambda t, x, y: (x.masked_scatter(x > 0, y), x.masked_select(x[0] > 0)), MATRIX, CUBE),
    (lambda t, x, y: (x.outer(y), x.kron(y), x.inner(y), x.cross(y), x @ y), (3,), (3,)),
    (lambda t, x, y: (t.tensordot(x, y), t.tensordot(x, y, ([2], [1]))), CUBE, MATRIX),
    (lambda t, x, v: (v[:4].addmv(x, v, beta=2), v.addmm(x.T, x, alpha=3)), MATRIX, (5,)),
    (lambda t, x: (x.sigmoid().logit(0.2), (x / 8).atanh(), x.erfc(), x.exp2(), x.frac()), MATRIX),
    (lambda t, x: (x.deg2rad(), x.rad2deg(), x.clone().clip_(-1, 1), x.swapaxes(0, 1)), MATRIX),
    (lambda t, x, y: (x.fmax(y), t.fmin(x, y), x.true_divide(y), x.multiply(y)), MATRIX, (5,)),
]
# PyTorch lacks these in 16 bits, or rounds between their steps.
WIDE_ONLY = [
    (lambda t, x: (x.trace(), x.sinc(), x.quantile(0.3)), MATRIX),
    (lambda t, x: x.quantile(x.new_tensor([0, 0.4, 1]), 1, True, interpolation="nearest"), CUBE),
    (lambda t, x: (x.cov(), x[0].cov(correction=0), x.corrcoef()), MATRIX),
    (lambda t, x, w: x.cov(fweights=t.arange(5), aweights=w.abs()), MATRIX, (5,)),
    (lambda t, x: [x.norm(p, -1) for p in (0.5, -1.5)], CUBE),
    (lambda t, x: [t.linalg.matrix_norm(x, p) for p in ("nuc", 2, -2)], CUBE),
    (lambda t, x: [t.linalg.qr(x.detach(), mode) for mode in ("reduced", "complete", "r")], (5, 3)),
    (lambda t, x, y: [t.cdist(x, y, p) for p in (1, 2, 3, math.inf)], CUBE, (6, 5)),
    (lambda t, x, y: t.cdist(x, y), (30, 5), (6, 5)),
]
EXACT = [
    lambda t, x: (x.unique(), x.unique(return_inverse=True, return_counts=True, dim=1)),
    lambda t, x: (x.unique_consecutive(True, True), x.unique_consecutive(dim=1)),
    lambda t, x: (x.sort(stable=True), x.sort(dim=0, descending=True, stable=True), x.median()),
    lambda t, x: (x[0].bincount(), x[0].bincount(x[1] / 2, 5), x.count_nonzero(0), x.aminmax()),
    lambda t, x: (t.searchsorted(x.sort().values, x, right=True), t.bucketize(x, t.arange(3))),
    lambda t, x: (t.isin(x, x[0]), t.isin(x, 3, invert=True), x.argwhere(), t.where(x > 1)),
    lambda t, x: (x.mode(), x.cummax(1), x.cummin(1)),
    lambda t, x: (x << 2, (x - 2) >> 1, 1 << x, x << 70, (x - 2) >> 70),
    lambda t, x: (x.tril(), x.diff(), x.roll(1), x.repeat(2, 1), x.trace(), x.logsumexp(0)),
    lambda t, x: (x.div(2, rounding_mode="trunc"), (x - 2).div(2, rounding_mode="floor")),
    lambda t, x: (x.equal(x), x.equal(x[0]), x.allclose(x + 1), x.isclose(x + 1, 0.3)),
]


def source(case):
    function = case[0] if isinstance(case, tuple) else case
    return inspect.getsource(function).partition(": ")[2][:50]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=source)
def test_values_and_gradients(case, dtype):
    check(*case, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", WIDE_ONLY, ids=source)
def test_wide_floats(case, dtype):
    check(*case, dtype=dtype)


@pytest.mark.parametrize("dtype", ["int64", "int32", "int16", "int8", "uint8"])
@pytest.mark.parametrize("function", EXACT, ids=source)
def test_integers(function, dtype):
    check(function, TIES.astype(dtype))


@pytest.mark.parametrize("case", [c for c in DIFFERENTIABLE if c[1:] == (CUBE,)], ids=source)
def test_blocked_input(case):
    check(lambda t, x: case[0](t, through_convolution(t, x)), CUBE)


@pytest.mark.parametrize("op", ["var", "std", "norm", "logsumexp"])
def test_second_derivatives(op):
    check(lambda t, x: getattr(x, op)(dim=1), MATRIX, dtype="float64", twice=True)


def test_a_zero_norm_has_a_zero_gradient():
    check(lambda t, x: (x.norm(), x.norm(3), x.std(), t.cdist(x, x)), np.zeros(MATRIX, np.float32))


def test_16_bit_reductions_neither_overflow_nor_drift():
    values = np.linspace(-200, 200, 5000).astype(np.float16)
    check(lambda t, x: (x.norm(), x.var(), x.std(), x.logsumexp(0)), values, grad=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: (
            x.sort(stable=True),
            x.topk(2).values,
            x.median(1).values,
            x.quantile(0.5, 0),
        ),
        lambda t, x: (x.isclose(x), x.isclose(x, equal_nan=True), x.equal(x), t.isin(x, x)),
        lambda t, x: (x.isposinf(), x.isneginf(), x.signbit(), x.nan_to_num(), x.fmax(x.flip(1))),
        lambda t, x: (x.logsumexp(0), x.nansum(0), x.norm(0, 1), x.tril(), x.histc(4, -2, 2)),
    ],
    ids=source,
)
def test_nan_and_infinities(function):
    check(function, SPECIAL, grad=False)


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
def test_scatter_reduce(reduce, include_self):
    def function(t, x, y):
        return x.scatter_reduce(1, t.tensor(TIES), y, reduce, include_self=include_self)

    check(function, MATRIX, (2, 5))
    check(function, MATRIX, (2, 5), dtype="int32")


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk->k...i", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,...->", [(2, 3), (3,)]),
        ("bn,anm,bm->ba", [(2, 5), (3, 5, 4), (2, 4)]),
        ("iij,jk->ik", [(3, 3, 2), (2, 4)]),
        ("ii", [(3, 3)]),
        ("jA", [(2, 3)]),
        ("i,j,->ij", [(2,), (3,), ()]),
        ("ij,ij->i", [(2, 1), (2, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 4)]),
    ],
)
def test_einsum(equation, shapes):
    check(lambda t, *operands: t.einsum(equation, *operands), *shapes)


def test_einsum_with_sublists():
    check(lambda t, a, b: t.einsum(a, [..., 0, 1], b, [0, 1], [1, ...]), CUBE, MATRIX)


def test_out_is_written_and_returned():
    def function(t, x):
        single, pair = t.empty(0), (t.empty(0), t.empty(0, dtype=t.int64))
        returned = t.var(x, 1, out=single), t.topk(x, 2, out=pair)
        return single, pair, returned[0] is single, returned[1].indices is pair[1]

    check(function, MATRIX, grad=False)


@pytest.mark.parametrize("function", [lambda x: x.repeat(1), lambda x: x.roll(0), minitorch.tile])
def test_a_copy_shares_no_memory(function):
    x = minitorch.ones(3)
    function(x).zero_()
    assert x.tolist() == [1, 1, 1]


def test_variance_of_one_element_warns():
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert minitorch.ones(1).var().isnan()


def test_opaque_operands():
    x = minitorch.randn(2, 16, 3, 3)
    index = x.argsort(1)
    for function in (
        lambda x: (x.var(1), x.norm(), x.sort(), x.topk(2, 1), x.gather(1, index), x[x > 0]),
        lambda x: (x.tril(), x.roll(1, 1), x.repeat(1, 2, 1, 1), x.median(1), x.cummax(0)),
        lambda x: (minitorch.einsum("nchw,nchw->nh", x, x), x.diag_embed(), x.logsumexp(1)),
    ):
        results = (tensors_of(minitorch, function(y)) for y in (x.to_opaque("nChw16c"), x))
        for ours, expected in zip(*results, strict=True):
            assert ours.to_dense().allclose(expected, atol=1e-5)


def test_no_submodule_is_exported():
    assert not any(inspect.ismodule(getattr(minitorch.ops, n)) for n in minitorch.ops.__all__)


def test_sparse_addmm_ignores_nan_at_beta_zero():
    def addmm(t, a, b):
        return t.sparse.addmm(t.full((2, 4), float("nan")), a.to_sparse(), b, beta=0)

    check(addmm, (2, 3), (3, 4), grad=False)


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_copies_of_named_results_keep_their_fields(copier):
    check(lambda t, x: (copier(x.max(0)).values, copier(x.sort()).indices), (3, 4), grad=False)
