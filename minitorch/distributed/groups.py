"""The default group and its subgroups."""

import importlib.util
import os
import socket
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from minitorch.core import runtime
from minitorch.distributed import job
from minitorch.distributed.call import Call
from minitorch.distributed.process_group import ProcessGroup
from minitorch.distributed.work import seconds

__all__ = [
    "Backend", "GroupMember", "destroy_process_group", "get_backend",
    "get_default_backend_for_device", "get_global_rank", "get_group_rank",
    "get_process_group_ranks", "get_rank", "get_world_size", "group", "init_process_group",
    "is_available", "is_gloo_available", "is_initialized", "is_mpi_available", "is_nccl_available",
    "is_torchelastic_launched", "new_group",
]  # fmt: skip

Group = ProcessGroup | int | None  # None is the default group; the int is NON_GROUP_MEMBER

_DEFAULT_TIMEOUT = 30 * 60
_subgroups: list[ProcessGroup] = []


class Backend:
    """The names of backends. MPI serves them all."""

    MPI, GLOO, NCCL = "mpi", "gloo", "nccl"


class GroupMember:
    """`WORLD` is the default group, and `NON_GROUP_MEMBER` what `new_group` gives outsiders."""

    WORLD: ProcessGroup | None = None
    NON_GROUP_MEMBER = -100


group = GroupMember


def is_available() -> bool:
    """Whether the `mpi` extra is installed."""
    return importlib.util.find_spec("mpi4py") is not None


is_mpi_available = is_gloo_available = is_available


def is_nccl_available() -> bool:
    """False, since scripts take it to mean that there are GPUs. The name "nccl" still works."""
    return False


def is_torchelastic_launched() -> bool:
    """Whether `minitorch run -n` or torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_initialized() -> bool:
    """Whether the default group exists."""
    return GroupMember.WORLD is not None


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the other ranks. MPI finds them, so `init_method` and `store` go unused."""
    if is_initialized():
        raise ValueError(
            "init_process_group: trying to initialize the default process group twice. "
            "Call destroy_process_group() first."
        )
    backend = _backend_name("init_process_group", backend or Backend.MPI)
    limit = seconds("init_process_group", timeout, _DEFAULT_TIMEOUT)
    joined = job.join(limit, rank, world_size)
    everyone = ProcessGroup(joined, joined.comm, range(joined.size), backend, limit)
    GroupMember.WORLD = everyone.subgroup("init_process_group", everyone.ranks, backend, limit)
    GroupMember.WORLD.run("init_process_group()", _share_cores)


def _backend_name(name: str, backend: str) -> str:
    known = (Backend.MPI, Backend.GLOO, Backend.NCCL)
    if any(part.split(":")[-1] not in known for part in backend.lower().split(",")):
        raise ValueError(f"{name}: unknown backend {backend!r}. Use one of {known}.")
    return backend.lower()


def _share_cores(call: Call) -> None:
    """Divide the cores among the ranks that may run on them, unless the user chose a count."""
    host = socket.gethostname()
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
    places = call.all_gather_objects((host, cpus))
    neighbours = [their_cpus for their_host, their_cpus in places if their_host == host]
    rivals = sum(bool(cpus & their_cpus) for their_cpus in neighbours)
    share = min(runtime.available_cores() / rivals, runtime.cgroup_quota() / len(neighbours))
    if len(neighbours) > 1:
        runtime.set_default_num_threads(max(1, int(share)))


def destroy_process_group(group: Group = None) -> None:
    """Free one group or, by default, all of them."""
    found = find("destroy_process_group", group)
    if found is GroupMember.WORLD and found:
        for each in (*_subgroups, found):
            each.close()
        _subgroups.clear()
        GroupMember.WORLD = None
    elif found:
        _subgroups.remove(found)
        found.close()


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of some global ranks. All ranks call this, unless synchronization is local."""
    everyone = world("new_group")
    members = everyone.ranks if ranks is None else checked_ranks("new_group", ranks)
    members = sorted(members) if sort_ranks else members
    backend = _backend_name("new_group", backend or everyone.backend)
    limit = seconds("new_group", timeout, everyone.timeout)
    if not use_local_synchronization:
        everyone.run(f"new_group(ranks={members})")
    if everyone.rank() not in members:
        return GroupMember.NON_GROUP_MEMBER
    # A short `timeout` is meant for the group's calls, not for ranks that are slow to start.
    _subgroups.append(everyone.subgroup("new_group", members, backend, everyone.timeout))
    _subgroups[-1].timeout = limit
    return _subgroups[-1]


def checked_ranks(name: str, ranks: Iterable[int]) -> list[int]:
    listed, size = [int(rank) for rank in ranks], world(name).size()
    if len(set(listed)) != len(listed) or not all(0 <= rank < size for rank in listed):
        raise ValueError(f"{name}: ranks must be distinct and in 0..{size - 1}, got {listed}")
    return listed


def world(name: str) -> ProcessGroup:
    if GroupMember.WORLD is None:
        raise ValueError(
            f"{name}: Default process group has not been initialized. "
            "Call init_process_group() first."
        )
    return GroupMember.WORLD


def find(name: str, group: Group) -> ProcessGroup | None:
    """The group that an argument stands for, or None if this process is outside it."""
    if group is None:
        return world(name)
    if group == GroupMember.NON_GROUP_MEMBER:
        return None
    if not isinstance(group, ProcessGroup):
        raise TypeError(f"{name}: group must come from new_group(), but got {group!r}")
    if not group.comm:
        raise ValueError(f"{name}: the process group has been destroyed")
    return group


def own(name: str, group: Group) -> ProcessGroup:
    """Like `find`, for calls that only members can make."""
    if (found := find(name, group)) is None:
        raise ValueError(f"{name}: rank {get_rank()} is not in the group")
    return found


def member(name: str, group: ProcessGroup, rank: int | None, group_rank: int | None) -> int:
    """The place in `group` of a peer that is given by its global rank or by that place."""
    if rank is not None and group_rank is None:
        if rank not in group.addresses:
            raise ValueError(f"{name}: global rank {rank} is not among the group's {group.ranks}")
        return group.addresses[rank]
    if rank is not None or group_rank is None:
        raise ValueError(f"{name}: give the peer either as a global rank or as a rank in the group")
    if not 0 <= group_rank < group.size():
        raise ValueError(f"{name}: a group of {group.size()} has no rank {group_rank}")
    return group_rank


def root_or_first(name: str, group: ProcessGroup, rank: int | None, group_rank: int | None) -> int:
    """Like `member`, with global rank 0 as the default."""
    return member(name, group, 0 if rank is None and group_rank is None else rank, group_rank)


def get_rank(group: Group = None) -> int:
    """This process's rank in the group, or -1 outside it."""
    return found.rank() if (found := find("get_rank", group)) else -1


def get_world_size(group: Group = None) -> int:
    """The number of ranks in the group, or -1 outside it."""
    return found.size() if (found := find("get_world_size", group)) else -1


def get_process_group_ranks(group: Group) -> list[int]:
    """The global ranks of the group's members."""
    return list(own("get_process_group_ranks", group).ranks)


def get_global_rank(group: Group, group_rank: int) -> int:
    """The global rank of one of the group's members."""
    found = own("get_global_rank", group)
    return found.ranks[member("get_global_rank", found, None, group_rank)]


def get_group_rank(group: Group, global_rank: int) -> int:
    """The rank within the group of a global rank."""
    return member("get_group_rank", own("get_group_rank", group), global_rank, None)


def get_backend(group: Group = None) -> str:
    """The backend name that the group was made with."""
    return own("get_backend", group).backend


def get_default_backend_for_device(device: Any) -> str:
    """The backend name that PyTorch's scripts expect for a device."""
    return Backend.NCCL if str(device).startswith("cuda") else Backend.GLOO
