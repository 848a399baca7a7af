"""The gradients that a backward pass has gathered so far, and which of them it may write to."""

from collections.abc import Container

from minitorch.autograd.graph import Edge, Port
from minitorch.core import shapes
from minitorch.core.modes import mode
from minitorch.core.requests import SKIP, WRITE, Request, Requests
from minitorch.core.storage import Storage
from minitorch.core.tensor import Tensor


class Sums:
    """For each port, the sum of the gradients that have reached it.

    A storage is private while it is fresh from a kernel and no hook or user has seen it. The pass
    owns a sum, and adds to it in place, when no other sum lies in the same private storage.
    """

    def __init__(self) -> None:
        self.totals: dict[Port | None, Tensor] = {}
        self._users: dict[Storage, int] = {}  # of each private storage

    def owns(self, total: Tensor) -> bool:
        if self._users.get(total._storage) != 1:
            return False
        array = total._array
        if array is None or array.flags.forc:
            return True
        return not shapes.may_overlap_itself(total._shape, total._strides())

    def may_write_to(self, total: Tensor) -> bool:
        """Whether a dense kernel may be given it as a target."""
        return not total.is_sparse and self.owns(total)

    def requests(self, edges: tuple[Edge | None, ...], needed: Container[Port] | None) -> Requests:
        """What a node should do with the gradient for each of its edges."""
        requests = []
        offered = []  # a kernel must not get one buffer as two of its outputs
        for edge in edges:
            if edge is None or (needed is not None and edge[1] not in needed):
                requests.append(SKIP)
                continue
            total = self.totals.get(edge[1])
            if total is None or edge[1] in offered or not self.may_write_to(total):
                requests.append(WRITE)
            else:
                offered.append(edge[1])
                requests.append(Request("add", total))
        return tuple(requests)

    def hold(self, grad: Tensor, fresh: bool) -> None:
        """Count one more user of the storage of `grad`, which is private from now on if `fresh`."""
        storage = grad._storage
        if storage in self._users:
            self._users[storage] += 1
        elif fresh:
            self._users[storage] = 1

    def release(self, grad: Tensor) -> None:
        users = self._users.pop(grad._storage, 0)
        if users > 1:
            self._users[grad._storage] = users - 1

    def expose(self, grad: Tensor) -> None:
        """Someone outside is about to see `grad`, and may keep it."""
        self._users.pop(grad._storage, None)

    def add(self, port: Port, grad: Tensor) -> None:
        """Add a gradient that `hold` has counted."""
        total = self.totals.get(port)
        if total is None:
            self.totals[port] = grad
            return
        if self._can_absorb(grad, total) and not self._can_absorb(total, grad):
            total, grad = grad, total
        if self._can_absorb(total, grad):
            self.totals[port] = total.add_(grad)
        else:
            self.totals[port] = total + grad
            self.hold(self.totals[port], fresh=not mode.grad_enabled)
            self.release(total)
        self.release(grad)

    def _can_absorb(self, total: Tensor, grad: Tensor) -> bool:
        return self.owns(total) and (grad.is_sparse or not total.is_sparse)
