"""Waiting for MPI without spinning for long, and without waiting for ever."""

import os
import time
from collections.abc import Callable, Collection

from minitorch.distributed import listeners
from minitorch.distributed.errors import DistBackendError
from minitorch.distributed.job import Job

_SPIN_SECONDS = 1e-3
_SPIN_SECONDS_PER_BYTE = 1e-9  # messages move only while both sides poll
_LONGEST_NAP = 1e-3
_SPINS_OF_GRACE = 500  # a goodbye may overtake the last message of its sender


def wait(
    job: Job,
    what: str,
    awaited: Callable[[], Collection[int]],
    timeout: float,
    nbytes: int,
    any_one: bool = False,
) -> None:
    """Poll `awaited`, which gives the global ranks still waited for, until it gives none.

    With `any_one`, a message from just one of those ranks will do.
    """
    start = time.monotonic()
    spin = _SPIN_SECONDS + nbytes * _SPIN_SECONDS_PER_BYTE
    deserted_at = None
    while ranks := awaited():
        waited = time.monotonic() - start
        if waited < spin:
            os.sched_yield()
            continue
        if waited > timeout:
            raise DistBackendError(
                f"{what} timed out on rank {job.rank} after {timeout:g} s of waiting for rank(s) "
                f"{sorted(set(ranks))}. If they are just slow, pass a longer `timeout`."
            )
        listeners.match_all()
        farewells = job.farewells()
        gone = [rank for rank in ranks if rank in farewells]
        if not gone or (any_one and len(gone) < len(ranks)):
            deserted_at = None
        elif deserted_at is None:
            deserted_at = waited
        elif waited - deserted_at > _SPINS_OF_GRACE * spin:
            raise DistBackendError(
                f"{what} on rank {job.rank} is waiting for rank {gone[0]}, which has exited. All "
                f"ranks must make the same calls, so give them equally many batches.\n"
                f"{farewells[gone[0]]}".rstrip()
            )
        time.sleep(min(waited / 20, _LONGEST_NAP))
