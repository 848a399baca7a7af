import dataclasses
from collections import OrderedDict, defaultdict, deque, namedtuple

import pytest
import torch.utils._pytree as theirs

import minitorch
from minitorch.utils import _pytree as ours

Point = namedtuple("Point", "x y")
TREES = [
    1,
    None,
    (),
    [1, (2, {"b": 3, "a": [4, None]}), "text"],
    Point(1, [2, 3]),
    OrderedDict(z=1, y=deque([2, 3], maxlen=4)),
    defaultdict(list, k=[1, 2]),
]


@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_a_tree_has_pytorchs_leaves_and_paths_and_is_rebuilt(tree):
    leaves, spec = ours.tree_flatten(tree)
    assert leaves == theirs.tree_leaves(tree) and spec.num_leaves == len(leaves)
    assert repr(ours.tree_unflatten(leaves, spec)) == repr(tree)
    paths = [[lib.keystr(p) for p, _ in lib.tree_leaves_with_path(tree)] for lib in (ours, theirs)]
    assert paths[0] == paths[1]
    assert [ours.key_get(tree, path) for path, _ in ours.tree_leaves_with_path(tree)] == leaves


@pytest.mark.parametrize(
    "use",
    [
        lambda p: p.tree_map(lambda a, b: (a, b), {"x": 1, "y": [2]}, {"y": [[3]], "x": 4}),
        lambda p: p.tree_map(len, [[1, 2], ([3],)], is_leaf=lambda x: x == [3] or x == [1, 2]),
        lambda p: p.tree_map_only(int, str, [1, 2.0]),
        lambda p: p.tree_map_only(lambda x: x > 1, str, [1, 2.0]),
        lambda p: p.tree_map_with_path(lambda path, x: p.keystr(path), {"a": Point(1, 2)}),
        lambda p: (p.tree_all_only(int, bool, [1, ""]), p.tree_any(bool, [0, ()])),
        lambda p: p._broadcast_to_and_flatten((0, None), p.tree_structure(([1, 2], {"a": 3}))),
        lambda p: p._broadcast_to_and_flatten([0, 1], p.tree_structure((1, 2))),
        lambda p: p.TreeSpec(list, None, [p.treespec_leaf()]) == p.tree_structure([1]),
    ],
)
def test_as_in_pytorch(use):
    assert use(ours) == use(theirs)


def test_registered_classes_and_an_ops_named_results_are_nodes():
    @dataclasses.dataclass
    class Pair:
        first: object
        second: object = None

    ours.register_dataclass(Pair)
    assert ours.tree_map(str, Pair([1])) == Pair(["1"])
    with pytest.raises(ValueError, match="already registered"):
        ours.register_dataclass(Pair)
    found = minitorch.utils._pytree.tree_map(minitorch.Tensor.tolist, minitorch.eye(2).max(0))
    assert (found.values, found.indices) == ([1, 1], [0, 1])


def test_structures_that_differ_are_refused():
    with pytest.raises(ValueError, match="expected a tree like"):
        ours.tree_map(max, [1, 2], [1])
    with pytest.raises(ValueError, match="has 2 leaves, but 1"):
        ours.tree_unflatten([1], ours.tree_structure([1, 2]))
