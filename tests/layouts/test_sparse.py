import copy
import operator
import pickle
import warnings

import numpy as np
import pytest
import torch
from oracle import assert_same, check, values

import minitorch as mt
from minitorch.planning import sparse as fallback

ROWS = {"repeated": [4, 1, 4, 0], "sorted": [1, 2, 5], "none": []}
SHAPE = (6, 3)


def sparse(rows, seed=0, dtype=mt.float32):
    entries = np.random.default_rng(seed).uniform(1, 2, (len(rows), SHAPE[1]))
    return mt.sparse_coo_tensor([rows], entries, SHAPE, dtype=dtype)


def dense(seed=1, dtype=mt.float32):
    return mt.tensor(np.random.default_rng(seed).uniform(1, 2, SHAPE), dtype=dtype)


def operand(kind, rows, seed, dtype=mt.float32):
    return {"sparse": sparse(rows, seed, dtype), "dense": dense(seed, dtype), "scalar": 1.5}[kind]


def densified(x):
    return x.detach().to_dense().requires_grad_() if mt.is_tensor(x) else x


def rows_of(x):
    return x.coalesce().indices()[0].tolist()


def stays_sparse(op, left, right):
    if op in (operator.add, operator.sub):
        return left == right
    return op is operator.mul or (op is operator.truediv and right == "scalar")


PAIRS = [("sparse", "sparse"), ("sparse", "dense"), ("dense", "sparse")]
PAIRS += [("sparse", "scalar"), ("scalar", "sparse")]


@pytest.mark.parametrize("dtype", [mt.float32, mt.float64])
@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("seed_is_sparse", [False, True])
@pytest.mark.parametrize(("left", "right"), PAIRS)
@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_each_cell_equals_the_dense_result(op, left, right, seed_is_sparse, rows, dtype):
    operands = [operand(left, ROWS[rows], 0, dtype), operand(right, [1, 3, 4], 1, dtype)]
    leaves = [x.requires_grad_() for x in operands if mt.is_tensor(x)]
    twins = list(map(densified, operands))
    result, expected = op(*operands), op(*twins)
    assert result.is_sparse == stays_sparse(op, left, right)
    np.testing.assert_allclose(values(result), values(expected), rtol=1e-6)

    seed = sparse([1, 4, 1], 2, dtype) if seed_is_sparse else dense(2, dtype)
    result.backward(seed)
    expected.backward(seed.to_dense())
    for leaf, twin in zip(leaves, filter(mt.is_tensor, twins), strict=True):
        finite = np.isfinite(values(twin.grad))
        np.testing.assert_allclose(values(leaf.grad)[finite], values(twin.grad)[finite], rtol=1e-5)
        if op in (operator.add, operator.sub) or "dense" not in (left, right):
            assert leaf.grad.is_sparse == seed_is_sparse


def test_sums_have_the_union_of_rows_and_products_the_intersection():
    a, b = sparse([4, 1, 4, 0]), sparse([1, 3, 4])
    assert rows_of(a + b) == [0, 1, 3, 4]
    assert rows_of(a * b) == [1, 4]
    assert rows_of(a * dense()) == [0, 1, 4]


@pytest.mark.parametrize("name", ["neg", "abs", "sqrt", "square", "tanh", "relu", "sin", "log1p"])
def test_unary_ops_that_keep_zero_stay_sparse(name):
    x = sparse(ROWS["repeated"])
    result = getattr(mt, name)(x)
    assert result.is_sparse
    assert mt.equal(result.to_dense(), getattr(mt, name)(x.to_dense()))


@pytest.mark.parametrize("op", [operator.pow, operator.eq, operator.ge, mt.logaddexp])
def test_ops_that_do_not_keep_zero_are_dense_by_a_sparse_kernel(op):
    a, b = sparse([4, 1, 4]), sparse([1, 3])
    with mt.profiler.trace() as events:
        result = op(a, b)
    assert events[-1].backend == "sparse"
    assert not result.is_sparse
    assert mt.equal(result, op(a.to_dense(), b.to_dense()))


def test_a_scalar_that_does_not_keep_zero_gives_a_dense_result():
    x = sparse([1])
    assert (x**2).is_sparse
    assert (x**0).tolist() == mt.ones(SHAPE).tolist()
    assert (x / 0).isnan().sum() == 15


def test_fallback_warns_once_for_each_op_and_set_of_layouts(monkeypatch):
    monkeypatch.setattr(fallback, "_warned", set())
    x = sparse([4, 1, 4])
    with warnings.catch_warnings(record=True) as caught, mt.profiler.trace() as events:
        warnings.simplefilter("always")
        results = [x.exp(), x.exp(), mt.atan2(x, x), mt.atan2(x, dense()), x.cumsum(0)]
    assert [w.category for w in caught] == [mt.StorageFallbackWarning] * 4
    assert {w.filename for w in caught} == {__file__}
    assert sum(event.backend == "fallback" for event in events) == 5
    assert mt.equal(results[0], x.to_dense().exp())
    assert mt.equal(results[-1], x.to_dense().cumsum(0))


def test_adding_into_a_dense_tensor_touches_only_the_rows():
    table = mt.full((1_000_000, 3), -0.0)
    update = mt.sparse_coo_tensor([[7, 2, 7]], mt.ones(3, 3), table.shape)
    with mt.profiler.trace() as events:
        table.add_(update, alpha=2)
    assert (events[-1].backend, events[-1].request) == ("sparse", "inplace")
    assert all(shape[0] == 2 for event in events[:-1] for shape in event.shapes)
    assert table[:, 0].nonzero().flatten().tolist() == [2, 7]
    assert table[7].tolist() == [4, 4, 4]
    assert np.signbit(table.numpy()[0]).all()  # -0.0 + 0.0 would be 0.0


def test_in_place_ops_keep_the_layout_and_show_in_aliases():
    x = sparse([4, 1, 4])
    alias, expected = x.detach(), x.to_dense() * 3 + sparse([2]).to_dense() + 1
    x.mul_(3).add_(sparse([2])).add_(1)
    assert alias.is_sparse
    assert mt.allclose(alias.to_dense(), expected)
    assert x.zero_()._nnz() == 0


@pytest.mark.parametrize("dtype", [mt.float16, mt.bfloat16])
def test_sixteen_bit_rows_add_up_in_float32(dtype):
    ones = mt.sparse_coo_tensor([[0] * 4096], mt.ones(4096, 1, dtype=dtype), (2, 1))
    assert ones.coalesce().values().item() == ones.sum().item() == 4096
    assert (
        mt.zeros(2, 1, dtype=dtype).add_(ones).tolist() == ones.to_dense().tolist() == [[4096], [0]]
    )


HUGE = (2**40, 3)
WITHOUT_DENSIFYING = {
    "coalesce": lambda x: x.coalesce(),
    "clone": lambda x: x.clone(),
    "to": lambda x: x.double(),
    "t": lambda x: x.t().t(),
    "deepcopy": copy.deepcopy,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "arithmetic": lambda x: (x + x * x - x.square()) / 1,
    "sum": lambda x: x.sum(1),
}


@pytest.mark.parametrize("name", WITHOUT_DENSIFYING)
def test_a_table_too_large_for_memory(name):
    x = mt.sparse_coo_tensor([[2**39, 5, 2**39]], mt.ones(3, 3), HUGE)
    result = WITHOUT_DENSIFYING[name](x)
    assert result.is_sparse
    assert result.sum().item() == 9
    assert "nnz=" in repr(result)


INDICES = np.array([[0, 2, 0, 1], [1, 0, 1, 3]])


def matrix(t, entries):
    return t.sparse_coo_tensor(t.from_numpy(INDICES), entries, (3, 4, *entries.shape[1:]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_matrices_agree_with_pytorch(dtype):
    check(lambda t, v, d: t.sparse.mm(matrix(t, v), d), (4,), (4, 5), dtype=dtype)
    check(lambda t, v, d: t.spmm(matrix(t, v.detach()), d), (4,), (4, 5), dtype=dtype)
    check(lambda t, v, d: t.mm(matrix(t, v).t(), d), (4,), (3, 5), dtype=dtype)
    check(lambda t, v, d: t.mm(d, matrix(t, v.detach())), (4,), (5, 3), dtype=dtype)
    check(lambda t, v: matrix(t, v).coalesce().values(), (4, 2), dtype=dtype)
    check(lambda t, v: matrix(t, v).coalesce().indices(), (4, 2), dtype=dtype)
    check(lambda t, v: matrix(t, v).transpose(0, 1).to_dense(), (4, 2, 3), dtype=dtype)
    for dim in (0, 1, 2, (0, 1), (1, 2)):
        check(lambda t, v, dim=dim: t.sparse.sum(matrix(t, v), dim).to_dense(), (4, 2), dtype=dtype)


def test_sparse_mm_gives_the_matrix_a_gradient_with_its_own_entries():
    def gradient(t):
        x = matrix(t, t.arange(4.0)).requires_grad_()
        t.sparse.mm(x, t.arange(8.0).reshape(4, 2)).sum().backward()
        return x.grad.is_sparse, x.grad

    with warnings.catch_warnings(action="ignore"):
        assert_same(gradient(mt), gradient(torch))


@pytest.mark.parametrize("dims", [(0, 2), (1, 3), (2, 3), (1, 1)])
def test_any_two_dimensions_transpose(dims):
    x = matrix(mt, mt.randn(4, 2, 3))
    assert mt.equal(x.transpose(*dims).to_dense(), x.to_dense().transpose(*dims))


def test_row_sparse_times_dense():
    x, w = sparse([4, 1, 4]), dense().t()
    assert mt.allclose(x @ w, x.to_dense() @ w)
    assert mt.equal(x.t().to_dense(), x.to_dense().t())


def test_to_sparse_keeps_the_rows_that_are_not_all_zero():
    x = mt.tensor([[0.0, 0], [0, 2], [0, 0], [3, 4]])
    assert x.to_sparse(1).indices().tolist() == [[1, 3]]
    assert x.to_sparse(1).values().tolist() == [[0, 2], [3, 4]]
    assert x.to_sparse().indices().tolist() == [[1, 3, 3], [1, 0, 1]]
    assert (x.to_sparse(1).layout, x.to_sparse(1).dense_dim()) == (mt.sparse_coo, 1)


@pytest.mark.parametrize("index", [-1, 6])
def test_an_index_out_of_range_raises_with_the_index_and_the_size(index):
    with pytest.raises(RuntimeError, match=rf"index {index} .* size 6"):
        sparse([1, index])


def test_what_a_sparse_tensor_refuses():
    x = sparse([4, 1, 4])
    for read in (x.indices, x.values):
        with pytest.raises(RuntimeError, match="coalesce"):
            read()
    with pytest.raises(TypeError, match="to_dense"):
        x.numpy()
    with pytest.raises(RuntimeError, match="to_dense"):
        x.data_ptr()


def test_assignment_keeps_the_layout():
    x = sparse([4])
    x[0] = 2
    assert (rows_of(x), x.values()[0].tolist()) == ([0, 4], [2, 2, 2])


def test_autograd_notices_writes_through_values():
    x = dense().requires_grad_().to_sparse(1)
    squares = (x * x).sum()
    with pytest.raises(RuntimeError, match="inplace"):
        x.values().mul_(2)
    x.values().detach().mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        squares.backward()


def test_a_sparse_tensor_may_be_the_out_of_dense_operands():
    out = mt.add(dense(), dense(2), out=sparse([1]))
    assert out.is_sparse
    assert mt.equal(out.to_dense(), dense() + dense(2))


def test_the_second_derivative_of_sparse_mm_keeps_to_the_operands_entries():
    a, b = mt.eye(2).to_sparse().requires_grad_(), mt.ones(2, 3, requires_grad=True)
    (first,) = mt.autograd.grad(mt.sparse.mm(a, b).sum(), b, create_graph=True)
    assert mt.autograd.grad(first.sum(), a)[0].to_dense().tolist() == [[3, 0], [0, 3]]


def test_padding_and_writes_by_index_take_sparse_tensors_of_any_rank():
    image = mt.ones(1, 1, 1, 1).to_sparse()
    with warnings.catch_warnings(action="ignore", category=mt.StorageFallbackWarning):
        assert mt.nn.functional.pad(image, (1, 0)).tolist() == [[[[0, 1]]]]
        assert mt.tensor(1.0).to_sparse().index_fill_(0, mt.tensor([0]), 5).item() == 5


@pytest.mark.parametrize("view", [lambda x: x.unfold(0, 2, 1), lambda x: x.expand(2, 3)])
def test_overlapping_views_are_copies_whose_parts_can_be_written(view):
    x = mt.tensor([1.0, 2, 3], requires_grad=True)
    with warnings.catch_warnings(action="ignore", category=mt.StorageFallbackWarning):
        found, expected = view(x.to_sparse()), view(x).clone()
    for y in found, expected:
        y[0].mul_(3)
    assert mt.equal(found, expected)
    assert mt.equal(*[mt.autograd.grad(y.square().sum(), x)[0] for y in (found, expected)])


def test_integers_divide_by_a_sparse_tensor_that_has_no_zero():
    a, b = mt.tensor([7, 0]).to_sparse(), mt.tensor([2, 3]).to_sparse()
    assert (a // b).tolist() == [3, 0]
    with pytest.raises(RuntimeError, match="ZeroDivision"):
        b % a
