"""In a list, a tensor of one element is a number."""

import collections

import pytest
from oracle import check

import minitorch as mt

USES = {
    "data": lambda t, x, items: t.tensor(items),
    "nested": lambda t, x, items: t.tensor([items, items]),
    "after_a_number": lambda t, x, items: t.tensor([0.5, *items]),
    "deque": lambda t, x, items: t.tensor(collections.deque(items)),
    "as_tensor": lambda t, x, items: t.as_tensor(items),
    "constructor": lambda t, x, items: t.Tensor(items),
    "new_tensor": lambda t, x, items: x.new_tensor(items),
    "index": lambda t, x, items: x[:, items],
    "long_index": lambda t, x, items: x[items * 20],
    "two_indices": lambda t, x, items: x[items, items],
    "size": lambda t, x, items: t.zeros(items),
    "Size": lambda t, x, items: repr(t.Size(items)),
    "split": lambda t, x, items: x.split([*items, 1]),
    "pad": lambda t, x, items: t.nn.functional.pad(x, items),
    "lengths": lambda t, x, items: t.nn.utils.rnn.pack_padded_sequence(x, items)[:2],
    "sparse": lambda t, x, items: t.sparse_coo_tensor([items], items),
}


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("name", USES)
def test_one_element_tensors_are_numbers(name, shape):
    operand = (4, 2, 2) if name == "lengths" else (4, 3, 2)
    check(lambda t, x: USES[name](t, x, [t.full(shape, 2), t.full(shape, 1)]), operand)


def test_the_items_decide_on_the_dtype():
    check(lambda t: t.tensor([t.ones(1).double(), t.ones(1, requires_grad=True)]))
    check(lambda t: t.tensor([t.ones(1).half(), t.tensor([2])]))
    check(lambda t: t.tensor([t.tensor([True]), t.tensor([False])]))


def test_a_longer_tensor_in_a_list_is_refused():
    with pytest.raises(ValueError, match="use stack"):
        mt.tensor([mt.ones(2), mt.ones(2)])
