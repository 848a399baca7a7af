import itertools
import time

import numpy as np
from harness import DTYPES, LAST, RANK, RANKS, SIZE, run_checks, same, same_on_all_ranks, values
from pytest import raises

import minitorch as torch
import minitorch.distributed as dist
from minitorch.distributed import ReduceOp

REFERENCES = {
    ReduceOp.SUM: np.sum,
    ReduceOp.PRODUCT: np.prod,
    ReduceOp.MIN: np.min,
    ReduceOp.MAX: np.max,
    ReduceOp.AVG: np.mean,
}


def reduced(op, tensors):
    result = REFERENCES[op](np.array([tensor.double().numpy() for tensor in tensors]), axis=0)
    return torch.tensor(np.asarray(result)).to(tensors[0].dtype)


def finish(work, async_op):
    assert (work is not None) == async_op
    if async_op:
        assert work.wait() and work.is_completed()


def every_collective(shape, dtype, hold=lambda tensor: tensor, async_op=False):
    """`hold` gives a tensor the strides or the format that this rank keeps it in."""

    def call(function, *args, **kwargs):
        finish(function(*args, **kwargs, async_op=async_op), async_op)

    def blank(shape=shape):
        return hold(values(99, shape, dtype))

    table = [[values(10 * i + j, shape, dtype) for j in RANKS] for i in RANKS]
    firsts, column = [row[0] for row in table], [row[RANK] for row in table]
    row = [hold(tensor.clone()) for tensor in table[RANK]]

    call(dist.broadcast, x := hold(firsts[RANK].clone()), LAST)
    same(x, firsts[LAST])
    for op in REFERENCES:
        if op is ReduceOp.AVG and dtype is torch.bool:
            continue
        call(dist.all_reduce, x := hold(firsts[RANK].clone()), op)
        same(x, reduced(op, firsts))
        call(dist.reduce, x := hold(firsts[RANK].clone()), LAST, op)
        same(x, reduced(op, firsts) if RANK == LAST else firsts[RANK])
        call(dist.reduce_scatter, x := blank(), row, op)
        same(x, reduced(op, column))
    call(dist.scatter, x := blank(), row if RANK == LAST else None, LAST)
    same(x, table[LAST][RANK])
    call(dist.gather, row[0], xs := [blank() for _ in RANKS if RANK == LAST], LAST)
    if RANK == LAST:
        same(torch.stack([x.to_dense() for x in xs]), torch.stack(firsts))
    call(dist.all_gather, xs := [blank() for _ in RANKS], row[0])
    same(torch.stack([x.to_dense() for x in xs]), torch.stack(firsts))
    call(dist.all_to_all, xs := [blank() for _ in RANKS], row)
    same(torch.stack([x.to_dense() for x in xs]), torch.stack(column))

    call(dist.all_gather_into_tensor, x := blank((SIZE, *shape)), row[0])
    same(x, torch.stack(firsts))
    call(dist.reduce_scatter_tensor, x := blank(), hold(torch.stack(table[RANK])))
    same(x, reduced(ReduceOp.SUM, column))
    call(dist.all_to_all_single, x := blank((SIZE, *shape)), hold(torch.stack(table[RANK])))
    same(x, torch.stack(column))
    call(dist.barrier)
    for given, original in zip(row, table[RANK], strict=True):
        same(given, original)


def check_complex_and_unsigned():
    dist.all_reduce(z := torch.tensor([RANK + 1j, 2j]), ReduceOp.AVG)
    same(z, torch.tensor([LAST / 2 + 1j, 2j]))
    dist.broadcast(z := torch.tensor(RANK * 1j, dtype=torch.complex128), LAST)
    same(z, torch.tensor(LAST * 1j, dtype=torch.complex128))
    with raises(RuntimeError, match="cannot combine"):
        dist.all_reduce(z, ReduceOp.MAX)
    every_collective((3, 5), torch.uint32)


def check_every_dtype():
    for dtype in DTYPES:
        every_collective((3, 5), dtype)


def check_scalars_and_empty_tensors():
    every_collective((), torch.float32)
    every_collective((0, 3), torch.int64)


def check_async():
    every_collective((3, 5), torch.float32, async_op=True)


def check_one_ranks_transposed():
    def transposed(tensor):
        return tensor.transpose(0, -1).contiguous().transpose(0, -1)

    for odd_one in {0, LAST}:
        every_collective((3, 5), torch.float32, transposed if odd_one == RANK else torch.clone)


def check_different_formats():
    def blocked(x):
        return x.to_opaque("nChw16c" if x.ndim == 4 else "nCdhw16c")

    def convolved(x):  # strided, with blocked storage
        if x.ndim != 4:
            return x
        result = torch.conv2d(x, torch.eye(17).reshape(17, 17, 1, 1))
        assert result.format == "nChw16c"
        return result

    holds = [blocked, torch.clone, convolved, lambda x: x.to_opaque("plain")]
    for shift in (0, 2):
        every_collective((2, 17, 3, 2), torch.float32, holds[(RANK + shift) % 4])


def check_large_reductions_give_all_ranks_the_same_bits():
    parts = [np.random.default_rng(rank).standard_normal(700_001, np.float32) for rank in RANKS]
    dist.all_reduce(x := torch.tensor(parts[RANK]))
    np.testing.assert_allclose(x.numpy(), np.sum(parts, axis=0), atol=1e-5)
    same_on_all_ranks(x)


def check_special_values():
    dist.all_reduce(x := torch.tensor(256.0 if RANK == 0 else 1.0, dtype=torch.bfloat16))
    same(x, torch.tensor(256.0 + LAST).bfloat16())  # rounded once
    dist.all_reduce(x := torch.tensor(torch.nan if RANK == LAST else 1.0), ReduceOp.MAX)
    assert x.isnan()
    dist.all_reduce(x := torch.tensor(-127, dtype=torch.int8), ReduceOp.AVG)
    assert x.item() == -127
    dist.all_reduce(x := torch.tensor(1 << RANK), ReduceOp.BOR)
    assert x.item() == 2**SIZE - 1


def check_uneven_parts():
    outputs = [torch.empty(rank) for rank in RANKS]
    dist.all_gather(outputs, torch.full((RANK,), float(RANK)))
    assert [output.tolist() for output in outputs] == [[rank] * rank for rank in RANKS]
    sizes = [RANK + rank for rank in RANKS]
    output = torch.empty(sum(sizes), 2)
    dist.all_to_all_single(output, torch.full_like(output, RANK), sizes, sizes)
    assert output[:, 1].tolist() == [rank for rank in RANKS for _ in range(RANK + rank)]


def check_sparse_all_reduce():
    parts = [torch.sparse_coo_tensor([[r, 5, 5]], values(r, (3, 2)), (7, 2)) for r in RANKS]
    expected = sum(part.to_dense() for part in parts)
    dist.all_reduce(parts[RANK])
    assert parts[RANK].indices().tolist() == [[*RANKS, 5]]
    same(parts[RANK].to_dense(), expected)


def check_async_calls_finish_unattended_and_in_order():
    x = torch.ones(100_000)
    works = [dist.all_reduce(x, async_op=True) for _ in range(3)]
    for _ in range(3000):
        if x[-1] == SIZE**3:
            break
        time.sleep(0.01)
    assert x[-1] == SIZE**3
    dist.all_reduce(x)
    assert all(work.is_completed() for work in works) and (x == SIZE**4).all()


def check_objects():
    items = [{"rank": rank, "tensor": [rank] * 1000 * rank} for rank in RANKS]
    dist.all_gather_object(gathered := [None] * SIZE, items[RANK])
    assert gathered == items
    dist.gather_object(items[RANK], gathered := [None] * SIZE if RANK == LAST else None, LAST)
    assert gathered == (items if RANK == LAST else None)
    dist.broadcast_object_list(shared := [RANK, values(RANK)], LAST)
    assert shared[0] == LAST
    same(shared[1], values(LAST))
    dist.scatter_object_list(mine := [None], items if RANK == 0 else None)
    assert mine == [items[RANK]]


def check_subgroups():
    for count in range(1, SIZE + 1):
        for members in itertools.combinations(RANKS, count):
            group, root, inside = dist.new_group(members[::-1]), members[-1], RANK in members
            assert dist.get_rank(group) == (members.index(RANK) if inside else -1)
            assert dist.get_world_size(group) == (count if inside else -1)
            dist.all_reduce(x := values(RANK), group=group)
            same(x, sum(map(values, members)) if inside else values(RANK))
            dist.broadcast(x := values(RANK), root, group)
            same(x, values(root if inside else RANK))
            dist.reduce(x := values(RANK), root, group=group)
            same(x, sum(map(values, members)) if root == RANK else values(RANK))
            parts = [values(10 + rank) for rank in members] if root == RANK else None
            dist.scatter(x := values(RANK), parts, root, group)
            same(x, values(10 + RANK if inside else RANK))
            assert (dist.barrier(group, async_op=True) is None) != inside
            dist.barrier(group)
            if inside:
                assert dist.get_process_group_ranks(group) == list(members)
                assert dist.get_global_rank(group, count - 1) == root
                assert dist.get_group_rank(group, root) == count - 1
            dist.destroy_process_group(group)


def check_bad_arguments():
    x = torch.zeros(2)
    for parts in (None, [x] * (SIZE + 1)):
        with raises(ValueError, match=f"list of {SIZE} tensors"):
            dist.scatter(x, parts, RANK)
    for odd_one in (torch.zeros(3), x.long()):
        with raises(ValueError, match=r"size and dtype.*float32\[2\]"):
            dist.scatter(x, [x] * LAST + [odd_one], RANK)
    if SIZE > 1:
        with raises(ValueError, match="only the root"):
            dist.scatter(x, [x] * SIZE, (RANK + 1) % SIZE)
    with raises(ValueError, match=f"global rank {SIZE} is not among"):
        dist.broadcast(x, SIZE)
    with raises(ValueError, match="distinct"):
        dist.new_group([0, 0])
    with raises(TypeError, match="expected a Tensor"):
        dist.all_reduce(3.0)
    with raises(TypeError, match="ReduceOp"):
        dist.all_reduce(x, "sum")
    with raises(RuntimeError, match="cannot combine"):
        dist.all_reduce(x, ReduceOp.BAND)
    with raises(RuntimeError, match="single memory location"):
        dist.all_reduce(x.expand(2, 2))
    with raises(ValueError, match="split sizes"):
        dist.all_to_all_single(x, x, [3] * SIZE)
    with raises(ValueError, match="twice"):
        dist.init_process_group()


def check_disagreements_raise_on_every_rank():
    if SIZE == 1:
        return
    x, odd = values(RANK), RANK == LAST
    with raises(dist.DistBackendError, match=r"rank 0: all_reduce\(float32\[3, 5\](.|\n)*\[5, 3\]"):
        dist.all_reduce(x.reshape(5, 3) if odd else x)
    with raises(RuntimeError, match="int32"):
        dist.all_reduce(x.int() if odd else x, async_op=True).wait()
    with raises(RuntimeError, match="MAX"):
        dist.all_reduce(x, ReduceOp.MAX if odd else ReduceOp.SUM)
    with raises(RuntimeError, match="barrier"):
        dist.barrier() if odd else dist.broadcast(x, 0)
    with raises(RuntimeError, match=f"src={LAST}"):
        dist.broadcast(x, RANK)
    with raises(RuntimeError, match="new_group"):
        dist.new_group([RANK])
    with raises(RuntimeError, match=rf"rank {LAST} sends float32\[2\] to rank 0"):
        dist.all_to_all_single(torch.zeros(SIZE), torch.zeros(SIZE * (1 + odd)))
    same(x, values(RANK))
    dist.all_reduce(x)
    same(x, sum(map(values, RANKS)))


def check_a_second_initialisation():
    dist.destroy_process_group()
    with raises(ValueError, match="init_process_group"):
        dist.barrier()
    dist.init_process_group("nccl", rank=RANK, world_size=SIZE)
    assert dist.get_backend() == "nccl"
    dist.all_reduce(x := torch.ones(()))
    assert x == SIZE


run_checks(globals())
