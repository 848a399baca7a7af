"""Waiting for MPI without spinning for long, and without waiting for ever."""

import os
import time
from collections.abc import Callable, Collection

from minitorch.distributed import transfers
from minitorch.distributed.errors import DistBackendError
from minitorch.distributed.job import Job

_SPIN_SECONDS = 1e-3
_SPIN_SECONDS_PER_BYTE = 1e-9  # messages move only while both sides poll
_LONGEST_NAP = 1e-3
_SPINS_OF_GRACE = 1000  # for what a rank sent before it exited or came to a gate


def wait(
    job: Job,
    what: str,
    awaited: Callable[[], Collection[int]],
    timeout: float,
    nbytes: int,
    held_up: Collection[int],
    any_one: bool = False,
) -> None:
    """Poll `awaited`, which gives the global ranks still waited for, until it gives none.

    `held_up` has the threads that cannot go on meanwhile. With `any_one`, a message from just one
    of those ranks will do.
    """
    start = time.monotonic()
    spin = _SPIN_SECONDS + nbytes * _SPIN_SECONDS_PER_BYTE
    deserted_at = None
    while ranks := awaited():
        transfers.match_all()
        waited = time.monotonic() - start
        # While no thread waits, spinning for a late rank would take the core from this one's work.
        if waited < (spin if held_up else spin - _SPIN_SECONDS):
            os.sched_yield()
            continue
        if waited > timeout:
            raise DistBackendError(
                f"{what} timed out on rank {job.rank} after {timeout:g} s of waiting for rank(s) "
                f"{sorted(set(ranks))}. If they are just slow, pass a longer `timeout`."
            )
        excuses = _excuses(job, held_up)
        gone = [rank for rank in ranks if rank in excuses]
        if not gone or (any_one and len(gone) < len(ranks)):
            deserted_at = None
        elif deserted_at is None:
            deserted_at = waited
        elif waited - deserted_at > _SPINS_OF_GRACE * spin:
            raise DistBackendError(
                f"{what} on rank {job.rank} is waiting for rank {gone[0]}, {excuses[gone[0]]}"
            )
        time.sleep(min(waited / 20 if held_up else waited, _LONGEST_NAP))


def _excuses(job: Job, held_up: Collection[int]) -> dict[int, str]:
    """The ranks that will make no further call, each with the reason."""
    advice = "All ranks must make the same calls: give them equally many batches, or use join()."
    excuses = {
        rank: f"which has exited. {advice}\n{stack}".rstrip()
        for rank, stack in job.farewells().copy().items()
    }
    for group in job.groups():
        if group.gate and group.gate.thread in held_up:
            excuse = f"which is waiting for this one in {group.gate.what}. {advice}"
            excuses = dict.fromkeys(group.callers(), excuse) | excuses
    return excuses
