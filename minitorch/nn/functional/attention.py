"""Scaled dot-product attention."""

import math

from minitorch.core import dtypes, shapes
from minitorch.core.modes import mode
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import widened
from minitorch.nn.functional.dropouts import dropout, dropout_factors
from minitorch.ops import arguments
from minitorch.ops.composites.sequences import attention_weights
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = ["scaled_dot_product_attention"]

_OP = "scaled_dot_product_attention"


def _check_operands(query: Tensor, key: Tensor, value: Tensor) -> None:
    q, k, v = query._shape, key._shape, value._shape
    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(
            f"{_OP}: expected query (..., L, E), key (..., S, E) and value (..., S, V), "
            f"but got {q}, {k} and {v}"
        )
    if not query.dtype is key.dtype is value.dtype:
        raise RuntimeError(
            f"{_OP}: query, key and value must have the same dtype, but got {query.dtype}, "
            f"{key.dtype} and {value.dtype}"
        )


def _shared_heads(heads: Tensor, query: Tensor) -> Tensor:
    """Each head of a key or value, repeated for its group of query heads."""
    wanted, count = query.size(-3), heads.size(-3)
    if not count or wanted % count:
        raise RuntimeError(f"{_OP}: {count} key or value heads do not divide {wanted} query heads")
    repeated = heads.unsqueeze(-3).expand(*heads._shape[:-2], wanted // count, -1, -1)
    return repeated.flatten(-4, -3)


def _group_of(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> int:
    """How many heads of the query may pass for one longer head, which spares copying the keys."""
    heads, shared = query.size(-3), key.size(-3)
    is_same_for_all = mask is None or math.prod(mask._shape[-3:-1]) == 1
    is_even = shared and shared == value.size(-3) and not heads % shared
    return heads // shared if is_same_for_all and is_even else 1


def _additive_mask(mask: Tensor, query: Tensor, scores: Shape) -> Tensor:
    if not shapes.expands_to(mask._shape, scores):
        raise RuntimeError(f"{_OP}: attn_mask {mask._shape} does not broadcast to {scores}")
    if mask.dtype is dtypes.bool_:
        return query.new_full(mask._shape, -math.inf).masked_fill_(mask, 0)
    if mask.dtype not in (query.dtype, dtypes.float32):
        raise RuntimeError(
            f"{_OP}: attn_mask must be bool, float32 or {query.dtype}, but is {mask.dtype}"
        )
    return mask.to(dtypes.promote_types(mask.dtype, query.dtype))


def _kept(query: Tensor, key: Tensor, mask: Tensor | None, p: float) -> Tensor | None:
    """What `dropout` would multiply the weights with."""
    rows, columns = (*query._shape[:-1], 1), (*key._shape[:-2], 1, key._shape[-2])
    shape = shapes.broadcast(_OP, rows, columns, () if mask is None else mask._shape)
    dtype = dtypes.promote_types(query.dtype, dtypes.float32)
    return dropout_factors(query.new_empty(shape, dtype=dtype), p)


def _as_heads(tensor: Tensor, shape: Shape) -> Tensor:
    """Broadcast to `shape`, with exactly two dimensions before the matrices."""
    if tensor._shape != shape:
        tensor = tensor.expand(shape)
    if len(shape) == 4:
        return tensor
    return tensor.reshape(math.prod(shape[:-3]), math.prod(shape[-3:-2]), *shape[-2:])


@declare("function")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """dropout(softmax(query @ key.mT * scale + attn_mask)) @ value

    Query (..., L, E), key (..., S, E), value (..., S, V) and mask (..., L, S) give (..., L, V).

    A boolean mask is True where a query may look. `scale` defaults to 1 / sqrt(width).
    With `enable_gqa`, groups of query heads share one head of key and value.
    """
    for name, operand in (("query", query), ("key", key), ("value", value)):
        arguments.tensor(_OP, name, operand)
    query, key, value, attn_mask = autocast.lower(query, key, value, attn_mask)
    _check_operands(query, key, value)
    if enable_gqa and not is_causal and (group := _group_of(query, key, value, attn_mask)) > 1:
        *outer, heads, length, width = query._shape
        longer = query.reshape(*outer, heads // group, group * length, width)
        output = scaled_dot_product_attention(longer, key, value, attn_mask, dropout_p, scale=scale)
        return output.reshape(*output._shape[:-3], heads, length, value._shape[-1])
    if enable_gqa:
        key, value = _shared_heads(key, query), _shared_heads(value, query)
    batch = query._shape[:-2]
    if not batch == key._shape[:-2] == value._shape[:-2]:
        batch = shapes.broadcast(
            _OP, shapes.broadcast(_OP, batch, key._shape[:-2]), value._shape[:-2]
        )
    scores = (*batch, query._shape[-2], key._shape[-2])
    mask = None if attn_mask is None else _additive_mask(attn_mask, query, scores)
    scale = max(query._shape[-1], 1) ** -0.5 if scale is None else float(scale)

    if mask is not None and mask.requires_grad and mode.grad_enabled:
        weights = attention_weights(widened(query), widened(key), mask, is_causal, scale)
        return (dropout(weights, dropout_p) @ widened(value)).to(query.dtype)
    q, k, v = [_as_heads(x, batch + x._shape[-2:]) for x in (query, key, value)]
    kept = _kept(query, key, mask, dropout_p) if dropout_p else None
    mask, kept = [None if x is None else _as_heads(x, scores) for x in (mask, kept)]
    output = table._attention(q, k, v, mask, kept, bool(is_causal), scale)[0]
    return output if len(batch) == 2 else output.reshape(batch + output._shape[2:])
