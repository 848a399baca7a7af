"""Copies of tensors, and the classes and attributes that users give them."""

import copy
import pickle

import pytest
from oracle import check

import minitorch as mt


class Slotted(mt.Tensor):
    __slots__ = ("unit",)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def test_deepcopy_of_a_parameter_takes_its_own_values_alone():
    def program(t):
        parameter = t.nn.Parameter(t.arange(12.0).reshape(3, 4)[1:].t())
        parameter.grad = t.ones(4, 2)
        first, second = copy.deepcopy([parameter, parameter])
        return first, first is second, first.grad, first.stride(), first.untyped_storage().nbytes()

    check(program)


def test_deepcopy_of_a_plain_leaf_keeps_its_gradient():
    def program(t, x):
        x.grad = t.ones(3)
        twin, grad = copy.deepcopy([x, x.grad])
        return twin.grad, twin.grad is grad

    check(program, (3,))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_keeps_class_slots_and_attributes(duplicate):
    x = mt.ones(2).as_subclass(Slotted)
    x.unit, x.tag = "m", [1]
    twin = duplicate(x)
    assert (type(twin), twin.unit, twin.tag, twin.tolist()) == (Slotted, "m", [1], [1, 1])
    assert (twin.data_ptr() == x.data_ptr()) is (duplicate is copy.copy)


def test_a_pickle_keeps_channels_last():
    check(
        lambda t, x: pickled(x.to(memory_format=t.channels_last)).stride(), (2, 3, 4, 5), grad=False
    )


def test_gradients_and_writes_pass_through_as_subclass():
    def program(t, x):
        y = x * 1
        y.as_subclass(type("Mask", (t.Tensor,), {})).mul_(3)
        return y

    check(program, (3,))


def test_make_subclass_gives_a_leaf_on_the_same_memory():
    x = mt.ones(2)
    leaf = mt.Tensor._make_subclass(Slotted, x, True)
    assert (type(leaf), leaf.requires_grad, leaf.data_ptr()) == (Slotted, True, x.data_ptr())
    with pytest.raises(TypeError, match="subclass"):
        x.as_subclass(int)


@pytest.mark.parametrize("name", ["_offset", "_history", "format"])
def test_an_attribute_of_the_users_changes_nothing(name):
    def program(t, x):
        view = x[1:]
        setattr(view, name, 2)
        return view[1:] * getattr(view, name), getattr(copy.copy(view), name), view.storage_offset()

    check(program, (4,))


@pytest.mark.parametrize("name", ["_shape", "_key", "_order"])
def test_a_subclass_cannot_replace_what_ops_rely_on(name):
    parameter = mt.nn.Parameter(mt.ones(2))
    with pytest.raises(AttributeError, match="another name"):
        setattr(parameter, name, (7,))
    with pytest.raises(AttributeError, match="another name"):
        type("Custom", (mt.Tensor,), {name: (7,)})
    assert parameter.share_memory_().tolist() == [1, 1]


def test_a_protocol_that_ops_would_ignore_is_refused():
    name = "__torch_dispatch__"
    mixin = type("Mixin", (), {name: None})
    parameter, tensor = (type("Custom", (mixin, base), {}) for base in (mt.nn.Parameter, mt.Tensor))
    for make in (
        lambda: parameter(mt.ones(2)),
        lambda: tensor([1.0]),
        lambda: mt.ones(2).as_subclass(tensor),
        lambda: mt.Tensor._make_wrapper_subclass(tensor, (2,)),
    ):
        with pytest.raises(NotImplementedError, match=name):
            make()
    with pytest.raises(NotImplementedError, match=name):
        mt.ones(2) + mixin()
