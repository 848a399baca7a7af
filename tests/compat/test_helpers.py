"""The minor and private names that libraries call give PyTorch's answers."""

import json

import pytest
import torch
from oracle import check, check_raises

import minitorch


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize("initial", [None, 1])
@pytest.mark.parametrize("segments", [{"lengths": [2, 0, 3]}, {"offsets": [0, 1, 1, 4]}])
def test_segment_reduce(reduce, initial, segments):
    def reduced(t, x):
        given = {name: t.tensor(value) for name, value in segments.items()}
        return t.segment_reduce(x, reduce, initial=initial, **given).nan_to_num(7, 8, 9)

    check(reduced, (5, 2))


def test_each_row_may_have_its_own_segments():
    check(
        lambda t, x: t.segment_reduce(x, "max", lengths=t.tensor([[1, 3], [2, 2]]), axis=1),
        (2, 4, 3),
    )


def test_segments_must_cover_the_rows():
    check_raises(lambda t, x: t.segment_reduce(x, "sum", lengths=t.tensor([2, 2])), (5, 2))


def test_row_numbers_become_the_starts_of_rows():
    check(lambda t: t._convert_indices_from_coo_to_csr(t.tensor([0, 0, 2]), 4, out_int32=True))


def test_a_shape_as_a_tensor():
    check(lambda t, x: t._shape_as_tensor(x), (2, 3))


def test_a_function_can_tell_which_transforms_run():
    def answers(t):
        found = []

        def ask(x):
            inner = t._C._functorch
            found.append([level.key().name for level in inner.get_interpreter_stack() or ()])
            found.append((t._C._are_functorch_transforms_active(), inner.is_batchedtensor(x)))
            found.append(inner.is_functorch_wrapped_tensor(x))
            return x

        t.vmap(ask)(ask(t.ones(2)))
        return found

    assert answers(minitorch) == answers(torch)


def test_a_profile_says_that_it_records_and_keeps_metadata(tmp_path):
    with minitorch.profiler.profile() as profile:
        assert minitorch.autograd._profiler_enabled()
        profile.add_metadata("run", "first")
    assert not minitorch.autograd._profiler_enabled()
    profile.export_chrome_trace(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["run"] == "first"
