import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import assert_close, generators, leaf, normal, thread_counts

from minitorch._native import rows

sizes = st.sampled_from([1, 7, 3000])
widths = st.sampled_from([0, 1, 5, 32, 150])
counts = st.sampled_from([0, 1, 20, 5000])


@given(sizes, widths, counts, generators, thread_counts)
def test_scatter_add_sums_in_order(isa, size, width, count, rng, thread_count):
    table, indices = normal(rng, size, width), rng.integers(0, size, count)
    values, expected = normal(rng, count, width), table.copy()
    with threads(thread_count):
        rows.scatter_add(table, indices, values, -0.5)
    np.add.at(expected, indices, -0.5 * values)
    assert np.array_equal(table, expected)


@given(
    sizes | st.sampled_from([2048, 2049, 10**6, 2**63 - 1]),
    widths,
    counts,
    generators,
    thread_counts,
)
def test_coalesce(isa, size, width, count, rng, thread_count):
    indices = rng.choice(np.append(rng.integers(0, size, count), size - 1), count)
    values = normal(rng, count, width)
    distinct, sums = np.empty_like(indices), dirty(count, width)
    with threads(thread_count):
        found = rows.coalesce(size, indices, values, distinct, sums)
    expected_rows, places = np.unique(indices, return_inverse=True)
    expected = np.zeros((len(expected_rows), width), np.float32)
    np.add.at(expected, places, values)
    assert np.array_equal(distinct[:found], expected_rows)
    assert np.array_equal(sums[:found], expected)


@pytest.mark.parametrize(
    ("name", "kernel", "options", "state_names"),
    [
        ("Adagrad", rows.adagrad, {"lr_decay": 0.1}, ["sum"]),
        ("SparseAdam", rows.adam, {"betas": (0.8, 0.9)}, ["exp_avg", "exp_avg_sq"]),
    ],
)
@settings(max_examples=15)
@given(st.sampled_from([1, 5, 32]), st.booleans(), generators, thread_counts)
def test_steps_match_pytorch(isa, name, kernel, options, state_names, width, maximize, rng, count):
    table = normal(rng, 2000, width)
    reference, states = leaf(table), [np.zeros_like(table) for _ in state_names]
    oracle = getattr(torch.optim, name)([reference], 0.05, eps=0.01, maximize=maximize, **options)
    for step in range(1, 5):
        indices = np.unique(rng.integers(0, len(table), 1000))
        grad = normal(rng, len(indices), width)
        with torch.sparse.check_sparse_tensor_invariants():
            reference.grad = torch.sparse_coo_tensor(
                torch.tensor(indices[None]), torch.tensor(grad).double(), table.shape
            )
            oracle.step()
        with threads(count):
            kernel(
                table,
                indices,
                grad,
                step,
                *states,
                0.05,
                maximize,
                *np.ravel(*options.values()),
                0.01,
            )
        assert_close(table, reference)
        for state, key in zip(states, state_names, strict=True):
            assert_close(state, oracle.state[reference][key])


@pytest.mark.parametrize("index", [-1, 4])
def test_a_bad_index_is_refused_before_any_write(index):
    table, values = np.zeros((4, 3), np.float32), np.ones((2, 3), np.float32)
    indices = np.array([0, index])
    for call in [
        lambda: rows.scatter_add(table, indices, values, 1),
        lambda: rows.coalesce(4, indices, values, indices.copy(), values.copy()),
        lambda: rows.adagrad(table, indices, values, 1, table.copy(), 1, False, 0, 0),
        lambda: rows.adam(table, indices, values, 1, *dirty(2, 4, 3), 1, False, 0.9, 0.9, 0),
    ]:
        with pytest.raises(
            IndexError, match=f"index {index} is out of range for a table of 4 rows"
        ):
            call()
    assert not table.any()
    assert values.all()


def test_steps_refuse_repeated_rows():
    with pytest.raises(ValueError, match="sorted and distinct"):
        rows.adagrad(dirty(4, 3), np.array([1, 1]), dirty(2, 3), 1, dirty(4, 3), 1, False, 0, 0)
