"""Optimizers on the sparse gradients of an embedding."""

import pytest
import torch
from oracle import assert_same, make_operands

import minitorch

LOOKUPS = [[3, 1, 3, 7], [], [0, 7, 7, 7, 2], [9], [1, 3, 4]]
CASES = [
    ("SGD", {}),
    ("SGD", {"maximize": True}),
    ("SGD", {"momentum": 0.9, "dampening": 0.2}),
    ("SGD", {"momentum": 0.5, "nesterov": True, "maximize": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.3, "initial_accumulator_value": 0.2, "maximize": True}),
    ("SparseAdam", {}),
    ("SparseAdam", {"betas": (0.5, 0.6), "eps": 0.1, "maximize": True}),
]


def backward(lib, table, bias, rows):
    found = lib.nn.functional.embedding(lib.tensor(rows, dtype=lib.long), table, sparse=True)
    (found + bias).sin().sum().backward()


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("set_to_none", [True, False])
def test_steps_and_state(name, options, dtype, set_to_none):
    def run(lib):
        table, bias = make_operands(lib, [(10, 5), (5,)], dtype)
        params, history = [table] if name == "SparseAdam" else [table, bias], []
        optimizer = getattr(lib.optim, name)(params, lr=0.1, **options)
        for step, rows in enumerate(LOOKUPS):
            optimizer.zero_grad(set_to_none)
            backward(lib, table, bias, rows)
            optimizer.step()
            history.append([p.detach().clone() for p in params])
            if step == 2:
                optimizer.load_state_dict(optimizer.state_dict())
        state = optimizer.state[table]
        return history, state, [getattr(value, "is_sparse", None) for value in state.values()]

    with torch.sparse.check_sparse_tensor_invariants():
        assert_same(run(minitorch), run(torch), 1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {"weight_decay": 0.1}) for name in ("SGD", "Adagrad")]
    + [(name, {}) for name in ("Adam", "AdamW", "RMSprop", "Adadelta", "NAdam", "SparseAdam")],
)
def test_a_refusal_changes_nothing(name, options):
    table, bias = make_operands(minitorch, [(10, 5), (5,)])
    order = [table, bias] if name == "SparseAdam" else [bias, table]
    optimizer = getattr(minitorch.optim, name)([{"params": p} for p in order], **options)
    backward(minitorch, table, bias, [1, 2])
    before = table.tolist(), bias.tolist(), repr(optimizer.state_dict())
    with pytest.raises(RuntimeError, match="gradient"):
        optimizer.step()
    assert (table.tolist(), bias.tolist(), repr(optimizer.state_dict())) == before
