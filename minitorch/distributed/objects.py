"""Collectives on any objects that pickle. Unpickling runs code, so ranks must trust each other."""

from typing import Any

from minitorch.distributed import groups
from minitorch.distributed.call import Call
from minitorch.distributed.groups import Group

__all__ = ["all_gather_object", "broadcast_object_list", "gather_object", "scatter_object_list"]


def _check_length(name: str, items: Any, count: int) -> None:
    if not isinstance(items, list) or len(items) != count:
        got = len(items) if isinstance(items, list) else type(items).__name__
        raise ValueError(
            f"{name}: expected a list of {count} items, one for each rank in the group, got {got}"
        )


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Fill every rank's list with the ranks' objects."""
    if found := groups.find("all_gather_object", group):
        _check_length("all_gather_object", object_list, found.size())
        object_list[:] = found.run("all_gather_object()", lambda call: call.all_gather_objects(obj))


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Fill the list that rank `dst` gives with the ranks' objects."""
    if not (found := groups.find("gather_object", group)):
        return
    root = groups.root_or_first("gather_object", found, dst, group_dst)
    if found.rank() == root:
        _check_length("gather_object", object_gather_list, found.size())
    elif object_gather_list:
        raise ValueError(f"gather_object: only rank {found.ranks[root]} gives a list. Pass None.")

    def body(call: Call) -> list[Any]:
        return call.exchange_objects({root: obj}, range(call.size if call.me == root else 0))

    gathered = found.run(f"gather_object(dst={found.ranks[root]})", body)
    if object_gather_list:
        object_gather_list[:] = gathered


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    """Fill every rank's list, all of one length, with the objects of rank `src`."""
    if not (found := groups.find("broadcast_object_list", group)):
        return
    root = groups.root_or_first("broadcast_object_list", found, src, group_src)

    def body(call: Call) -> None:
        if call.me == root:
            call.exchange_objects(dict.fromkeys(call.others, object_list), [])
        else:
            object_list[:] = call.exchange_objects({}, [root])[0]

    found.run(f"broadcast_object_list({len(object_list)} objects, src={found.ranks[root]})", body)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Put each rank's item of the list that rank `src` gives first in its output list."""
    name = "scatter_object_list"
    if not (found := groups.find(name, group)):
        return
    root = groups.root_or_first(name, found, src, group_src)
    if not scatter_object_output_list:
        raise ValueError(f"{name}: the output list needs room for one object. Pass [None].")
    sends = {}
    if found.rank() == root:
        _check_length(name, scatter_object_input_list, found.size())
        sends = dict(enumerate(scatter_object_input_list or ()))
    what = f"{name}(src={found.ranks[root]})"
    scatter_object_output_list[:1] = found.run(what, lambda c: c.exchange_objects(sends, [root]))
