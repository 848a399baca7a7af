"""N ranks must equal one process on the joined batch. float64 makes the comparison sharp."""

import contextlib
import copy
import pickle

from harness import LAST, RANK, RANKS, SIZE, close, run_checks, same, same_on_all_ranks
from pytest import raises

import minitorch as torch
import minitorch.distributed as dist
from minitorch import nn
from minitorch.nn.parallel import DistributedDataParallel as DDP
from minitorch.nn.parallel import ModelParallelLinear, SyncBatchNorm
from minitorch.utils.data import DistributedSampler

torch.set_default_dtype(torch.float64)
TINY_BUCKETS = 1e-4


def batch(seed, *shape, dtype=None):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


def seeded(build, seed=0):
    torch.manual_seed(seed)
    return build()


def mlp():
    return nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 7), nn.Tanh(), nn.Linear(7, 3))


def same_gradients(model, alone, tolerance=1e-10):
    for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
        assert (ours.grad is None) == (theirs.grad is None)
        if ours.grad is not None:
            assert ours.grad.layout == theirs.grad.layout
            close(ours.grad.to_dense(), theirs.grad.to_dense(), tolerance)
    same_on_all_ranks(*[p.grad for p in model.parameters() if p.grad is not None])


def train_both(model, alone, shape, dtype=None):
    optimizers = [torch.optim.SGD(m.parameters(), lr=0.1, momentum=0.9) for m in (model, alone)]
    for step in range(3):
        x = batch(step, 4 * SIZE, *shape, dtype=dtype)
        for optimizer, net, samples in zip(
            optimizers, (model, alone), (x[RANK::SIZE], x), strict=True
        ):
            optimizer.zero_grad(set_to_none=step == 1)
            (net(samples) - 1).square().mean().backward()
            optimizer.step()


def check_training_equals_one_process():
    for cap in (None, TINY_BUCKETS):
        model, alone = DDP(seeded(mlp, RANK), bucket_cap_mb=cap), seeded(mlp)
        train_both(model, alone, (5,))
        for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
            close(ours, theirs)
        same_on_all_ranks(*model.parameters())


def check_complex_parameters():
    def layer():
        return nn.Linear(5, 3, dtype=torch.cdouble)

    model, alone = DDP(seeded(layer, RANK)), seeded(layer)
    x = batch(0, 4 * SIZE, 5, dtype=torch.cdouble)
    model(x[RANK::SIZE]).abs().mean().backward()
    alone(x).abs().mean().backward()
    same_gradients(model, alone)


def check_convolutions_with_sync_batch_norm():
    def convnet():
        layers = [nn.Conv2d(3, 17, 3), nn.BatchNorm2d(17), nn.Tanh(), nn.Conv2d(17, 4, 3)]
        return nn.Sequential(*layers, nn.Flatten(), nn.BatchNorm1d(16, momentum=None))

    for dtype, tolerance in ((torch.float64, 1e-9), (torch.float32, 1e-4)):
        converted = SyncBatchNorm.convert_sync_batchnorm(seeded(convnet, RANK).to(dtype))
        model, alone = DDP(converted, bucket_cap_mb=TINY_BUCKETS), seeded(convnet).to(dtype)
        train_both(model, alone, (3, 6, 6), dtype)
        for name, theirs in alone.state_dict().items():
            close(model.module.state_dict()[name], theirs, tolerance)
        same_on_all_ranks(*model.state_dict().values())
        x = batch(9, 2, 3, 6, 6, dtype=dtype)
        if RANK == LAST:  # any one rank may evaluate alone
            close(model.eval()(x), alone.eval()(x), tolerance)


def check_sync_batch_norm_on_uneven_batches():
    sizes = [3 * rank for rank in RANKS] if SIZE > 1 else [4]
    whole = (batch(0, sum(sizes), 4, 2) + 100).requires_grad_()
    part, weights = whole.detach().split(sizes)[RANK].requires_grad_(), batch(1, *whole.shape)
    expected, output = nn.BatchNorm1d(4)(whole), SyncBatchNorm(4)(part)
    close(output, expected.split(sizes)[RANK], 1e-8)
    expected.backward(weights)
    output.backward(weights.split(sizes)[RANK])
    close(part.grad, whole.grad.split(sizes)[RANK], 1e-8)


def check_sync_batch_norm_of_timestamps():
    whole = (1.7e9 + 300 * batch(0, 8 * SIZE, 4)).float()
    expected = nn.BatchNorm1d(4).double()(whole.double()).float()
    close(SyncBatchNorm(4).float()(whole.split(8)[RANK]), expected.split(8)[RANK], 1e-4)


def check_buffers_follow_the_first_rank():
    module = nn.Sequential(nn.Linear(5, 3), nn.BatchNorm1d(3))
    module.register_buffer("mark", torch.tensor(RANK))
    module.register_buffer("constant", torch.ones(1).expand(4))
    model = DDP(module)
    assert module.mark == 0
    module.mark.fill_(RANK + 5)
    output = model(batch(RANK, 4, 5))
    assert module.mark == 5
    module.mark.fill_(RANK + 7)
    output.sum().backward()
    assert module.mark == RANK + 7
    with torch.no_grad():
        model.eval()(batch(RANK, 4, 5))
        same_on_all_ranks(*module.buffers())
        module.mark.fill_(RANK)
        model(batch(RANK, 4, 5))  # only the first pass after training broadcasts
    assert module.mark == RANK
    module.mark.fill_(RANK)
    DDP(module, broadcast_buffers=False)(batch(RANK, 4, 5)).sum().backward()
    assert module.mark == RANK


def check_one_rank_evaluates_alone():
    module = nn.Sequential(nn.Linear(5, 3), nn.BatchNorm1d(3))
    model = DDP(module)
    cases = [(0, True, False), (0, True, True), (0, False, False), (LAST, False, False)]
    for evaluator, meets, records in (*cases, (LAST, True, False), (0, True, False)):
        model.train()(batch(RANK, 4, 5)).sum().backward()
        same_on_all_ranks(module[0].weight.grad)
        for _ in range(3 * (evaluator == RANK)):
            with torch.set_grad_enabled(records):
                close(model.eval()(batch(0, 2, 5)), module(batch(0, 2, 5)))
        if meets:
            dist.barrier()


def check_ignored_tensors_stay_with_their_rank():
    module = seeded(mlp, RANK)
    module.register_buffer("own", torch.tensor(RANK))
    DDP._set_params_and_buffers_to_ignore_for_model(module, ["own", "4.bias"])
    (DDP(module)(batch(RANK, 1, 5)).sum() * RANK).backward()
    assert module.own == RANK and module[4].bias.grad.tolist() == [RANK] * 3
    same(module[4].bias, seeded(mlp, RANK)[4].bias)
    same_on_all_ranks(module[4].weight, module[4].weight.grad)


def check_buckets_leave_during_backward():
    model, sent = DDP(mlp(), bucket_cap_mb=TINY_BUCKETS), []
    if SIZE > 1:
        model.module[0].weight.register_hook(lambda grad: sent.append(len(model._reducer.works)))
        model(batch(RANK, 2, 5)).sum().backward()
        assert sent[0] >= 2


def check_no_sync_and_several_passes():
    model, alone = DDP(seeded(mlp), bucket_cap_mb=TINY_BUCKETS), seeded(mlp)
    with model.no_sync():
        model(batch(RANK, 2, 5)).sum().backward()
    alone(batch(RANK, 2, 5)).sum().backward()
    same(model.module[0].weight.grad, alone[0].weight.grad)
    outputs = [model(batch(RANK + offset, 2, 5)) for offset in (10, 20)]
    for output in outputs:
        output.sum().backward()
    alone.zero_grad()
    for rank in RANKS:
        (sum(alone(batch(rank + offset, 2, 5)).sum() for offset in (0, 10, 20)) / SIZE).backward()
    same_gradients(model, alone)


class Branches(nn.Module):
    """Each rank takes its own branch, the first none, and nobody the last."""

    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList(nn.Linear(5, 5) for _ in range(SIZE + 1))

    def forward(self, x, rank):
        return {"y": self.branches[rank](x) if rank else x * 2}


def check_unused_parameters():
    model = DDP(seeded(Branches), find_unused_parameters=True, bucket_cap_mb=TINY_BUCKETS)
    alone = seeded(Branches)
    for step in range(2):
        model(batch(RANK, 2, 5).requires_grad_(), (RANK + step) % SIZE)["y"].sum().backward()
        for rank in RANKS:
            y = alone(batch(rank, 2, 5).requires_grad_(), (rank + step) % SIZE)["y"]
            (y.sum() / SIZE).backward()
        same_gradients(model, alone)


class Tables(nn.Module):
    def __init__(self, tied):
        super().__init__()
        self.table, self.head = nn.Embedding(20, 4, sparse=True), nn.Linear(4, 20)
        self.undeclared = nn.Parameter(torch.randn(20, 4))
        if tied:
            self.head.weight = self.table.weight

    def forward(self, rank):
        rows = torch.tensor([rank, 9, 9, 10 + rank])
        x = self.table(rows)
        if rank != 1:
            x = x * nn.functional.embedding(rows, self.undeclared, sparse=True)
        return self.head(x).square().sum()


def check_sparse_gradients_and_tied_weights():
    for tied in (False, True):
        model, alone = DDP(seeded(lambda t=tied: Tables(t), RANK)), seeded(lambda t=tied: Tables(t))
        model(RANK).backward()
        (sum(alone(rank) for rank in RANKS) / SIZE).backward()
        same_gradients(model, alone)
        if not tied:
            rows = model.module.table.weight.grad.coalesce().indices()[0].tolist()
            assert rows == [*RANKS, 9, *range(10, 10 + SIZE)]


class Nested(torch.autograd.Function):
    """Recomputes a layer in a backward pass of its own, as reentrant checkpointing does."""

    @staticmethod
    def forward(ctx, x, layer):
        ctx.x, ctx.layer = x.detach().requires_grad_(), layer
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        with torch.enable_grad():
            ctx.layer(ctx.x).backward(grad)
        return ctx.x.grad, None


class Repeated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.shared = nn.Linear(5, 5), nn.Linear(5, 5)

    def forward(self, x):
        return Nested.apply(Nested.apply(self.first(x), self.shared), self.shared)


def check_gradients_that_arrive_twice():
    model, alone = DDP(seeded(Repeated), bucket_cap_mb=TINY_BUCKETS), seeded(Repeated)
    train_both(model, alone, (5,))
    same_gradients(model, alone)


def check_parameters_unfrozen_later():
    module, alone = seeded(mlp), seeded(mlp)
    module[0].requires_grad_(False)
    model = DDP(module)
    model(batch(RANK, 2, 5)).sum().backward()
    module.requires_grad_()
    train_both(model, alone, (5,))
    same_gradients(model, alone)


def check_copies_and_subgroups():
    model = DDP(seeded(mlp))
    model(batch(RANK, 2, 5)).sum().backward()
    for clone in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        train_both(clone, alone := seeded(mlp), (5,))
        same_gradients(clone, alone)
    members = list(RANKS[SIZE // 2 :])
    group = dist.new_group(members)
    if RANK in members:
        model, alone = DDP(seeded(mlp, RANK), process_group=group), seeded(mlp, members[0])
        model(batch(RANK, 2, 5)).mean().backward()
        alone(torch.cat([batch(rank, 2, 5) for rank in members])).mean().backward()
        close(model.module[0].weight.grad, alone[0].weight.grad)


def check_different_models_are_refused():
    for odd_one in (nn.Linear(5, 4), nn.Linear(5, 3, bias=False), nn.Linear(5, 3).float()):
        refusal = raises(RuntimeError, match=f"same model.*rank {LAST} has")
        with refusal if SIZE > 1 else contextlib.nullcontext():
            DDP(odd_one if RANK == LAST else nn.Linear(5, 3))


def check_the_sampler_deals_out_the_data():
    dist.all_gather_object(parts := [None] * SIZE, list(DistributedSampler(range(12))))
    assert sorted(index for part in parts for index in part) == list(range(12))


def check_model_parallel_beside_data_parallel():
    for rows in (rows for rows in range(1, SIZE + 1) if SIZE % rows == 0):
        module, alone = seeded(mlp), seeded(mlp)
        grid = dist.Grid(rows, SIZE // rows, RANKS[::-1])
        for index in (2, 4):
            module[index] = ModelParallelLinear.from_linear(module[index], grid)
        train_both(DDP(module, bucket_cap_mb=TINY_BUCKETS), alone, (2, 5))
        close(module[0].weight, alone[0].weight)
        for index in (2, 4):
            close(module[index].weight_matrix.full(), alone[index].weight)
            close(module[index].bias, alone[index].bias)
        same_on_all_ranks(module[0].weight, module[2].bias)


def check_model_parallel_alone():
    layer = seeded(lambda: ModelParallelLinear(9, 6))
    weight = layer.weight_matrix.full()
    assert len(set(weight.flatten().tolist())) == 54 and weight.abs().max() <= 1 / 3
    x = batch(RANK, RANK, 9)  # batches of different sizes, and an empty one
    close(layer(x), x @ weight.T + layer.bias)
    with raises(RuntimeError, match="9 features"):
        layer(torch.ones(2, 8))


run_checks(globals())
