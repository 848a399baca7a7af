"""What the programs share. Importing it joins the job."""

from datetime import timedelta

import numpy as np

import minitorch as torch
import minitorch.distributed as dist

dist.init_process_group("gloo", timeout=timedelta(seconds=60))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
DTYPES = [*FLOATS, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]


def values(seed, shape=(3, 5), dtype=torch.float32):
    """Small whole numbers, so that results are exact. Any rank can make any other's."""
    return torch.tensor(np.random.default_rng(seed).integers(0, 4, shape)).to(dtype)


def same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (actual, expected)
    assert actual.tolist() == expected.tolist(), (actual, expected)


def close(actual, expected, tolerance=1e-10):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.tolist(), expected.tolist(), rtol=tolerance, atol=tolerance)


def same_on_all_ranks(*tensors):
    copies = [None] * SIZE
    dist.all_gather_object(copies, [t.detach().to_dense().numpy().tobytes() for t in tensors])
    assert all(copy == copies[0] for copy in copies)


def run_checks(namespace):
    checks = [check for name, check in namespace.items() if name.startswith("check_")]
    for check in checks:
        check()
        dist.barrier()  # or a receive from any rank could take the next check's message
    dist.destroy_process_group()
    print(f"{len(checks)} checks passed")
