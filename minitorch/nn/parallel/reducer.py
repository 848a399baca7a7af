"""Averages gradients over the ranks while backward still runs.

Parameters are put into buckets, last first, which is about the order in which backward reaches
them. A full bucket is reduced in the background, but never before the one ahead of it, so all
ranks make the same calls whichever parameters each has used. When backward ends the ranks tell
each other which gradients exist, and the other buckets follow.
"""

import functools
import weakref
from collections.abc import Container, Sequence

import numpy as np

from minitorch import distributed, ops
from minitorch.autograd import engine, no_grad
from minitorch.core import buffers
from minitorch.core.tensor import Tensor, from_array
from minitorch.distributed import ReduceOp, Work
from minitorch.nn.parallel.replicas import Replicas

# Small, so that messages start early. Less would not repay the trip to another thread.
_FIRST_BUCKET_BYTES = 4 << 20


class _Bucket:
    """One flat tensor, with a slot for the gradient of each of some parameters."""

    def __init__(self, parameters: dict[int, Tensor]) -> None:
        sizes = [parameter.numel() for parameter in parameters.values()]
        self.flat = buffers.new_tensor((sum(sizes),), next(iter(parameters.values())).dtype)
        parts = zip(parameters.items(), self.flat.split(sizes), strict=True)
        self.slots = {index: part.view(parameter.shape) for (index, parameter), part in parts}


def _fill_buckets(parameters: dict[int, Tensor], capacity: float) -> list[_Bucket]:
    contents: list[dict[int, Tensor]] = []
    room, dtype = 0.0, None
    for index, parameter in reversed(parameters.items()):
        if room <= 0 or parameter.dtype is not dtype:
            room = capacity if contents else min(capacity, _FIRST_BUCKET_BYTES)
            dtype = parameter.dtype
            contents.append({})
        contents[-1][index] = parameter
        room -= parameter.numel() * parameter.element_size()
    return [_Bucket(content) for content in contents]


class Reducer:
    """While `armed`, the next backward pass averages the gradients.

    `sparse` has the ids of parameters that should get sparse gradients, and so need no slot.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        sparse: Container[int],
        replicas: Replicas,
        bucket_bytes: float,
    ) -> None:
        self.parameters, self.replicas, self.group = parameters, replicas, replicas.buckets
        dense = {index: p for index, p in enumerate(parameters) if id(p) not in sparse}
        self.buckets = _fill_buckets(dense, bucket_bytes)
        self.slots = {index: slot for b in self.buckets for index, slot in b.slots.items()}
        self.works: list[Work | None] = []  # one for each bucket that is on its way
        self.scale = 1.0  # on the averages
        self.reset(armed=False)
        for index, parameter in enumerate(parameters):
            hook = functools.partial(Reducer._on_gradient, weakref.proxy(self), index)
            weakref.finalize(self, parameter.register_post_accumulate_grad_hook(hook).remove)

    def reset(self, armed: bool) -> None:
        """Forget the last backward pass, which an exception may have cut short."""
        self._wait()
        self.armed, self.running = armed, False
        self.seen: set[int] = set()
        self.sent: set[int] = set()
        self.stale: set[int] = set()  # those whose gradient grew after it was sent

    def begin(self) -> None:
        """From inside a backward pass: see to it that the gradients are averaged at its end."""
        if not self.running:
            self.armed = self.running = True
            engine.queue_callback(self._finish)

    def stand_in(self) -> None:
        """Add zeros to the other ranks' backward pass, and keep this rank's own gradients."""
        own = [parameter._grad for parameter in self.parameters]
        self.reset(armed=False)
        try:
            for parameter in self.parameters:
                parameter._grad = None
            self._finish()
        finally:
            for parameter, grad in zip(self.parameters, own, strict=True):
                parameter._grad = grad

    def _on_gradient(self, index: int, parameter: Tensor) -> None:
        if not self.armed:
            return
        self.begin()
        self.seen.add(index)
        if index in self.sent:  # a nested backward pass, as in reentrant checkpointing
            self.stale.add(index)
        # The last bucket would overlap with nothing, so it is spared the trip to another thread.
        for bucket in self.buckets[len(self.works) : -1]:
            if not self.seen >= bucket.slots.keys():
                break
            self._send(bucket, async_op=True)

    @no_grad()
    def _send(self, bucket: _Bucket, async_op: bool) -> None:
        for index, slot in bucket.slots.items():
            grad = self.parameters[index]._grad
            if grad is None or grad.is_sparse:
                slot.zero_()
            else:
                slot.copy_(grad)
        self.sent.update(bucket.slots)
        self.works.append(distributed.all_reduce(bucket.flat, ReduceOp.AVG, self.group, async_op))

    def _wait(self) -> None:
        works, self.works = self.works, []
        for work in filter(None, works):
            work.wait()

    @no_grad()
    def _finish(self) -> None:
        census = np.array([self._state(index) for index in range(len(self.parameters))], bool)
        self.replicas.end_step(census)
        for bucket in self.buckets[len(self.works) :]:
            self._send(bucket, async_op=False)
        self._wait()
        for index, (dense, sparse, stale) in enumerate(census.tolist()):
            parameter = self.parameters[index]
            if dense and not sparse and not stale and index in self.slots:
                self._take_slot(parameter, self.slots[index])
            elif dense or sparse:
                self._average_alone(parameter, as_rows=not dense)
            if self.scale != 1 and (dense or sparse):
                parameter.grad.mul_(self.scale)
        self.reset(armed=False)

    def _state(self, index: int) -> tuple[bool, bool, bool]:
        grad = self.parameters[index]._grad
        sparse = grad is not None and grad.is_sparse
        return grad is not None and not sparse, sparse, index in self.stale

    def _take_slot(self, parameter: Tensor, slot: Tensor) -> None:
        if parameter._grad is None:
            parameter.grad = ops.empty_like(parameter)
        parameter.grad.data.copy_(slot)  # unseen by autograd

    def _average_alone(self, parameter: Tensor, as_rows: bool) -> None:
        grad = parameter.grad
        if grad is None and as_rows:
            rows = from_array(np.empty((1, 0), np.int64))
            values = parameter.new_empty((0, *parameter.shape[1:]))
            grad = ops.sparse_coo_tensor(rows, values, parameter.shape)
        elif not as_rows:
            grad = ops.zeros_like(parameter) if grad is None else grad.to_dense()
        distributed.all_reduce(grad, ReduceOp.AVG, self.group)
        parameter.grad = grad
