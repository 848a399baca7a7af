"""Gradient clipping. Sparse gradients are clipped too, at the cost of the rows they hold."""

import math

from minitorch import ops
from minitorch.autograd import no_grad
from minitorch.autograd.entry import Tensors, listed
from minitorch.core import gate
from minitorch.core.tensor import Tensor


def _values(tensor: Tensor) -> Tensor:
    return tensor.coalesce()._values() if tensor.layout.is_sparse else tensor


def _gradient_values(parameters: Tensors) -> list[Tensor]:
    """The gradients' numbers, to be changed in place. Repeated sparse rows are summed first."""
    found = []
    for parameter in listed(parameters):
        if (grad := parameter.grad) is None:
            continue
        if grad.layout.is_sparse:
            parameter.grad = grad = grad.coalesce()
        found.append(_values(grad))
    return found


@gate.replayed
def _norm_of_norms(parts: list[Tensor], order: float) -> Tensor:
    return ops.stack([part.norm(order) for part in parts]).norm(order)


@no_grad()
def get_total_norm(
    tensors: Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of the tensors' norms: that of one vector with all of their elements."""
    order = float(norm_type)
    parts = [values for values in map(_values, listed(tensors)) if values.numel()]
    total = _norm_of_norms(parts, order) if parts else ops.zeros(())
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(
            f"the total norm of order {order} is non-finite ({float(total)}), so it cannot be "
            "clipped. To go on regardless, pass error_if_nonfinite=False."
        )
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients by max_norm / total_norm, if that shrinks them."""
    scale: Tensor | float
    if isinstance(total_norm, Tensor) and not total_norm.is_cpu:  # a GPU would have to wait
        scale = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1)
    elif (scale := float(max_norm) / (float(total_norm) + 1e-6)) >= 1:
        return
    for values in _gradient_values(parameters):
        values.mul_(scale)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink the gradients together until their norm is `max_norm`. Returns the norm they had."""
    parameters = listed(parameters)
    total = get_total_norm(_gradient_values(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of the gradients to [-clip_value, clip_value]."""
    for values in _gradient_values(parameters):
        values.clamp_(-float(clip_value), float(clip_value))


clip_grad_norm = clip_grad_norm_  # the old spelling
