"""CSR and CSC matrices, and the ops on sparse tensors that must never write out their zeros."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
from oracle import assert_same, check, check_raises

import minitorch as mt

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CS. tensor|invariant)")
LAYOUTS = ["sparse_coo", "sparse_csr", "sparse_csc"]
each_layout = pytest.mark.parametrize("layout", LAYOUTS)
each_compressed = pytest.mark.parametrize("layout", LAYOUTS[1:])


def holes(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal(shape) * (rng.random(shape) < 0.4)).astype("f4") + 0


def laid_out(t, x, layout):
    return x.to_sparse(layout=getattr(t, layout))


def parts(x):
    names = "crow_indices col_indices" if "csr" in str(x.layout) else "ccol_indices row_indices"
    return [getattr(x, name)() for name in (*names.split(), "values")]


@each_compressed
@pytest.mark.parametrize("source", ["strided", *LAYOUTS])
@pytest.mark.parametrize("shape", [(5, 7), (0, 3), (3, 0)])
def test_conversions(layout, source, shape):
    def converted(t, x):
        y = laid_out(t, x if source == "strided" else laid_out(t, x, source), layout)
        flags = y.is_sparse, y.is_sparse_csr, y._nnz(), y.sparse_dim(), str(y.layout)
        return parts(y), y.to_dense(), y.to_sparse().coalesce().indices(), flags, repr(y)

    check(converted, holes(*shape), grad=False)


@each_compressed
def test_entries_may_hold_dense_dimensions(layout):
    check(lambda t, x: parts(getattr(x, f"to_{layout}")(1)), holes(3, 4, 2), grad=False)
    with pytest.raises(NotImplementedError, match="COO for a batch"):
        laid_out(mt, mt.ones(2, 2, 2), layout)


@each_compressed
def test_the_constructor_keeps_the_order_and_the_history_of_values(layout):
    def built(t, values, x):
        indices = t.tensor([0, 2, 2, 3]), t.tensor([0, 2, 1])
        matrix = getattr(t, f"{layout}_tensor")(*indices, values, (3, 3))
        return parts(matrix)[:2], matrix.to_dense() @ x

    check(built, (3,), (3, 2), grad=layout == "sparse_csr")


@pytest.mark.parametrize(
    "starts, others, size",
    [([1, 2], [0, 1], None), ([0, 3], [0, 1], None), ([0, 2, 1, 2], [0, 1], None),
     ([0, 2], [0, 5], (1, 3)), ([0, 2], [-1, 0], (1, 3)), ([0, 2], [0, 1], (2, 3)), ([], [], None)],
)  # fmt: skip
def test_bad_indices_raise(starts, others, size):
    with pytest.raises(RuntimeError, match=r"sparse_c.._tensor"):
        mt.sparse_csr_tensor(starts, others, [1.0] * len(others), size)


def test_repeated_entries_add_up_and_share_no_gradient_wrongly():
    values = mt.tensor([1.0, 2.0, 4.0], requires_grad=True)
    matrix = mt.sparse_csr_tensor([0, 3], [1, 0, 1], values)
    assert mt.sparse.mm(matrix.detach(), mt.ones(2, 1), "amax").item() == 4
    weights = mt.tensor([[10.0], [100.0]])
    (matrix.to_dense() @ weights + mt.sparse.mm(matrix, weights)).backward()
    assert values.grad.tolist() == [200, 20, 200]
    with pytest.raises(RuntimeError, match="coalesce"):
        matrix.values()


@each_compressed
def test_ops_keep_the_layout(layout):
    def results(t, a, b):
        x, y = laid_out(t, a, layout), laid_out(t, b, layout)
        found = [x * 2, x.relu(), x.clone(), x.double(), x.t(), x.detach(), t.zeros_like(x)]
        found += [x.clone().mul_(3), b.sparse_mask(x), t.zeros(2, 3, layout=x.layout)]
        if layout == "sparse_csr":
            found += [x + y, x * y, x.clone().add_(y), b + x, x.sum(1, keepdim=True), x.sum()]
        return found, [str(each.layout) for each in found], parts(x.t())

    check(results, holes(4, 6), holes(4, 6, seed=1), grad=False)


def test_a_write_keeps_the_entries_grouped():
    a, b = (mt.tensor(holes(4, 6, seed=seed)) for seed in (0, 1))
    found = a.to_sparse_csc().add_(b.to_sparse_csr())
    assert all(map(mt.equal, parts(found), parts((a + b).to_sparse_csc())))


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_with_dense_matrices(layout, dtype):
    def products(t, a, x, bias):
        matrix = laid_out(t, a, layout)
        return t.sparse.mm(matrix, x), t.sparse.addmm(bias, matrix, x, beta=2), matrix @ x

    check(products, holes(5, 7).astype(dtype), (7, 3), (5, 3), dtype=dtype)


@each_layout
def test_a_leaf_gets_its_gradient_in_its_layout(layout):
    a, x = mt.tensor(holes(5, 7)), mt.tensor(holes(7, 3))
    matrix = mt.nn.Parameter(laid_out(mt, a, layout))
    for _ in range(2):
        mt.sparse.mm(matrix, x).sum().backward()
    expected = 2 * x.sum(1) * (a != 0)
    assert matrix.grad.layout is matrix.layout and matrix.grad.to_dense().allclose(expected)
    mt.optim.SGD([matrix], 0.5, momentum=0.9).step()
    assert matrix.to_dense().allclose(a - expected / 2) and matrix._nnz() == a.count_nonzero()


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_products_that_reduce(reduce):
    check(lambda t, a, x: t.sparse.mm(a.to_sparse_csr(), x, reduce), holes(9, 4), (4, 3))


def test_sampled_products_and_softmax():
    def sampled(t, a, x, y):
        return t.sparse.sampled_addmm(a.detach().to_sparse_csr(), x, y, alpha=2).values()

    check(sampled, holes(5, 4), (5, 3), (3, 4))
    for name in ("softmax", "log_softmax"):
        for dim in (0, 1, 2):
            check(
                lambda t, a: getattr(t.sparse, name)(a.to_sparse(2), dim).to_dense(),  # noqa: B023
                holes(4, 5, 2),
            )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "layout, mm",
    [*[(x, lambda t: t.mm) for x in LAYOUTS[:2]], ("sparse_coo", lambda t: t.sparse.mm)],
)
def test_products_of_two_sparse_matrices(layout, dtype, mm):
    def product(t, a, b):
        result = mm(t)(laid_out(t, a, layout), laid_out(t, b, layout))
        return result.to_dense(), str(result.layout), result._nnz()

    check(product, holes(5, 7).astype(dtype), holes(7, 6, seed=1).astype(dtype))
    check(product, np.array([[1, 1]], dtype), np.array([[1], [-1]], dtype))  # its terms cancel
    check(product, np.zeros((2, 3), dtype), holes(3, 4).astype(dtype), grad=False)
    check_raises(product, (2, 3), (2, 3))


ROWS = mt.tensor([2, 0, 2, -1])
PICKS = [
    lambda x: x[1],
    lambda x: x[:, -1],
    lambda x: x[..., 2],
    lambda x: x[1, 2, 0],
    lambda x: x[1:4:2],
    lambda x: x[3:3],
    lambda x: x[:, 1:, ::2],
    lambda x: x[:, :],
    lambda x: x[None, :, None, ..., None],
    lambda x: x[ROWS],
    lambda x: x[:, ROWS.view(2, 2)],
    lambda x: x[..., ROWS],
    lambda x: x[ROWS, ROWS],
    lambda x: x[ROWS, :, ROWS[:, None]],
    lambda x: x[ROWS, ROWS, ROWS],
    lambda x: x[ROWS[:0]],
    lambda x: x[mt.tensor([True, False, True, True])],
    lambda x: x.index_select(1, ROWS[:3]),
    lambda x: x.narrow_copy(1, 1, 3),
    lambda x: x.reshape(2, 10, 3),
    lambda x: x.reshape(6, -1),
    lambda x: x[:1].squeeze(),
    lambda x: x.permute(1, 2, 0),
    lambda x: x.permute(0, 2, 1),
    *[lambda x, dim=dim: mt.cat([x, x[:2] if dim == 0 else x * 2], dim) for dim in range(3)],
    *[lambda x, dim=dim: mt.stack([x, x * 2], dim) for dim in range(4)],
]


@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.parametrize("sparse_dim", [1, 2, 3])
def test_picking_and_joining_agree_with_dense_tensors(pick, sparse_dim):
    """A fallback would warn, and warnings are errors."""
    found = []
    for sparse in (False, True):
        x = mt.tensor(holes(4, 5, 3) * (holes(4, 5, 1, seed=1) != 0), requires_grad=True)
        y = pick(x.to_sparse(sparse_dim) if sparse else x).to_dense(masked_grad=False)
        y.backward(mt.arange(y.numel()).view(y.shape).cos())
        found.append((y, x.grad))
    mt.testing.assert_close(*found)


def test_picking_matches_pytorchs_structure():
    def picked(t, x):
        x = x.to_sparse(2)
        found = [x[1], x[1, 2], x.select(2, 1), t.cat([x, x], 2), t.stack([x, x], 1)]
        found += [x.index_select(dim, t.tensor([2, 0])) for dim in range(3)]
        return found, [(y.is_sparse, y.sparse_dim()) for y in found]

    check(picked, holes(4, 5, 3), grad=False)
    check_raises(lambda t, x: x.to_sparse()[4], (4, 5))
    with pytest.raises(IndexError, match="out of bounds"):
        mt.eye(3).to_sparse()[mt.tensor([3])]


@each_layout
def test_a_vast_matrix_never_goes_dense(layout):
    side = 10**6
    values = mt.tensor([2.0, 3.0], requires_grad=True)
    a = laid_out(mt, mt.sparse_coo_tensor([[0, 7], [7, side - 1]], values, (side, side)), layout)
    picked = mt.cat([a @ a, a.t()])[1:][mt.tensor([6 + side, 0])]
    both = mt.stack([a @ a, a])[:, 0]
    (mt.sparse.sum(picked) + mt.sparse.sum(both)).backward()
    assert (picked[0, 0].item(), both[0, -1].item(), values.grad.tolist()) == (2, 6, [5, 2])


@each_compressed
def test_checkpoints_pickles_and_copies(layout):
    ours, theirs = (laid_out(t, t.tensor(holes(4, 5)), layout) for t in (mt, torch))
    for (writer, matrix), reader in [((mt, ours), torch), ((torch, theirs), mt)]:
        writer.save(matrix, file := io.BytesIO())
        loaded = reader.load(io.BytesIO(file.getvalue()))
        assert_same(
            *((parts(loaded), parts(theirs)) if reader is mt else (parts(ours), parts(loaded)))
        )
    for twin in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert_same(parts(twin), parts(theirs))
