"""One collective call, on NumPy arrays. Every pattern is made of `exchange`.

MPI's own collectives would not do: they cannot time out or say who is missing, know no bfloat16,
and do not promise every rank the same bits.
"""

import pickle
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from minitorch.core import buffers
from minitorch.distributed import waiting
from minitorch.distributed.errors import DistBackendError
from minitorch.distributed.job import Job
from minitorch.distributed.reductions import ReduceOp, combine
from minitorch.distributed.transfers import LABEL_BYTES, as_bytes, messages

_PIECE_BYTES = 1 << 19  # of a reduction: received, combined and sent on while still in cache

Parcels = Mapping[int, np.ndarray]  # C-contiguous arrays, by member


class Disagreement(DistBackendError):
    """The members of a call differ. All of them raise this, and the group stays usable."""


def label(description: str) -> np.ndarray:
    """A description in a fixed number of bytes. A long one ends in its checksum."""
    text = description.encode()
    if len(text) > LABEL_BYTES:
        text = text[: LABEL_BYTES - 12] + b"... %08x" % zlib.crc32(text)
    return np.frombuffer(text.ljust(LABEL_BYTES), np.uint8)


def read_label(array: np.ndarray) -> str:
    return array.tobytes().decode(errors="replace").rstrip()


class Call:
    """Members are numbered from 0. `addresses` maps their global ranks to ranks in `comm`.

    `held_up` has the threads that are waiting for the call at any moment.
    """

    def __init__(
        self,
        job: Job,
        comm: Any,
        tag: int,
        addresses: Mapping[int, int],
        what: str,
        timeout: float,
        held_up: Collection[int],
    ) -> None:
        self.job, self.comm, self.tag, self.what, self.timeout = job, comm, tag, what, timeout
        self.held_up = held_up
        self.ranks, self.addresses = list(addresses), list(addresses.values())
        self.me, self.size = self.ranks.index(job.rank), len(self.ranks)
        self.others = [(self.me + step) % self.size for step in range(1, self.size)]

    def exchange(self, sends: Parcels, receives: Parcels) -> None:
        """Send and receive all at once. What a member sends itself is copied."""
        requests, nbytes = [], 0
        for post, parcels in ((self.comm.Irecv, receives), (self.comm.Isend, sends)):
            for member, array in parcels.items():
                for message in messages(array) if member != self.me else ():
                    request = post(message, self.addresses[member], self.tag)
                    requests.append((self.ranks[member], request))
                    nbytes += message.size
        if self.me in sends and self.me in receives:
            as_bytes(receives[self.me])[:] = as_bytes(sends[self.me])

        def awaited() -> list[int]:
            return [rank for rank, request in requests if not request.Test()]

        try:
            waiting.wait(self.job, self.what, awaited, self.timeout, nbytes, self.held_up)
        except BaseException:
            self.job.abandoned += requests
            raise

    def agree(self) -> None:
        """Raise unless every member is in a call of this description. This is also a barrier."""
        labels = np.empty((self.size, LABEL_BYTES), np.uint8)
        self.all_gather(label(self.what), list(labels))
        if labels.tobytes() != labels[0].tobytes() * self.size:
            calls = zip(self.ranks, map(read_label, labels), strict=True)
            lines = "".join(f"\n  rank {rank}: {text}" for rank, text in calls)
            raise Disagreement(f"the ranks disagree about a collective call:{lines}")

    def all_gather(self, array: np.ndarray, outputs: Sequence[np.ndarray]) -> None:
        self.exchange(dict.fromkeys([*self.others, self.me], array), dict(enumerate(outputs)))

    def broadcast(self, array: np.ndarray, root: int) -> None:
        """Down a binomial tree: those who have the array double in number with each step."""
        place, reach = (self.me - root) % self.size, 1
        while reach < self.size:
            if place < reach and place + reach < self.size:
                self.exchange({(self.me + reach) % self.size: array}, {})
            elif reach <= place < 2 * reach:
                self.exchange({}, {(self.me - reach) % self.size: array})
            reach *= 2

    def reduce_parts(self, parts: Sequence[np.ndarray], op: ReduceOp) -> None:
        """Combine every member's `parts[me]` into this member's."""
        mine = parts[self.me]
        theirs = {member: buffers.empty(mine.shape, mine.dtype) for member in self.others}
        self.exchange({member: parts[member] for member in self.others}, theirs)
        combine(op, mine, list(theirs.values()))

    def reduce(self, array: np.ndarray, op: ReduceOp, root: int | None = None) -> None:
        """In place, for `root` or for all. One member computes each element, so all agree."""
        flat = array.reshape(-1)
        length = min(-(-flat.size // self.size), _PIECE_BYTES // flat.itemsize) or 1
        takers = [member for member in self.others if root in (None, member)]
        givers = self.others if root in (None, self.me) else []
        for start in range(0, flat.size, length * self.size):
            parts = [flat[start + i * length :][:length] for i in range(self.size)]
            self.reduce_parts(parts, op)
            self.exchange(dict.fromkeys(takers, parts[self.me]), {i: parts[i] for i in givers})

    def exchange_objects(self, sends: Mapping[int, Any], senders: Iterable[int]) -> list[Any]:
        """Pickle objects to members, and return what each of `senders` has sent."""
        distinct = {id(item): item for item in sends.values()}
        pickles = {key: np.frombuffer(pickle.dumps(x), np.uint8) for key, x in distinct.items()}
        parcels = {member: pickles[id(item)] for member, item in sends.items()}
        sizes = {member: np.empty(1, np.int64) for member in senders}
        self.exchange(
            {i: np.array([parcel.size], np.int64) for i, parcel in parcels.items()}, sizes
        )
        received = {member: np.empty(size, np.uint8) for member, size in sizes.items()}
        self.exchange(parcels, received)
        return [pickle.loads(parcel.data) for parcel in received.values()]

    def all_gather_objects(self, item: Any) -> list[Any]:
        members = range(self.size)
        return self.exchange_objects(dict.fromkeys(members, item), members)
