"""Collectives on tensors. Each checks its arguments, then gives its group a description and a body.

Roots are global ranks. A process outside the group returns at once. With `async_op` the result is
a `Work`, and otherwise None.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core.tensor import Tensor, from_array
from minitorch.distributed import groups
from minitorch.distributed.call import Call, Disagreement
from minitorch.distributed.groups import Group
from minitorch.distributed.process_group import ProcessGroup
from minitorch.distributed.reductions import ReduceOp, check_op
from minitorch.distributed.staging import check, describe, read, writing
from minitorch.distributed.work import Work, seconds

__all__ = [
    "all_gather", "all_gather_into_tensor", "all_gather_single", "all_reduce", "all_to_all",
    "all_to_all_single", "barrier", "broadcast", "gather", "monitored_barrier", "reduce",
    "reduce_scatter", "reduce_scatter_single", "reduce_scatter_tensor", "scatter",
]  # fmt: skip


def _issue(
    group: ProcessGroup, what: str, body: Callable[[Call], None], async_op: bool
) -> Work | None:
    return group.start(what, body) if async_op else group.run(what, body)


def _check_list(name: str, group: ProcessGroup, tensors: Any, written: bool) -> list[Tensor]:
    if not isinstance(tensors, list | tuple) or len(tensors) != group.size():
        got = len(tensors) if isinstance(tensors, list | tuple) else type(tensors).__name__
        raise ValueError(
            f"{name}: expected a list of {group.size()} tensors, one for each rank in the group, "
            f"but got {got}"
        )
    check(name, *tensors, written=written)
    return list(tensors)


def _check_alike(name: str, tensor: Tensor, listed: Sequence[Tensor]) -> None:
    for other in listed:
        if describe(other) != describe(tensor):
            raise ValueError(
                f"{name}: the list holds a {describe(other)} tensor where it needs the size and "
                f"dtype of the single one, {describe(tensor)}"
            )


def _roots_list(
    name: str, group: ProcessGroup, root: int, tensor: Tensor, tensors: Any, written: bool
) -> list[Tensor]:
    """The list that the root of a scatter or gather must give, and the others must not."""
    if group.rank() == root:
        listed = _check_list(name, group, tensors, written)
        _check_alike(name, tensor, listed)
        return listed
    if tensors:
        raise ValueError(
            f"{name}: only the root, rank {group.ranks[root]}, gives {name}_list. "
            f"Pass None on rank {group.job.rank}."
        )
    return []


def _check_whole(name: str, group: ProcessGroup, whole: Tensor, part: Tensor) -> None:
    if whole.dtype is not part.dtype or whole.numel() != group.size() * part.numel():
        raise ValueError(
            f"{name}: {describe(whole)} is not {group.size()} times {describe(part)}, "
            "one for each rank in the group"
        )


def _equal_parts(array: np.ndarray, count: int) -> list[np.ndarray]:
    return list(array.reshape(count, array.size // count))


def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: Any = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank has got here."""
    if not (found := groups.find("barrier", group)):
        return None
    limit = seconds("barrier", timeout, found.timeout)
    return (found.start if async_op else found.run)("barrier()", timeout=limit)


def monitored_barrier(
    group: Group = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    """The same as `barrier`, whose timeout also names the ranks that are missing."""
    barrier(group, timeout=timeout)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Copy the tensor of rank `src` into every other rank's."""
    if not (found := groups.find("broadcast", group)):
        return None
    root = groups.member("broadcast", found, src, group_src)
    check("broadcast", tensor, written=found.rank() != root)

    def body(call: Call) -> None:
        with writing([] if call.me == root else [tensor]) as arrays:
            call.broadcast(arrays[0] if arrays else read(tensor), root)

    return _issue(found, f"broadcast({describe(tensor)}, src={found.ranks[root]})", body, async_op)


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Combine the ranks' tensors, in place. Every rank gets the same bits."""
    if not (found := groups.find("all_reduce", group)):
        return None
    if isinstance(tensor, Tensor) and tensor.is_sparse:
        return _all_reduce_sparse(found, tensor, op, async_op)
    check("all_reduce", tensor, written=True)
    check_op("all_reduce", op, tensor.dtype)

    def body(call: Call) -> None:
        with writing([tensor], keep=True) as (array,):
            call.reduce(array, op)

    return _issue(found, f"all_reduce({describe(tensor)}, {op})", body, async_op)


def _all_reduce_sparse(
    group: ProcessGroup, tensor: Tensor, op: ReduceOp, async_op: bool
) -> Work | None:
    """Only the listed rows travel. The result is coalesced, and lists the rows of all ranks."""
    if op is not ReduceOp.SUM and not (op is ReduceOp.AVG and tensor.is_floating_point()):
        raise RuntimeError(f"all_reduce: sparse tensors take SUM, or AVG for floats, but not {op}")

    def body(call: Call) -> None:
        mine = tensor.detach().coalesce()
        pieces = call.all_gather_objects((read(mine.indices()), read(mine.values())))
        indices = from_array(np.concatenate([piece[0] for piece in pieces], axis=1))
        values = from_array(np.concatenate([piece[1] for piece in pieces]))
        values = values / call.size if op is ReduceOp.AVG else values
        total = ops.sparse_coo_tensor(indices, values, tensor.shape).coalesce()
        tensor._adopt(total.to(tensor.device))

    what = f"all_reduce({describe(tensor)} with {tensor.sparse_dim()} sparse dimension(s), {op})"
    return _issue(group, what, body, async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Combine the ranks' tensors into that of rank `dst`. The others stay as they are."""
    if not (found := groups.find("reduce", group)):
        return None
    root = groups.member("reduce", found, dst, group_dst)
    check("reduce", tensor, written=found.rank() == root)
    check_op("reduce", op, tensor.dtype)

    def body(call: Call) -> None:
        with writing([tensor] if call.me == root else [], keep=True) as arrays:
            call.reduce(arrays[0] if arrays else read(tensor).copy(), op, root)

    what = f"reduce({describe(tensor)}, dst={found.ranks[root]}, {op})"
    return _issue(found, what, body, async_op)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fill each rank's tensor with its item of the list that rank `src` gives."""
    if not (found := groups.find("scatter", group)):
        return None
    root = groups.root_or_first("scatter", found, src, group_src)
    check("scatter", tensor, written=True)
    inputs = _roots_list("scatter", found, root, tensor, scatter_list, written=False)

    def body(call: Call) -> None:
        with writing([tensor]) as (array,):
            call.exchange(dict(enumerate(map(read, inputs))), {root: array})

    return _issue(found, f"scatter({describe(tensor)}, src={found.ranks[root]})", body, async_op)


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Fill the list that rank `dst` gives with the ranks' tensors."""
    if not (found := groups.find("gather", group)):
        return None
    root = groups.root_or_first("gather", found, dst, group_dst)
    check("gather", tensor)
    outputs = _roots_list("gather", found, root, tensor, gather_list, written=True)

    def body(call: Call) -> None:
        with writing(outputs) as arrays:
            call.exchange({root: read(tensor).copy()}, dict(enumerate(arrays)))

    return _issue(found, f"gather({describe(tensor)}, dst={found.ranks[root]})", body, async_op)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill every rank's list with the ranks' tensors, which may differ in size."""
    if not (found := groups.find("all_gather", group)):
        return None
    check("all_gather", tensor)
    outputs = _check_list("all_gather", found, tensor_list, written=True)
    _check_alike("all_gather", tensor, [outputs[found.rank()]])

    def body(call: Call) -> None:
        with writing(outputs) as arrays:
            call.all_gather(read(tensor).copy(), arrays)

    return _issue(found, f"all_gather({', '.join(map(describe, outputs))})", body, async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill the output with the ranks' inputs, joined or stacked along dimension 0."""
    name = "all_gather_into_tensor"
    if not (found := groups.find(name, group)):
        return None
    check(name, input_tensor)
    check(name, output_tensor, written=True)
    _check_whole(name, found, output_tensor, input_tensor)

    def body(call: Call) -> None:
        with writing([output_tensor]) as (array,):
            call.all_gather(read(input_tensor).copy(), _equal_parts(array, call.size))

    return _issue(found, f"{name}({describe(input_tensor)})", body, async_op)


def _reduce_into(call: Call, output: Tensor, parts: list[np.ndarray], op: ReduceOp) -> None:
    parts[call.me] = parts[call.me].copy()
    call.reduce_parts(parts, op)
    with writing([output]) as (array,):
        array[...] = parts[call.me].reshape(array.shape)


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Combine item i of every rank's list into the output of rank i."""
    if not (found := groups.find("reduce_scatter", group)):
        return None
    check("reduce_scatter", output, written=True)
    check_op("reduce_scatter", op, output.dtype)
    inputs = _check_list("reduce_scatter", found, input_list, written=False)
    _check_alike("reduce_scatter", output, [inputs[found.rank()]])

    def body(call: Call) -> None:
        _reduce_into(call, output, [read(tensor) for tensor in inputs], op)

    return _issue(
        found, f"reduce_scatter({', '.join(map(describe, inputs))}, {op})", body, async_op
    )


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Combine the ranks' inputs, and give each rank its part along dimension 0."""
    name = "reduce_scatter_tensor"
    if not (found := groups.find(name, group)):
        return None
    check(name, input)
    check(name, output, written=True)
    check_op(name, op, output.dtype)
    _check_whole(name, found, input, output)

    def body(call: Call) -> None:
        _reduce_into(call, output, _equal_parts(read(input), call.size), op)

    return _issue(found, f"{name}({describe(output)}, {op})", body, async_op)


all_gather_single, reduce_scatter_single = all_gather_into_tensor, reduce_scatter_tensor


def _trade(call: Call, outputs: list[np.ndarray], inputs: list[np.ndarray]) -> None:
    """An all-to-all. The parts may differ in size, so the ranks compare each pair's first."""
    mine = [[f"{part.dtype}{list(part.shape)}" for part in parts] for parts in (inputs, outputs)]
    plans = call.all_gather_objects(mine)
    for i, (sent, _) in enumerate(plans):
        for j, (_, expected) in enumerate(plans):
            if sent[j] != expected[i]:
                raise Disagreement(
                    f"the ranks disagree about {call.what}: rank {call.ranks[i]} sends {sent[j]} "
                    f"to rank {call.ranks[j]}, which expects {expected[i]}"
                )
    if any(np.may_share_memory(output, input) for output in outputs for input in inputs):
        inputs = [input.copy() for input in inputs]
    call.exchange(dict(enumerate(inputs)), dict(enumerate(outputs)))


def all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Send input j of rank i to output i of rank j."""
    if not (found := groups.find("all_to_all", group)):
        return None
    inputs = _check_list("all_to_all", found, input_tensor_list, written=False)
    outputs = _check_list("all_to_all", found, output_tensor_list, written=True)

    def body(call: Call) -> None:
        with writing(outputs) as arrays:
            _trade(call, arrays, [read(tensor) for tensor in inputs])

    return _issue(found, "all_to_all()", body, async_op)


def _cuts(group: ProcessGroup, tensor: Tensor, sizes: Sequence[int] | None) -> list[int]:
    """Where each rank's rows start, but for the first rank's."""
    count, rows = group.size(), len(tensor)
    sizes = [rows // count] * count if sizes is None or not len(sizes) else list(map(int, sizes))
    if len(sizes) != count or sum(sizes) != rows or min(sizes) < 0:
        raise ValueError(
            f"all_to_all_single: the split sizes {sizes} do not cut {rows} rows into {count} parts"
        )
    return [sum(sizes[:i]) for i in range(1, count)]


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` on the parts of two tensors along dimension 0, which by default are equal."""
    if not (found := groups.find("all_to_all_single", group)):
        return None
    check("all_to_all_single", input)
    check("all_to_all_single", output, written=True)
    input_cuts = _cuts(found, input, input_split_sizes)
    output_cuts = _cuts(found, output, output_split_sizes)

    def body(call: Call) -> None:
        with writing([output]) as (array,):
            _trade(call, np.split(array, output_cuts), np.split(read(input), input_cuts))

    return _issue(found, "all_to_all_single()", body, async_op)
