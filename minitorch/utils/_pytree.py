"""Trees of containers, taken apart into their leaves and put together again.

Tuples, lists, dicts, deques, named tuples and registered classes are nodes. All else is a leaf.
"""

import dataclasses
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

PyTree = Any
Context = Any  # what a node needs beside its children, such as a dict's keys
FlattenFunc = Callable[[PyTree], tuple[list[Any], Context]]
UnflattenFunc = Callable[[Iterable[Any], Context], PyTree]
IsLeaf = Callable[[PyTree], bool] | None


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    idx: int

    def __str__(self) -> str:
        return f"[{self.idx}]"

    def get(self, node: Any) -> Any:
        return node[self.idx]


@dataclasses.dataclass(frozen=True)
class MappingKey:
    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, node: Any) -> Any:
        return node[self.key]


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, node: Any) -> Any:
        return getattr(node, self.name)


KeyEntry = SequenceKey | MappingKey | GetAttrKey
KeyPath = tuple[KeyEntry, ...]
FlattenWithKeysFunc = Callable[[PyTree], tuple[list[tuple[KeyEntry, Any]], Context]]


class NodeDef(NamedTuple):
    type: Any
    flatten_fn: FlattenFunc
    unflatten_fn: UnflattenFunc
    flatten_with_keys_fn: FlattenWithKeysFunc | None


SUPPORTED_NODES: dict[Any, NodeDef] = {}


def register_pytree_node(
    cls: Any,
    flatten_fn: FlattenFunc,
    unflatten_fn: UnflattenFunc,
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Callable[[Context], Any] | None = None,
    from_dumpable_context: Callable[[Any], Context] | None = None,
    flatten_with_keys_fn: FlattenWithKeysFunc | None = None,
) -> None:
    """Makes the instances of `cls` nodes.

    `flatten_fn(node)` gives `(children, context)`, and `unflatten_fn(children, context)` the node.
    The arguments about serialization have no effect, since a `TreeSpec` is only ever pickled.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as a pytree node")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)


_register_pytree_node = register_pytree_node


def _deregister_pytree_node(cls: type) -> None:
    del SUPPORTED_NODES[cls]


def _register(
    cls: Any,
    flatten: FlattenFunc,
    unflatten: UnflattenFunc,
    keys: Callable[[PyTree], Iterable[KeyEntry]],
) -> None:
    def flatten_with_keys(node: PyTree) -> tuple[list[tuple[KeyEntry, Any]], Context]:
        children, context = flatten(node)
        return list(zip(keys(node), children, strict=True)), context

    register_pytree_node(cls, flatten, unflatten, flatten_with_keys_fn=flatten_with_keys)


def register_dataclass(cls: Any, *, serialized_type_name: str | None = None) -> None:
    """Makes a dataclass a node, whose children are the fields that are not None."""
    names = [field.name for field in dataclasses.fields(cls) if field.init]

    def filled(node: Any) -> list[str]:
        return [name for name in names if getattr(node, name) is not None]

    _register(
        cls,
        lambda node: ([getattr(node, name) for name in filled(node)], filled(node)),
        lambda children, keys: cls(**dict.fromkeys(names) | _dict_unflatten(children, keys)),
        lambda node: map(GetAttrKey, filled(node)),
    )


def register_constant(cls: type) -> None:
    """Makes `cls` a node with no children, so that its instances are part of the structure."""
    _register(cls, lambda node: ([], node), lambda _, node: node, lambda _: ())


def _dict_flatten(node: dict[Any, Any]) -> tuple[list[Any], Context]:
    return list(node.values()), list(node)


def _dict_unflatten(children: Iterable[Any], keys: Context) -> dict[Any, Any]:
    return dict(zip(keys, children, strict=True))


def _positions(node: Sequence[Any]) -> Iterable[KeyEntry]:
    return map(SequenceKey, range(len(node)))


def _keys(node: dict[Any, Any]) -> Iterable[KeyEntry]:
    return map(MappingKey, node)


def _dict_flatten_with_keys(node: dict[Any, Any]) -> tuple[list[tuple[KeyEntry, Any]], Context]:
    return list(zip(_keys(node), node.values(), strict=True)), list(node)


_register(tuple, lambda node: (list(node), None), lambda items, _: tuple(items), _positions)
_register(list, lambda node: (list(node), None), lambda items, _: list(items), _positions)
_register(deque, lambda node: (list(node), node.maxlen), deque, _positions)
_register(dict, _dict_flatten, _dict_unflatten, _keys)
_register(OrderedDict, _dict_flatten, lambda *parts: OrderedDict(_dict_unflatten(*parts)), _keys)
_register(
    defaultdict,
    lambda node: (list(node.values()), [node.default_factory, list(node)]),
    lambda items, context: defaultdict(context[0], _dict_unflatten(items, context[1])),
    _keys,
)
_register(  # it stands for all the named tuples
    namedtuple,
    lambda node: (list(node), type(node)),
    lambda items, cls: tuple.__new__(cls, items),
    lambda node: map(GetAttrKey, node._fields),
)


def is_namedtuple_class(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")


def is_namedtuple_instance(value: Any) -> bool:
    return is_namedtuple_class(type(value))


def is_namedtuple(value: Any) -> bool:
    return is_namedtuple_class(value) or is_namedtuple_instance(value)


def _get_node_type(tree: PyTree) -> Any:
    cls = type(tree)
    return namedtuple if cls not in SUPPORTED_NODES and is_namedtuple_class(cls) else cls


def tree_is_leaf(tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    return _get_node_type(tree) not in SUPPORTED_NODES or bool(is_leaf and is_leaf(tree))


class TreeSpec:
    """The structure of a tree, without its leaves. A leaf's `type` is None."""

    def __init__(self, type: Any, context: Context, children_specs: Iterable["TreeSpec"]) -> None:
        self.type, self.context, self.children_specs = type, context, list(children_specs)
        self.num_children = len(self.children_specs)
        self.num_nodes: int = 1 + sum(child.num_nodes for child in self.children_specs)
        self.num_leaves: int = (type is None) + sum(c.num_leaves for c in self.children_specs)

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list["TreeSpec"]:
        return list(self.children_specs)

    def child(self, index: int) -> "TreeSpec":
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"{self} has {self.num_leaves} leaves, but {len(leaves)} were given")
        return self._filled(iter(leaves))

    def _filled(self, leaves: Iterator[Any]) -> PyTree:
        if self.is_leaf():
            return next(leaves)
        children = [child._filled(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: PyTree) -> list[PyTree]:
        """The parts of `tree` that lie where this structure has its leaves."""
        if self.is_leaf():
            return [tree]
        pairs = zip(self.children_specs, self._children_of(tree), strict=True)
        return [part for spec, child in pairs for part in spec.flatten_up_to(child)]

    def _children_of(self, tree: PyTree) -> list[PyTree]:
        kind = _get_node_type(tree)
        if {kind, self.type} <= {dict, OrderedDict, defaultdict}:  # their order does not matter
            keys = self.context[1] if self.type is defaultdict else self.context
            if set(keys) == set(tree):
                return [tree[key] for key in keys]
        elif kind == self.type:
            children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
            if len(children) == self.num_children and context == self.context:
                return children
        raise ValueError(f"expected a tree like {self}, but got {tree_structure(tree)}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        if self.is_leaf():
            return "*"
        return f"TreeSpec({self.type.__name__}, {self.context}, {self.children_specs})"


class LeafSpec(TreeSpec):
    def __init__(self) -> None:
        super().__init__(None, None, ())


def treespec_leaf() -> TreeSpec:
    return LeafSpec()


def tree_flatten(tree: PyTree, is_leaf: IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves from left to right, and the structure that `tree_unflatten` puts them back in."""
    leaves: list[Any] = []
    return leaves, _collect(tree, is_leaf, leaves)


def _collect(tree: PyTree, is_leaf: IsLeaf, leaves: list[Any]) -> TreeSpec:
    if tree_is_leaf(tree, is_leaf):
        leaves.append(tree)
        return LeafSpec()
    kind = _get_node_type(tree)
    children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    return TreeSpec(kind, context, [_collect(child, is_leaf, leaves) for child in children])


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    """The tree with that structure and those leaves."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"tree_unflatten: expected a TreeSpec, but got {type(treespec).__name__}")
    return treespec.unflatten(leaves)


def tree_leaves(tree: PyTree, is_leaf: IsLeaf = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_iter(tree: PyTree, is_leaf: IsLeaf = None) -> Iterator[Any]:
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: PyTree, **kwargs: PyTree) -> list[Any]:
    return tree_leaves((args, kwargs))


def tree_structure(tree: PyTree, is_leaf: IsLeaf = None) -> TreeSpec:
    return tree_flatten(tree, is_leaf)[1]


def tree_map(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    """The tree of `func(leaf, ...)`, which also gets what each of `rests` has in that place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)))


def tree_map_(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    """As `tree_map`, for what `func` does to the leaves. It returns `tree` itself."""
    tree_map(func, tree, *rests, is_leaf=is_leaf)
    return tree


def _test_for(kind: Any) -> Callable[[Any], bool]:
    """`kind` is what `isinstance` takes, or a predicate."""
    if callable(kind) and not isinstance(kind, type):
        return kind
    return lambda leaf: isinstance(leaf, kind)


def tree_map_only(
    kind: Any, /, func: Callable[[Any], Any], tree: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    """As `tree_map`, on the leaves of a type, or those that a predicate picks."""
    is_chosen = _test_for(kind)
    return tree_map(lambda leaf: func(leaf) if is_chosen(leaf) else leaf, tree, is_leaf=is_leaf)


def tree_map_only_(
    kind: Any, /, func: Callable[[Any], Any], tree: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    tree_map_only(kind, func, tree, is_leaf)
    return tree


def tree_all(pred: Callable[[Any], bool], tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Callable[[Any], bool], tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_all_only(
    kind: Any, /, pred: Callable[[Any], bool], tree: PyTree, is_leaf: IsLeaf = None
) -> bool:
    return all(map(pred, filter(_test_for(kind), tree_leaves(tree, is_leaf))))


def tree_any_only(
    kind: Any, /, pred: Callable[[Any], bool], tree: PyTree, is_leaf: IsLeaf = None
) -> bool:
    return any(map(pred, filter(_test_for(kind), tree_leaves(tree, is_leaf))))


def tree_leaves_with_path(tree: PyTree, is_leaf: IsLeaf = None) -> list[tuple[KeyPath, Any]]:
    """Each leaf, after the keys that lead to it."""
    if tree_is_leaf(tree, is_leaf):
        return [((), tree)]
    flatten = SUPPORTED_NODES[_get_node_type(tree)].flatten_with_keys_fn
    if flatten is None:
        raise ValueError(f"{type(tree)} was registered without a flatten_with_keys_fn")
    return [
        ((key, *path), leaf)
        for key, child in flatten(tree)[0]
        for path, leaf in tree_leaves_with_path(child, is_leaf)
    ]


def tree_flatten_with_path(
    tree: PyTree, is_leaf: IsLeaf = None
) -> tuple[list[tuple[KeyPath, Any]], TreeSpec]:
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    """As `tree_map`, and `func` gets the leaf's path first."""
    paths = (path for path, _ in tree_leaves_with_path(tree, is_leaf))
    return tree_map(lambda *leaves: func(next(paths), *leaves), tree, *rests, is_leaf=is_leaf)


def keystr(path: KeyPath) -> str:
    """A path as Python spells it: `['layers'][0].bias`."""
    return "".join(map(str, path))


def key_get(tree: PyTree, path: KeyPath) -> Any:
    for key in path:
        tree = key.get(tree)
    return tree


def _broadcast_to_and_flatten(
    tree: PyTree, treespec: TreeSpec, is_leaf: IsLeaf = None
) -> list[Any] | None:
    """A value for each leaf of `treespec`, where a leaf of `tree` stands for all under it.

    None if the structures do not match.
    """
    values, prefix = tree_flatten(tree, is_leaf)
    try:
        parts = prefix.flatten_up_to(treespec.unflatten([0] * treespec.num_leaves))
    except ValueError:
        return None
    return [value for value, part in zip(values, parts, strict=True) for _ in tree_leaves(part)]
