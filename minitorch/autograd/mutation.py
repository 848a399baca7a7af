"""History under views and in-place ops.

A view remembers its base. Writing through a view gives the *base* a new history: what it was,
with that region replaced. Every view of it then takes its own history afresh from the base, the
next time that someone asks for it.
"""

from typing import NamedTuple

from minitorch.autograd.grad_mode import enable_grad
from minitorch.autograd.graph import Edge, Gradients, Node, connect, hooks_of
from minitorch.autograd.leaves import AccumulateGrad
from minitorch.core import dtypes
from minitorch.core.callbacks import callback
from minitorch.core.layouts import strided
from minitorch.core.requests import Requests
from minitorch.core.shapes import Geometry
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import level_of


class ViewHistory(NamedTuple):
    version: int
    base_edge: Edge | None
    recorded: bool  # False if autograd did not see how it was taken, so that it cannot follow


def mark_unseen_view(view: Tensor, source: Tensor) -> None:
    """Note that `view` shares the memory of `source` in a way that history cannot replay."""
    view._base = base = source if source._base is None else source._base
    view._view_history = (view._version, base._edge, False)


@callback
def follow_base(view: Tensor) -> None:
    """Bring up to date the history of a view whose base has got a new one, or been wrapped."""
    base = view._base
    assert base is not None
    history = ViewHistory(*view._view_history)
    has_new_history = history.base_edge != base._edge
    if has_new_history and not history.recorded and view._edge:
        raise RuntimeError(
            "the base of a view that a custom Function or values() returned has been modified "
            "inplace, so the view's history is unknown. clone() the view first."
        )
    view._view_history = (view._version, base._edge, history.recorded)
    if base._wrapper and (level_of(base), base._storage) != (level_of(view), view._storage):
        with enable_grad():
            view._adopt(_region(base, view._geometry(), view.dtype))
        view._view_history = (view._version, base._edge, history.recorded)
    if has_new_history and history.recorded and base._storage is view._storage:
        with enable_grad():
            if view.layout is strided:
                _replace_edge(view, _region(base, view._geometry(), view.dtype)._edge)
            else:
                _replace_edge(view, base.reshape(-1).reshape(view._shape)._edge)


def _region(whole: Tensor, where: Geometry, dtype: dtypes.dtype, skipped: int = 0) -> Tensor:
    """`as_strided`, for a view that may pair real numbers up, or take complex ones apart.

    `where` counts from `skipped` elements of `whole` before its storage.
    """
    shape, strides, offset = where
    if dtype.is_complex and not whole.dtype.is_complex:
        pairs = whole.as_strided((*shape, 2), (*[2 * n for n in strides], 1), 2 * offset - skipped)
        return pairs.view_as_complex()
    if whole.dtype.is_complex and not dtype.is_complex:
        whole, skipped = whole.view_as_real(), 2 * skipped
    return whole.as_strided(shape, strides, offset - skipped)


def _replace_edge(tensor: Tensor, edge: Edge | None) -> None:
    """Hooks stay with the old value, but `retain_grad` follows the tensor."""
    old = tensor._edge
    if old and edge and (hooks := old[0].__hooks__) and old[1] in hooks.retainers:
        hooks_of(edge[0]).retainers[edge[1]] = hooks.retainers.pop(old[1])
    tensor._edge = edge


@callback
def check_in_place(op: str, tensor: Tensor, recording: object = True) -> None:
    """Refuse a write that history could not describe."""
    base = tensor if tensor._base is None else tensor._base
    if base._edge and isinstance(base._edge[0], AccumulateGrad):
        what = "a leaf Variable" if base is tensor else "a view of a leaf Variable"
        raise RuntimeError(
            f"{op}: {what} that requires grad is being used in an in-place operation. "
            "Do it under no_grad(), or on a clone()."
        )
    if (
        base is not tensor
        and (recording or base._edge)
        and not ViewHistory(*tensor._view_history).recorded
    ):
        raise RuntimeError(
            f"{op}: a view that was created in no_grad mode, by a custom Function or by values() "
            "is being modified inplace with grad mode enabled. clone() it first."
        )


@callback
def rebase(tensor: Tensor, edge: Edge) -> None:
    """Make `edge` the history of a tensor that its node has just written to."""
    _replace_edge(tensor, edge)
    base = tensor._base
    if base is None or base._storage is not tensor._storage:
        return
    splice = CopySlices()
    saved = [(base._geometry(), -1), (tensor._geometry(), -1), (tensor.dtype, -1)]
    connect(splice, CopySlices.apply, (base._edge, edge), (base._spec,), saved)
    _replace_edge(base, (splice, 0))
    tensor._view_history = (-1, None, True)  # if it is used again, that goes through the base too


class CopySlices(Node):
    """A base after a write through a view. Its inputs are the old base and the written view."""

    def apply(self, grads: Gradients, requests: Requests) -> Gradients:
        base: Geometry
        base, view, dtype = self.__saved__
        (grad,) = grads
        assert grad is not None
        is_ready = grad.layout is strided and not grad._wrapper and grad.stride() == base.strides
        if is_ready and not requests[0].wanted:  # as when a buffer of zeros is filled in
            return None, _region(grad, view, dtype, base.offset - grad.storage_offset()).clone()
        outside = grad.new_empty_strided(base.shape, base.strides).copy_(grad)
        region = _region(outside, view, dtype, base.offset)
        inside = region.clone()
        region.zero_()
        return outside, inside
