"""Messages from one rank to another. Each starts with a label that gives its dtype and shape."""

import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from minitorch.core.tensor import Tensor, from_array
from minitorch.distributed import groups, staging, transfers, waiting
from minitorch.distributed.call import label, read_label
from minitorch.distributed.errors import DistBackendError
from minitorch.distributed.groups import Group
from minitorch.distributed.process_group import ProcessGroup
from minitorch.distributed.work import Work, seconds

__all__ = [
    "P2POp", "batch_isend_irecv", "irecv", "isend", "recv", "recv_object_list", "send",
    "send_object_list",
]  # fmt: skip


class _Message(Work):
    """A message on its way to or from `peer`, a rank in the group. None stands for any rank."""

    def __init__(
        self, name: str, group: ProcessGroup, tensor: Tensor, peer: int | None, tag: int
    ) -> None:
        staging.check(name, tensor, written=isinstance(self, _Incoming))
        if not tensor.is_contiguous():
            raise ValueError(
                f"{name} needs a contiguous tensor, but got one of shape {list(tensor.shape)} with "
                f"strides {list(tensor.stride())}. Call contiguous() first."
            )
        largest_tag = (group.job.mpi.COMM_WORLD.Get_attr(group.job.mpi.TAG_UB) - 1) // 2
        if not 0 <= tag <= largest_tag:
            raise ValueError(f"{name}: tag must be in 0..{largest_tag}, got {tag}")
        self.group, self.job, self.tag = group, group.job, 2 * tag + 1
        self.description = staging.describe(tensor)
        self.what = f"{name}({self.description}, tag={tag})"
        others = [rank for rank in group.ranks if rank != self.job.rank]
        self.peers = (others or group.ranks) if peer is None else [group.ranks[peer]]
        self.nbytes = tensor.numel() * tensor.element_size()
        # The caller may drop this object, so the job keeps the buffer until MPI is done with it.
        self.job.messages = [sent for sent in self.job.messages if not sent.has_arrived()]

    def has_arrived(self) -> bool:
        raise NotImplementedError

    def is_completed(self) -> bool:
        transfers.match_all()
        return self.has_arrived()

    def wait(self, timeout: timedelta | None = None) -> bool:
        def awaited() -> list[int]:
            return [] if self.is_completed() else self.peers

        limit = seconds("wait", timeout, self.group.timeout)
        held_up = [threading.get_ident()]
        waiting.wait(self.job, self.what, awaited, limit, self.nbytes, held_up, any_one=True)
        return True


class _Outgoing(_Message):
    def __init__(self, name: str, group: ProcessGroup, tensor: Tensor, peer: int, tag: int) -> None:
        super().__init__(name, group, tensor, peer, tag)
        data = staging.read(tensor).copy()
        self.transfer = transfers.Outgoing(
            group.comm, peer, self.tag, label(self.description), data
        )
        self.job.messages.append(self)

    def has_arrived(self) -> bool:
        return self.transfer.is_done()


class _Incoming(_Message):
    def __init__(
        self, name: str, group: ProcessGroup, tensor: Tensor, peer: int | None, tag: int
    ) -> None:
        super().__init__(name, group, tensor, peer, tag)
        self.tensor = tensor
        self.sender: int | None = None
        self.fault: str | None = None
        self.transfer = transfers.Incoming(self.job.mpi, group.comm, peer, self.tag)
        self.job.messages.append(self)

    def has_arrived(self) -> bool:
        if self.sender is None and self.fault is None:
            if not self.transfer.is_done():
                return False
            self._unpack()
        return True

    def _unpack(self) -> None:
        self.sender = self.group.ranks[self.transfer.sender]
        if (sent := read_label(self.transfer.label)) != read_label(label(self.description)):
            self.fault = f"rank {self.sender} sent {sent}"
            return
        with staging.writing([self.tensor]) as (array,):
            transfers.as_bytes(array)[:] = self.transfer.data

    def is_completed(self) -> bool:
        arrived = super().is_completed()
        if self.fault:
            raise DistBackendError(f"the ranks disagree about {self.what}: {self.fault}")
        return arrived

    def withdraw(self) -> None:
        """Stop listening, so that a late message is left for a later call."""
        if self.sender is None and self.fault is None:
            self.transfer.stop_listening()
            self.job.abandoned.append(self)
            self.fault = "it was withdrawn"


def _send(
    name: str, tensor: Tensor, dst: int | None, group: Group, tag: int, group_dst: int | None
) -> _Outgoing | None:
    if not (found := groups.find(name, group)):
        return None
    peer = groups.member(name, found, dst, group_dst)
    if name != "isend" and peer == found.rank():
        raise ValueError(f"{name}: rank {found.job.rank} cannot send to itself. Use isend.")
    return _Outgoing(name, found, tensor, peer, tag)


def _receive(
    name: str, tensor: Tensor, src: int | None, group: Group, tag: int, group_src: int | None
) -> _Incoming | None:
    if not (found := groups.find(name, group)):
        return None
    anyone = src is None and group_src is None
    peer = None if anyone else groups.member(name, found, src, group_src)
    return _Incoming(name, found, tensor, peer, tag)


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    """Start sending a contiguous tensor to the global rank `dst`."""
    return _send("isend", tensor, dst, group, tag, group_dst)


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """Start receiving into a contiguous tensor from the global rank `src`, or from any rank."""
    return _receive("irecv", tensor, src, group, tag, group_src)


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Send a contiguous tensor to the global rank `dst`."""
    if message := _send("send", tensor, dst, group, tag, group_dst):
        message.wait()


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Receive from `src` or anyone. Return the sender's global rank, or -1 to outsiders."""
    if not (message := _receive("recv", tensor, src, group, tag, group_src)):
        return -1
    try:
        message.wait()
    finally:
        message.withdraw()
    assert message.sender is not None
    return message.sender


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group = None,
    device: Any = None,
    group_dst: int | None = None,
) -> None:
    """Send objects that pickle to the global rank `dst`."""
    pickled = np.frombuffer(pickle.dumps(object_list), np.uint8)
    for array in (np.array([pickled.size], np.int64), pickled):
        send(from_array(array), dst, group, group_dst=group_dst)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> int:
    """Fill a list with what `send_object_list` sent. Return the sender's global rank."""
    size = np.empty(1, np.int64)
    sender = recv(from_array(size), src, group, group_src=group_src)
    if sender >= 0:
        pickled = np.empty(size, np.uint8)
        recv(from_array(pickled), sender, group)
        object_list[:] = pickle.loads(pickled.data)
    return sender


@dataclass
class P2POp:
    """The arguments of one `isend` or `irecv`, for `batch_isend_irecv`."""

    op: Callable[..., Work | None]
    tensor: Tensor
    peer: int | None = None
    group: Group = None
    tag: int = 0
    group_peer: int | None = None


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Work]:
    """Start several messages, and return their handles."""
    started = [p.op(p.tensor, p.peer, p.group, p.tag, p.group_peer) for p in p2p_op_list]
    return [work for work in started if work]
