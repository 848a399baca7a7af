"""Collectives, DistributedDataParallel and matrices on the double. Run it on two ranks."""

import double
import pytest
from devices import assert_same

import minitorch
import minitorch.distributed as dist
from minitorch import nn
from minitorch.nn.parallel import DistributedDataParallel, ModelParallelLinear

double.install(pytest.MonkeyPatch(), formulas=True)
dist.init_process_group("nccl")
RANK = dist.get_rank()
minitorch.cuda.set_device(RANK)


def collectives(device):
    def mine():
        return (minitorch.arange(4.0) + 10 * RANK).to(device)

    total, first, got = mine(), mine().bfloat16().reshape(2, 2).t(), mine()
    dist.all_reduce(total, async_op=True).wait()
    dist.broadcast(first, 0)
    gathered, share, rows = [mine(), mine()], mine()[:2], mine().to_sparse()
    dist.all_gather(gathered, mine())
    dist.reduce_scatter_tensor(share, mine())
    dist.all_reduce(rows)
    sending = dist.isend(mine(), 1 - RANK)
    dist.recv(got, 1 - RANK)
    sending.wait()
    return total, first, gathered, share, rows, got


def training(device):
    minitorch.manual_seed(RANK)
    layers = nn.Linear(3, 4, bias=False), nn.SyncBatchNorm(4), ModelParallelLinear(4, 5)
    model = nn.Sequential(*layers).to(device)
    wrapped = DistributedDataParallel(model, device_ids=[RANK] if device == "cuda" else None)
    wrapped(minitorch.randn(6, 3)).square().mean().backward()
    return [p.grad for p in model.parameters()], list(model.buffers())


def redistributing(device):
    whole = minitorch.arange(12.0).reshape(3, 4).to(device).requires_grad_()
    matrix = dist.DistMatrix.from_full(whole, dist.Grid(1, 2), "MC,MR").redistribute("VC,STAR")
    matrix.local.square().sum().backward()
    return matrix.local, matrix.full(), whole.grad


def changing_only_the_device():
    matrix = dist.DistMatrix.from_full(minitorch.ones(3, 4), dist.Grid(1, 2), "STAR,VC")
    if RANK == 0:  # alone, so a message would never be answered
        matrix.local = matrix.local.pin_memory()
        double.traffic.clear()
        moved = dist.view_or_copy(matrix, "STAR,VC", device="cuda")
        assert double.traffic["waits"] == 0 and len(double.in_flight) == 1
        assert_same(moved.local, matrix.local)
        locked = dist.view_or_copy(moved, "STAR,VC", locked=True, device="cuda")
        assert locked.local.data_ptr() == moved.local.data_ptr()
        with pytest.raises(RuntimeError, match="read-only"):
            locked.local[0].add_(1)
    assert_same(
        matrix.redistribute("VC,STAR", device="cuda").local, matrix.redistribute("VC,STAR").local
    )


for program in (collectives, training, redistributing):
    assert_same(program("cuda"), program("cpu"))
changing_only_the_device()
dist.barrier()
print("checks passed")
