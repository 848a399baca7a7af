"""What the copies of a model on several ranks tell each other, apart from gradients."""

import itertools
import math
import threading
import time

import numpy as np

from minitorch.core.tensor import Tensor
from minitorch.distributed import ProcessGroup, ReduceOp, staging, transfers
from minitorch.distributed.process_group import Gate
from minitorch.distributed.transfers import as_bytes

NAME = "DistributedDataParallel"
_PATIENCE_SECONDS = 0.1  # messages move slowly while the rank computes
_GRACE_SECONDS = 1.0  # for what the first rank sent before it went on


class Replicas:
    """One model's lanes in a group. All members make this together.

    Buckets leave at different moments on different ranks, and buffers before others ask for them,
    so each keeps apart from the calls that layers and users make.
    """

    def __init__(self, group: ProcessGroup) -> None:
        self._group, self._broadcasts = group, 0
        self.buckets, self._steps, self._buffers = (group.lane(f"{NAME}()") for _ in range(3))
        self._calls_before_step = group.calls
        self._alone_at: int | None = None  # the group's count of calls when this rank went alone
        self.expect_this_thread()

    def expect_this_thread(self) -> None:
        """Have this thread's other calls fail at once if a rank waits for it in a further step."""
        thread = threading.get_ident()
        self._steps.gate = Gate(f"a backward pass of {NAME}", thread)
        if self._group.rank() == 0:
            what = f"a forward pass of {NAME}, for its buffers (to run alone, call `.module`)"
            self._buffers.gate = Gate(what, thread)

    def end_step(self, flags: np.ndarray) -> None:
        """Wait until every rank has ended its backward pass, and set the flags that any has set."""
        what = (
            f"{NAME}'s backward pass, with flags {list(flags.shape)}, after {self._broadcasts} "
            "forward passes that broadcast buffers"
        )
        self._steps.run(what, lambda call: call.reduce(flags, ReduceOp.MAX))
        self._calls_before_step, self._alone_at = self._group.calls, None

    def first_rank_takes_part(self) -> bool:
        """Wait until the first rank sends its buffers, or is seen to have gone on without that."""
        group, first = self._group, self._group.ranks[0]
        job, start, gone_on = group.job, time.monotonic(), math.inf
        while group.rank() and first not in self._buffers.callers():
            waited = time.monotonic() - start
            limit = min(gone_on + _GRACE_SECONDS, group.timeout)
            if self._alone_at == group.calls or waited > limit:
                self._alone_at = group.calls
                return False
            if first in job.farewells() or any(first in g.callers() for g in job.groups()):
                gone_on = min(gone_on, waited)
            else:
                gone_on = math.inf
            transfers.match_all()
            time.sleep(1e-3)
        self._alone_at = None
        return True

    def share_buffers(self, tensors: list[Tensor], again: bool) -> None:
        """Copy the first rank's values to the rest, in one message. Say if the next pass will too.

        The first rank waits only briefly, so it may evaluate alone. If the group has met in a call
        since then, its message is out of date, and the others drop it.
        """
        tensors = [
            tensor for tensor in tensors if not tensor.layout.is_sparse
        ]  # they have no fixed size
        if not tensors:
            return
        self._broadcasts += 1
        date = self._group.calls - self._calls_before_step
        header = np.array([date, again], np.int64)
        owns = [as_bytes(array) for array in (header, *map(staging.read, tensors))]
        packed = np.concatenate(owns)
        what = f"{NAME}'s broadcast of {len(tensors)} buffers in {packed.size} bytes"
        if self._group.rank() == 0:
            patience = 0 if self._buffers.is_busy() else _PATIENCE_SECONDS
            self._buffers.start(what, lambda call: call.broadcast(packed, 0), math.inf)
            self._buffers.settle(patience)
            return
        their_header, *theirs = _parts(packed, owns)
        while True:
            self._buffers.run(what, lambda call: call.broadcast(packed, 0))
            their_date, another_follows = their_header.view(np.int64)
            if their_date >= date:
                break
            if not another_follows:
                return
            self._broadcasts += 1
        _take(tensors, owns[1:], theirs)

    def copy_buffers(self, tensors: list[Tensor], root: int) -> None:
        """Copy the values of the member `root` to the rest, who all take part."""
        if tensors := [tensor for tensor in tensors if not tensor.layout.is_sparse]:
            owns = [as_bytes(staging.read(tensor)) for tensor in tensors]
            packed = np.concatenate(owns)
            what = f"{NAME}'s broadcast of {packed.size} bytes from member {root}"
            self._group.run(what, lambda call: call.broadcast(packed, root))
            _take(tensors, owns, _parts(packed, owns))

    def poll(self, *answers: bool) -> list[list[int]]:
        """For each question, the members that say yes."""
        votes = np.zeros((len(answers), self._group.size()), bool)
        votes[:, self._group.rank()] = answers
        what = f"{NAME}'s join, with {len(answers)} flags"
        self._group.run(what, lambda call: call.reduce(votes, ReduceOp.MAX))
        return [np.flatnonzero(row).tolist() for row in votes]


def _parts(packed: np.ndarray, like: list[np.ndarray]) -> list[np.ndarray]:
    ends = itertools.accumulate((part.size for part in like), initial=0)
    return [packed[begin:end] for begin, end in itertools.pairwise(ends)]


def _take(tensors: list[Tensor], owns: list[np.ndarray], theirs: list[np.ndarray]) -> None:
    # Constant buffers may be expanded or read-only.
    changed = [i for i, own in enumerate(owns) if own.tobytes() != theirs[i].tobytes()]
    with staging.writing([tensors[i] for i in changed]) as arrays:
        for i, array in zip(changed, arrays, strict=True):
            as_bytes(array)[:] = theirs[i]
