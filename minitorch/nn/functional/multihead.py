"""Multi-head attention: projections and masks around scaled dot-product attention."""

import math
from collections.abc import Sequence
from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.attention import scaled_dot_product_attention
from minitorch.nn.functional.common import widened
from minitorch.nn.functional.dropouts import dropout
from minitorch.nn.functional.padding import pad
from minitorch.ops.composites.sequences import attention_weights
from minitorch.ops.declaration import declare
from minitorch.ops.products import linear

__all__ = ["multi_head_attention_forward"]

_OP = "multi_head_attention"


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, width: int, heads: int) -> None:
    if (
        query.ndim not in (2, 3)
        or key.ndim != query.ndim
        or key._shape[:-1] != value._shape[:-1]
        or query._shape[-1] != width
        or width % heads
    ):
        raise AssertionError(
            f"{_OP}: expected query (L, N, {width}) for {heads} heads, with key and value "
            f"(S, N, ...), all with or without N, but got {query._shape}, {key._shape} and "
            f"{value._shape}"
        )


def _projected(
    inputs: tuple[Tensor, Tensor, Tensor], weight: Tensor | Sequence[Any], bias: Tensor | None
) -> Sequence[Tensor]:
    """`weight` is the three matrices, or one that stacks them."""
    if isinstance(weight, Tensor):
        if inputs[0] is inputs[1] is inputs[2]:
            return linear(inputs[0], weight, bias).chunk(3, -1)
        weight = weight.chunk(3)
    return list(map(linear, inputs, weight, [None] * 3 if bias is None else bias.chunk(3)))


def _penalties(name: str, mask: Tensor, like: Tensor) -> Tensor:
    if mask.dtype is dtypes.bool_:
        return like.new_zeros(mask._shape).masked_fill_(mask, -math.inf)
    if not mask.is_floating_point():
        raise AssertionError(f"{_OP}: {name} must be bool or floating-point, not {mask.dtype}")
    return mask


def _merged_mask(
    attn_mask: Tensor | None, padding: Tensor | None, scores: Shape, like: Tensor
) -> Tensor | None:
    """What both masks add to the scores (N, heads, L, S)."""
    batch, heads, queries, keys = scores
    if attn_mask is not None:
        fitting = ((queries, keys), (batch * heads, queries, keys))
        if attn_mask._shape not in fitting:
            raise RuntimeError(
                f"{_OP}: attn_mask has shape {attn_mask._shape}, but needs one of {fitting}. "
                "If the batch is the first dimension, set batch_first=True."
            )
        attn_mask = _penalties("attn_mask", attn_mask, like)
        attn_mask = attn_mask if attn_mask.ndim == 2 else attn_mask.reshape(scores)
    if padding is None:
        return attn_mask
    if padding._shape != (batch, keys):
        raise AssertionError(
            f"{_OP}: key_padding_mask has shape {padding._shape}, but needs {(batch, keys)}. "
            "If the batch is the first dimension, set batch_first=True."
        )
    padding = _penalties("key_padding_mask", padding, like).reshape(batch, 1, 1, keys)
    return padding if attn_mask is None else attn_mask + padding


def _extended(heads: Tensor, learned: Tensor | None, with_zero: bool) -> Tensor:
    """Keys or values, followed by a learned position and a position of zeros, if asked."""
    batch, count, _, width = heads._shape
    if learned is not None:
        heads = ops.cat([heads, learned.reshape(count, 1, width).expand(batch, -1, -1, -1)], 2)
    return pad(heads, (0, 0, 0, 1)) if with_zero else heads


@declare("function")
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    *,
    batch_first: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes: the output, and the attention weights if needed.

    Query (L, N, E), and key and value (S, N, E), give an output (L, N, E) and weights (N, L, S).
    `key_padding_mask` is (N, S), and `attn_mask` (L, S) or (N * num_heads, L, S). A boolean mask is
    True where a query may not look.
    """
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise RuntimeError(
            f"{_OP}: is_causal only describes attn_mask, so pass that too. "
            "nn.Transformer.generate_square_subsequent_mask makes one."
        )
    separate = use_separate_proj_weight or in_proj_weight is None
    weight: Any = (q_proj_weight, k_proj_weight, v_proj_weight) if separate else in_proj_weight
    projections = _projected((query, key, value), weight, in_proj_bias)
    is_batched, width = query.ndim == 3, embed_dim_to_check // num_heads
    if not is_batched:
        projections, batch_first = [x.unsqueeze(0) for x in projections], True
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)

    order = (0, 2, 1, 3) if batch_first else (1, 2, 0, 3)  # to (N, heads, length, width)
    q, k, v = (x.reshape(*x._shape[:2], num_heads, width).permute(order) for x in projections)
    k = k if static_k is None else static_k.unflatten(0, (-1, num_heads))
    v = v if static_v is None else static_v.unflatten(0, (-1, num_heads))
    if len(k) != len(q):
        raise RuntimeError(f"{_OP}: query {query._shape} and key {key._shape} differ in batch size")
    is_causal = is_causal and key_padding_mask is None and not need_weights
    scores = (*q._shape[:3], k._shape[2])
    mask = None if is_causal else _merged_mask(attn_mask, key_padding_mask, scores, q)
    k, v = _extended(k, bias_k, add_zero_attn), _extended(v, bias_v, add_zero_attn)
    if mask is not None and k._shape[2] > scores[3]:
        mask = pad(mask, (0, k._shape[2] - scores[3]))

    dropout_p, weights = dropout_p if training else 0.0, None
    if need_weights:
        weights = attention_weights(widened(q), widened(k), mask, False, width**-0.5)
        weights = dropout(weights.to(q.dtype), dropout_p)
        mixed = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
    else:
        mixed = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal)

    # Always (L, N, E) in memory: the dropout that usually follows draws its mask in that order.
    output = linear(mixed.permute(2, 0, 1, 3).flatten(2), out_proj_weight, out_proj_bias)
    if not is_batched:
        return output.squeeze(1), None if weights is None else weights.squeeze(0)
    return output.transpose(0, 1) if batch_first else output, weights
