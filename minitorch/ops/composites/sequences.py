"""Attention and recurrent layers, as their equations."""

import math
from collections.abc import Sequence
from typing import Any

from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.composites.pullback import pull_back
from minitorch.ops.creation import arange
from minitorch.ops.joining import cat
from minitorch.ops.products import linear

State = tuple[Tensor, ...]  # (h,), or (h, c) for an LSTM


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> Tensor:
    """softmax(query @ key.mT * scale + mask). A query that may see nothing gets zeros."""
    scores = (query * scale) @ key.mT
    if causal:
        queries, keys = (arange(count, device=scores.device) for count in scores.shape[-2:])
        scores = scores.masked_fill(keys > queries.unsqueeze(1), -math.inf)
    if mask is None:
        return scores.softmax(-1)
    scores = scores + mask
    blind = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    kept: Tensor | None,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor]:
    weights = attention_weights(query, key, mask, causal, scale)
    if kept is not None:
        weights = (weights * kept).to(value.dtype)
    return weights @ value, query.new_empty(0)


def attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    kept: Tensor | None,
    causal: bool,
    scale: float,
    output: Tensor,
    logsumexp: Tensor,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    def attend(q: Tensor, k: Tensor, v: Tensor) -> Any:
        return attention(q, k, v, mask, kept, causal, scale)

    return pull_back(attend, (query, key, value), [grad], requests)


def cell(mode: str, from_input: Tensor, state: State, w_hh: Tensor, b_hh: Tensor | None) -> State:
    """One step. `from_input` is the input's share of the gates."""
    from_hidden = linear(state[0], w_hh, b_hh)
    if mode == "LSTM":
        admit, keep, new, show = (from_input + from_hidden).chunk(4, 1)
        c = keep.sigmoid() * state[1] + admit.sigmoid() * new.tanh()
        return show.sigmoid() * c.tanh(), c
    if mode == "GRU":
        (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = (
            from_input.chunk(3, 1),
            from_hidden.chunk(3, 1),
        )
        new = (new_x + (reset_x + reset_h).sigmoid() * new_h).tanh()
        return (new + (keep_x + keep_h).sigmoid() * (state[0] - new),)
    total = from_input + from_hidden
    return (total.tanh() if mode == "RNN_TANH" else total.relu(),)


def recurrent(
    input: Tensor,
    h_0: Tensor,
    c_0: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
    mode: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    w_hr: Tensor | None = None,
) -> tuple[Tensor | None, ...]:
    """`w_hr` projects an LSTM's h, which the fused kernel does not do."""
    state: State = (h_0,) if c_0 is None else (h_0, c_0)
    steps = linear(input, w_ih, b_ih).split(list(batch_sizes))
    outputs = []
    for from_input in reversed(steps) if reverse else steps:
        active = len(from_input)  # the other sequences have ended, or not begun
        h, *rest = cell(mode, from_input, tuple(s[:active] for s in state), w_hh, b_hh)
        outputs.append(h if w_hr is None else linear(h, w_hr))
        pairs = zip((outputs[-1], *rest), state, strict=True)
        state = tuple(cat([new, old[active:]]) for new, old in pairs)
    return (
        cat(outputs[::-1] if reverse else outputs),
        state[0],
        None if c_0 is None else state[1],
        None,
    )


def recurrent_backward(
    grad_output: Tensor | None,
    grad_h_n: Tensor | None,
    grad_c_n: Tensor | None,
    workspace: Tensor | None,
    *rest: Any,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    *tensors, mode, batch_sizes, reverse = rest

    def run(*variables: Any) -> Any:
        return recurrent(*variables, mode=mode, batch_sizes=batch_sizes, reverse=reverse)  # type: ignore[misc]

    return pull_back(run, tensors, (grad_output, grad_h_n, grad_c_n), requests)
