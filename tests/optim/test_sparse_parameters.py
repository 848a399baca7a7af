import pytest
from oracle import check

import minitorch as mt


def diagonal(t):
    return (2 * t.eye(3)).to_sparse().requires_grad_()


LOSSES = {
    "to_dense": lambda t, w: w.to_dense().exp().sum(),
    "transposed": lambda t, w: w.t().to_dense().sum(),
    "sparse_mm": lambda t, w: t.sparse.mm(w, t.ones(3, 2)).sum(),
    "squared": lambda t, w: (w * w).sum(),
    "scaled": lambda t, w: (w * t.ones(3, 3)).to_dense().sum(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_sgd_steps_as_pytorchs_does(name):
    def program(t):
        w = diagonal(t)
        optimizer = t.optim.SGD([w], lr=0.1, momentum=0.5)
        for _ in range(2):
            optimizer.zero_grad()
            LOSSES[name](t, w).backward()
            optimizer.step()
        return w.detach()

    check(program)


def test_sgd_keeps_a_dense_gradient_to_the_entries():
    w = diagonal(mt)
    mt.mm(w, mt.ones(3, 2)).sum().backward()
    mt.optim.SGD([w], lr=0.25, weight_decay=1).step()
    assert (w._nnz(), w.to_dense().tolist()) == (3, mt.eye(3).tolist())


@pytest.mark.parametrize("masked", [True, False])
def test_gradient_of_to_dense(masked):
    check(lambda t, x: x.tril().to_sparse().to_dense(masked_grad=masked), (3, 3))


@pytest.mark.parametrize(
    "step",
    [
        lambda w: mt.optim.Adam([w]).step(),
        lambda w: mt.optim.RMSprop([w]).step(),
        lambda w: w.sub_(w.grad),
        lambda w: w.data.sub_(w.grad),
    ],
)
def test_a_step_that_would_fill_in_zeros_is_refused(step):
    w = diagonal(mt)
    w.grad = mt.ones(3, 3)
    with mt.no_grad(), pytest.raises(RuntimeError, match="fill in the zeros"):
        step(w)
    assert w.to_dense().tolist() == (2 * mt.eye(3)).tolist()
