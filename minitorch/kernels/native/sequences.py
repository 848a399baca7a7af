"""Attention and recurrent layers, each in one step."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, modes, specs
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec
from minitorch.kernels.drafts import Argument, Draft, Place
from minitorch.kernels.native.reals import are_real


def _working_dtype(query: Place) -> dtypes.dtype:
    return dtypes.float64 if query.dtype is dtypes.float64 else dtypes.float32


def _stored_dtype(query: Place) -> dtypes.dtype:
    """In which the kernel takes and gives heads."""
    return dtypes.float32 if query.dtype is dtypes.float16 else query.dtype


def _converted(plan: Draft, place: Place, dtype: dtypes.dtype) -> Place:
    """A contiguous copy, but of a broadcast dimension only the one stored element."""
    dims = list(zip(place.shape, place.strides, strict=True))
    stored = (*[size if stride else min(size, 1) for size, stride in dims[:-1]], dims[-1][0])
    copy = plan.temporary(stored, dtype)
    plan.copy(copy, place.viewed(stored, place.strides))
    sizes = zip(place.shape, stored, copy.strides, strict=True)
    return copy.viewed(
        place.shape, tuple([stride * (size == kept) for size, kept, stride in sizes])
    )


def _heads(plan: Draft, place: Place, dtype: dtypes.dtype) -> Place:
    is_ready = place.dtype is dtype and place.strides[-1] == 1
    return place if is_ready else _converted(plan, place, dtype)


def _operands(
    plan: Draft, heads: tuple[Place, ...], of_scores: tuple[Place | None, ...], causal: bool
) -> tuple[Any, ...]:
    dtype = _working_dtype(heads[0])
    others = [x if not x or x.dtype is dtype else _converted(plan, x, dtype) for x in of_scores]
    return *[_heads(plan, place, _stored_dtype(heads[0])) for place in heads], *others, causal


def _new_heads(shape: Shape, like: Place, dtype: dtypes.dtype) -> Spec:
    """Heads that were split off one projection are joined again without a copy."""
    strides = like.strides
    return specs.like(like.spec, shape, dtype, (*sorted(range(3), key=lambda d: -strides[d]), 3))


def attention(
    plan: Draft,
    query: Place,
    key: Place,
    value: Place,
    mask: Place | None,
    kept: Place | None,
    causal: bool,
    scale: Argument,
) -> None:
    (batch, heads, length, _), dtype = query.shape, _stored_dtype(query)
    shape = (batch, heads, length, value.shape[3])
    result = plan.result(0, _new_heads(shape, query, query.dtype))
    output = result if result.dtype is dtype else plan.temporary(shape, dtype)
    sums = specs.like(query.spec, (batch, heads, 2, length), _working_dtype(query))
    logsumexp = plan.result(1, sums)
    operands = _operands(plan, (query, key, value), (mask, kept), causal)
    plan.add(_native.steps.attend(*operands, scale, output, logsumexp, None))
    if output is not result:
        plan.copy(result, output)


def attention_backward(
    plan: Draft,
    grad: Place,
    query: Place,
    key: Place,
    value: Place,
    mask: Place | None,
    kept: Place | None,
    causal: bool,
    scale: Argument,
    output: Place,
    logsumexp: Place,
) -> None:
    """The engine rounds the gradients of float16 operands."""
    dtype = _stored_dtype(query)
    targets = [
        plan.result(index, _new_heads(x.shape, x, dtype)) if plan.is_wanted(index) else None
        for index, x in enumerate((query, key, value))
    ]
    operands = _operands(plan, (query, key, value), (mask, kept), causal)
    saved = _heads(plan, output, dtype), plan.contiguous(logsumexp, _working_dtype(query))
    gradients = _heads(plan, grad, dtype), *targets
    plan.add(_native.steps.attend(*operands, scale, *saved, gradients))


def recurrent(
    plan: Draft,
    input: Place,
    h_0: Place,
    c_0: Place | None,
    w_ih: Place,
    w_hh: Place,
    b_ih: Place | None,
    b_hh: Place | None,
    mode: str,
    batch_sizes: Sequence[int],
    reverse: bool,
) -> Any:
    if not are_real(input, h_0, c_0, w_ih, w_hh, b_ih, b_hh):
        return NotImplemented
    layer = (mode, input, batch_sizes, reverse, *plan.each_contiguous(w_ih, w_hh))
    initial = plan.each_contiguous(h_0, c_0) if c_0 else plan.each_contiguous(h_0)
    last = [plan.result(1 + index) for index in range(len(initial))]
    width = _native.steps.workspace_width(mode, h_0.shape[1])
    saved = specs.like(input.spec, (input.shape[0], width))
    workspace = plan.result(3, saved) if modes.mode.grad_enabled else None
    biases = plan.each_contiguous(b_ih, b_hh)
    return plan.add(_native.steps.recur(layer, *biases, initial, plan.result(), last, workspace))


def recurrent_backward(
    plan: Draft,
    grad_output: Place | None,
    grad_h_n: Place | None,
    grad_c_n: Place | None,
    workspace: Place | None,
    input: Place,
    h_0: Place,
    c_0: Place | None,
    w_ih: Place,
    w_hh: Place,
    b_ih: Place | None,
    b_hh: Place | None,
    mode: str,
    batch_sizes: Sequence[int],
    reverse: bool,
) -> Any:
    if not workspace or not are_real(input, grad_output, grad_h_n, grad_c_n, workspace, w_ih, w_hh):
        return NotImplemented
    layer = (mode, input, batch_sizes, reverse, *plan.each_contiguous(w_ih, w_hh))
    grad_last = plan.each_contiguous(grad_h_n, grad_c_n) if c_0 else plan.each_contiguous(grad_h_n)
    targets = [
        x and plan.output(index, specs.like(input.spec, x.shape))
        for index, x in enumerate((input, h_0, c_0, w_ih, w_hh, b_ih, b_hh))
    ]
    read = plan.each_contiguous(workspace, grad_output)
    return plan.add(_native.steps.recur_backward(layer, *read, grad_last, targets))
