"""Point-to-point calls, and how ranks wait."""

import time
from datetime import timedelta

from harness import DTYPES, LAST, RANK, RANKS, SIZE, run_checks, same, values
from pytest import raises

import minitorch as torch
import minitorch.distributed as dist
from minitorch.core.runtime import available_cores
from minitorch.distributed import transfers

NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE


def check_ranks_share_the_cores():
    assert torch.get_num_threads() == max(1, available_cores() // SIZE)


def check_a_ring():
    for dtype in DTYPES:
        for shape in ((), (0,), (300, 200)):
            x = values(99, shape, dtype)
            works = [dist.irecv(x, PREVIOUS), dist.isend(values(RANK, shape, dtype), NEXT)]
            assert all(work.wait() and work.is_completed() for work in works)
            same(x, values(PREVIOUS, shape, dtype))


def check_tags_and_batches():
    first, second = values(99), values(99)
    operations = [
        dist.P2POp(dist.isend, values(1), NEXT, tag=1),
        dist.P2POp(dist.isend, values(2), NEXT, tag=2),
        dist.P2POp(dist.irecv, second, PREVIOUS, tag=2),
        dist.P2POp(dist.irecv, first, PREVIOUS, tag=1),
    ]
    works = dist.batch_isend_irecv(operations)
    dist.barrier()
    assert all(work.wait() for work in works)
    same(torch.stack([first, second]), torch.stack([values(1), values(2)]))


def check_blocked_tensors():
    x, sent = values(99, (1, 17, 2, 2)).to_opaque("nChw16c"), values(RANK, (1, 17, 2, 2))
    dist.isend(sent.to_opaque("nChw16c") if RANK % 2 else sent, NEXT)
    dist.recv(x, PREVIOUS)
    same(x, values(PREVIOUS, (1, 17, 2, 2)))


def check_any_sender_in_a_subgroup():
    members = list(RANKS[SIZE // 3 :])
    group, x = dist.new_group(members), values(99)
    if RANK == LAST:
        senders = []
        for _ in members[1:]:
            senders.append(dist.recv(x, group=group))
            same(x, values(senders[-1]))
        assert sorted(senders) == members[:-1]
    else:
        dist.send(values(RANK), LAST, group)
    if RANK not in members:
        assert dist.recv(x, group=group) == -1
        same(x, values(99))


def check_receives_from_anyone_keep_their_order_and_move_during_other_calls():
    xs = [values(99, (300, 200)) for _ in range(3)]
    dist.isend(values(0, (300, 200)), NEXT, tag=7)
    dist.barrier()  # this one is there before its receive
    works = [dist.irecv(x, tag=7) for x in xs]
    for seed in (1, 2):
        dist.isend(values(seed, (300, 200)), NEXT, tag=7).wait()
    for seed in (2, 1, 0):
        works[seed].wait()
        same(xs[seed], values(seed, (300, 200)))
    dist.barrier()


def check_objects():
    if RANK == 0 < LAST:
        dist.send_object_list(["a", {1: 2}], LAST)
    elif RANK == LAST > 0:
        assert dist.recv_object_list(items := [None, None]) == 0
        assert items == ["a", {1: 2}]


def check_bad_arguments():
    for call in (dist.send if SIZE > 1 else dist.isend, dist.recv, dist.isend, dist.irecv):
        with raises(ValueError, match="contiguous"):
            call(values(0).t(), NEXT)
    with raises(ValueError, match="itself"):
        dist.send(values(0), RANK)
    with raises(ValueError, match="tag"):
        dist.isend(values(0), NEXT, tag=-1)


def check_disagreements():
    for sent in (values(0).int(), values(0, (5, 3)), values(0, (2,)), values(0, (400, 500))):
        work, x = dist.isend(sent, NEXT), values(99)
        with raises(dist.DistBackendError, match=r"disagree about recv\(float32\[3, 5\]"):
            dist.recv(x, PREVIOUS)
        same(x, values(99))
        work.wait()


def check_large_tensors_travel_in_pieces():
    before, transfers.LARGEST_MESSAGE = transfers.LARGEST_MESSAGE, 1000
    x, work = values(99, (30, 21)), dist.isend(values(RANK, (30, 21)), NEXT)
    dist.recv(x, PREVIOUS)
    work.wait()
    same(x, values(PREVIOUS, (30, 21)))
    dist.broadcast(x, 0)
    same(x, values(LAST, (30, 21)))
    transfers.LARGEST_MESSAGE = before


def check_waiting_ranks_rest():
    dist.barrier()
    if RANK == 0:
        time.sleep(0.6)
    start = time.process_time()
    dist.barrier()
    assert time.process_time() - start < 0.2


def check_timeouts():
    if SIZE == 1:
        return
    group, x = dist.new_group(timeout=timedelta(seconds=0.2)), torch.ones(2)
    if RANK == 0:
        with raises(dist.DistBackendError, match=r"recv\(.* timed out .* 0.2 s .*\[1\]"):
            dist.recv(x, 1, group)
        with raises(dist.DistBackendError, match=r"all_reduce\(.* timed out .* 0.2 s .*\[1"):
            dist.all_reduce(x, group=group)
        with raises(dist.DistBackendError, match="out of step since all_reduce"):
            dist.barrier(group)
        work = dist.barrier(async_op=True)
        with raises(dist.DistBackendError, match=r"barrier.* timed out"):
            work.wait(timedelta(seconds=0.05))
        for rank in RANKS[1:]:
            dist.send(x, rank)
        work.wait()
    else:
        dist.recv(x, 0)
        dist.barrier()


run_checks(globals())
