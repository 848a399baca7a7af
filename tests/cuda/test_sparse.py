"""Sparse tensors on the GPU, where all but their own ops take the dense fallback."""

import pytest
from devices import assert_same, check

import minitorch
from minitorch.planning import sparse as fallback

pytestmark = [pytest.mark.usefixtures("cuda"), pytest.mark.filterwarnings("ignore:.*dense copies")]


def repeated(t, values):
    return t.sparse_coo_tensor(t.tensor([[2, 0, 2], [1, 3, 1]]), values, (3, 4, *values.shape[1:]))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int16"])
def test_building_and_taking_apart(dtype):
    def sample(t, values):
        x = repeated(t, values)
        merged, dense = x.coalesce(), x.to_dense()
        copies = x.clone(), x.double(), t.zeros_like(x), dense.to_sparse(1), dense.to_sparse()
        return dense, merged.indices(), merged.values(), [copy.to_dense() for copy in copies]

    check(sample, (3, 2), dtype=dtype)


def test_moving():
    x = repeated(minitorch, minitorch.ones(3))
    assert_same(x.cuda(), x)
    assert x.cuda().cpu()._indices().tolist() == x._indices().tolist()
    assert_same(minitorch.empty(3, 4, device="cuda").copy_(x), x.to_dense())
    assert minitorch.empty(3, 4).copy_(x.cuda()).tolist() == x.to_dense().tolist()
    assert "device='cuda:0', size=(3, 4), nnz=3" in repr(x.cuda())


def test_ops_run_on_dense_copies_and_say_so(monkeypatch):
    def sample(t, values, dense):
        x = repeated(t, values)
        results = x + dense, x * dense, x @ dense.T, t.sparse.mm(x, dense.T), x.t(), x.sum()
        return [y.to_dense() for y in (*results, x.detach().clone().mul_(2))]

    check(sample, (3,), (3, 4), grad=False)
    monkeypatch.setattr(fallback, "_warned", set())
    with pytest.warns(fallback.StorageFallbackWarning, match="mul has no sparse kernel"):
        minitorch.eye(2, device="cuda").to_sparse() * 2


@pytest.mark.parametrize("name", ["SGD", "Adagrad", "SparseAdam"])
def test_sparse_gradients_train(name):
    def sample(t):
        layer = t.nn.Embedding(6, 3, padding_idx=0, sparse=True)
        optimizer = getattr(t.optim, name)(layer.parameters(), lr=0.1)
        for rows in ([1, 0, 1, 4], [2, 4]):
            optimizer.zero_grad()
            layer(t.tensor(rows)).sin().sum().backward()
            assert layer.weight.grad.is_sparse
            optimizer.step()
        return layer.weight.detach()

    check(sample)
