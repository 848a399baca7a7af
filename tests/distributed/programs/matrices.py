import itertools

from harness import DTYPES, LAST, RANK, RANKS, SIZE, close, run_checks, same, values
from pytest import raises

import minitorch as torch
from minitorch.distributed import DistMatrix, Grid, view_or_copy
from minitorch.distributed.call import Call

DISTRIBUTIONS = ["STAR,STAR", "STAR,VC", "VC,STAR", "MC,MR", "CIRC,CIRC"]
PAIRS = list(itertools.product(DISTRIBUTIONS, repeat=2))
WHOLE_GRIDS = [Grid(rows, SIZE // rows) for rows in range(1, SIZE + 1) if SIZE % rows == 0]
GRID = WHOLE_GRIDS[len(WHOLE_GRIDS) // 2]
HALF = (SIZE + 1) // 2
GRIDS = [
    GRID,
    Grid(1, SIZE, RANKS[::-1]),
    Grid(HALF, 1, RANKS[:HALF]),
    Grid(1, HALF, RANKS[-HALF:]),
]


def numbered(height, width):
    return torch.arange(height * width, dtype=torch.float64).reshape(height, width)


def share(full, grid, distribution):
    if RANK not in grid.ranks:
        return full[:0, :0]
    q, r, c = grid.ranks.index(RANK), grid.rows, grid.cols
    return {
        "STAR,STAR": full,
        "STAR,VC": full[:, q :: r * c],
        "VC,STAR": full[q :: r * c],
        "MC,MR": full[q % r :: r, q // r :: c],
        "CIRC,CIRC": full[:0, :0] if q else full,
    }[distribution]


def check_any_to_any():
    cases = [((7, 5), *grids) for grids in itertools.product(GRIDS, repeat=2)]
    cases += [(shape, GRID, grid) for shape in ((1, 13), (0, 3)) for grid in WHOLE_GRIDS]
    for (shape, here, there), (source, target) in itertools.product(cases, PAIRS):
        full = numbered(*shape)
        matrix = DistMatrix.from_full(full, here, source)
        same(matrix.local, share(full, here, source))
        moved = matrix.redistribute(target, there)
        assert (moved.shape, moved.grid, moved.distribution) == (shape, there, target)
        same(moved.local, share(full, there, target))


def check_every_dtype():
    for dtype in DTYPES:
        full = values(0, (5, 7), dtype).t()
        same(DistMatrix.from_full(full, GRID, "MC,MR").redistribute("STAR,VC").full(), full)


def check_a_rank_receives_only_its_share():
    exchange, received = Call.exchange, []

    def counting(call, sends, receives):
        received.extend(array.size for array in receives.values() if array.ndim == 2)
        exchange(call, sends, receives)

    Call.exchange = counting
    for source, target in PAIRS:
        received.clear()
        moved = DistMatrix.from_full(numbered(9, 11), GRID, source).redistribute(target, GRIDS[1])
        assert sum(received) <= moved.local.numel()
    Call.exchange = exchange


def check_gradients():
    weights = numbered(7, 5) + 1
    for (source, target), there in itertools.product(PAIRS, GRIDS[1:3]):
        full = numbered(7, 5).requires_grad_()
        matrix = DistMatrix.from_full(full, GRID, source)
        matrix.local.retain_grad()
        (matrix.redistribute(target, there).local * share(weights, there, target)).sum().backward()
        close(matrix.local.grad, share(weights, GRID, source))
        close(full.grad, weights)


def check_losses_on_replicas_are_averaged():
    full = numbered(3, 4).requires_grad_()
    (DistMatrix.from_full(full, GRID, "MC,MR").full() * RANK).sum().backward()
    close(full.grad, torch.full_like(full, LAST / 2))


def check_views():
    full = numbered(7, 5)
    source = DistMatrix.from_full(full, GRID, "MC,MR")
    view = view_or_copy(source, "MC,MR", Grid(GRID.rows, GRID.cols))
    locked = view_or_copy(source, "MC,MR", locked=True)
    copies = [view_or_copy(source, "VC,STAR"), source.redistribute("MC,MR")]
    view.local.add_(1)
    same(source.full(), full + 1)
    same(locked.full(), full + 1)
    for copy in copies:
        same(copy.full(), full)
    for target in (locked.local, locked.local[0], view_or_copy(locked, "MC,MR").local):
        with raises(RuntimeError, match="read-only"):
            target.zero_()
    with raises(RuntimeError, match="read-only"):
        locked.local[0, 0] = 1
    source.local.requires_grad_()
    view_or_copy(source, "MC,MR", locked=True).local.sum().backward()
    same(source.local.grad, torch.ones_like(source.local))


def check_impossible_copies():
    matrix = DistMatrix.from_full(numbered(7, 5), GRID, "MC,MR")
    with raises(ValueError, match=rf"\[MC,MR\] on the {GRID.rows}x.* \[MR,MC\] on the 1x{SIZE}"):
        view_or_copy(matrix, "MR,MC", GRIDS[1])
    with raises(ValueError, match="do not fit"):
        Grid(SIZE, 2)
    with raises(ValueError, match="ranks must be"):
        Grid(1, 1, [SIZE])
    with raises(ValueError, match="matrix"):
        DistMatrix.from_full(torch.ones(3), GRID, "MC,MR")
    with raises(ValueError, match="share has shape"):
        DistMatrix(torch.ones(9, 9), (7, 5), GRID, "MC,MR")
    if SIZE > 1:
        with raises(RuntimeError, match=r"disagree(.|\n)*VC,STAR(.|\n)*STAR,VC"):
            matrix.redistribute("STAR,VC" if RANK else "VC,STAR")


run_checks(globals())
