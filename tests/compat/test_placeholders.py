"""Names that need only exist can be imported, subclassed and tested for. Using one raises."""

import abc
import functools
import importlib
import pickle
import re

import pytest
import torch

import minitorch
from minitorch.compat import named_dtypes
from minitorch.compat.placeholders import LISTED


def ours(name):
    return re.sub(r"^torch", "minitorch", name).replace("minitorchvision", "minitorch.vision")


QUESTIONS = [entry for entry in LISTED.values() if entry.endswith("?")]


@pytest.mark.parametrize("entry", QUESTIONS)
def test_a_listed_question_is_answered(entry):
    assert functools.reduce(getattr, entry[:-1].split(".")[1:], minitorch)() is False


@pytest.mark.parametrize("entry", [entry for entry in LISTED.values() if entry not in QUESTIONS])
def test_a_listed_name_raises_when_used(entry):
    module, _, name = entry.replace("*", "Anything").rpartition(".")
    found = getattr(importlib.import_module(ours(module)), name)

    class Child(found, abc.ABC):
        pass

    assert issubclass(Child, found) and not isinstance(minitorch.ones(1), found | None)
    for use in (found, Child, lambda: list(found), found.member):
        with pytest.raises(NotImplementedError, match=re.escape(f"{module}.{name}")):
            use()


def test_attributes_and_imports_give_one_class():
    by_attribute = minitorch.distributed.fsdp.wrap.ModuleWrapPolicy
    from minitorch.distributed.fsdp.wrap import ModuleWrapPolicy

    assert ModuleWrapPolicy is by_attribute


def test_what_is_not_listed_stays_missing():
    for owner, name in [
        (minitorch, "npu"),
        (minitorch.cuda, "absent"),
        (minitorch.ops, "torch_sparse"),
        (minitorch.fx, "__wrapped__"),
        (minitorch.fx.Proxy, "_fields"),
    ]:
        assert not hasattr(owner, name)


def test_an_error_can_be_caught():
    with pytest.raises(KeyError):
        try:
            raise KeyError
        except minitorch.jit.Error:
            pass


def test_decorators_for_compilers_change_nothing():
    for decorator in (minitorch.fx.wrap, minitorch._dynamo.allow_in_graph, minitorch.jit.interface):
        assert decorator(len) is len


def test_a_module_does_not_hide_the_function_of_its_name():
    from minitorch.autograd.gradcheck import gradcheck

    assert minitorch.autograd.gradcheck is gradcheck


@pytest.mark.parametrize("name", named_dtypes.__all__)
def test_a_named_dtype_has_a_size_and_limits_but_no_tensors(name):
    dtype, theirs = getattr(minitorch, name), getattr(torch, name)
    assert (str(dtype), dtype.itemsize) == (str(theirs), theirs.itemsize)
    assert pickle.loads(pickle.dumps(dtype)) is dtype
    if theirs.is_floating_point:
        for limit in ("min", "max", "tiny", "bits"):
            assert getattr(minitorch.finfo(dtype), limit) == getattr(torch.finfo(theirs), limit)
    x = minitorch.ones(4)
    for use in (x.to, x.view, x.type, lambda dtype: minitorch.zeros(2, dtype=dtype)):
        with pytest.raises(NotImplementedError, match=str(theirs)):
            use(dtype)
