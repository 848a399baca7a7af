"""Multi-head attention."""

import functools
import math
from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional import multihead
from minitorch.nn.init import constant_, xavier_normal_, xavier_uniform_
from minitorch.nn.modules.linear import NonDynamicallyQuantizableLinear
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter

__all__ = ["MultiheadAttention"]


def additive(mask: Tensor | None, like: Tensor) -> Tensor | None:
    """A boolean mask as what it adds to the scores, which is the form that overrides receive."""
    if mask is None or mask.dtype is not dtypes.bool_:
        return mask
    return ops.zeros_like(mask, dtype=like.dtype).masked_fill_(mask, -math.inf)


class MultiheadAttention(Module):
    """Project query, key and value, attend with each head, and project the heads' results.

    Query (L, N, E), and key and value (S, N, E), give an output (L, N, E) and weights (N, L, S).
    `key_padding_mask` is (N, S), and `attn_mask` (L, S) or (N * num_heads, L, S). A boolean mask is
    True where a query may not look. With `batch_first`, N comes first in the inputs and the output.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise (ValueError if min(embed_dim, num_heads) < 1 else AssertionError)(
                "MultiheadAttention: embed_dim must be divisible by num_heads, and both positive, "
                f"but they are {embed_dim} and {num_heads}"
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._qkv_same_embed_dim = stacked = self.kdim == self.vdim == embed_dim
        factory: dict[str, Any] = {"device": device, "dtype": dtype}
        for name, is_present, shape in (
            ("in_proj_weight", stacked, (3 * embed_dim, embed_dim)),
            ("q_proj_weight", not stacked, (embed_dim, embed_dim)),
            ("k_proj_weight", not stacked, (embed_dim, self.kdim)),
            ("v_proj_weight", not stacked, (embed_dim, self.vdim)),
            ("in_proj_bias", bias, (3 * embed_dim,)),
            ("bias_k", add_bias_kv, (1, 1, embed_dim)),
            ("bias_v", add_bias_kv, (1, 1, embed_dim)),
        ):
            parameter = Parameter(ops.empty(shape, **factory)) if is_present else None
            self.register_parameter(name, parameter)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, **factory)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        matrices = (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        for fill, parameters in (
            (xavier_uniform_, matrices),
            (lambda bias: constant_(bias, 0.0), (self.in_proj_bias, self.out_proj.bias)),
            (xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output and the attention weights. `need_weights=False` is faster.

        A boolean mask is True where a query may not look; any other is added to the scores.
        """
        options: dict[str, Any] = {
            "training": self.training,
            "key_padding_mask": additive(key_padding_mask, query),
            "need_weights": need_weights,
            "attn_mask": additive(attn_mask, query),
            "average_attn_weights": average_attn_weights,
            "is_causal": is_causal,
        }
        if not self._qkv_same_embed_dim:
            names = ("q_proj_weight", "k_proj_weight", "v_proj_weight")
            options |= {name: getattr(self, name) for name in names}
            options["use_separate_proj_weight"] = True
        attend, out_proj = F.multi_head_attention_forward, self.out_proj
        if self.batch_first and query.ndim == 3:
            attend = _batch_first(attend)
        return attend(
            query, key, value, self.embed_dim, self.num_heads,
            self.in_proj_weight, self.in_proj_bias, self.bias_k, self.bias_v, self.add_zero_attn,
            self.dropout, out_proj.weight, out_proj.bias, **options,
        )  # fmt: skip


def _batch_first(attend: Callable[..., Any]) -> Any:
    """Ours reads such inputs as they lie. A script's replacement expects the batch second."""
    if attend is multihead.multi_head_attention_forward:
        return functools.partial(attend, batch_first=True)

    def transposing(*args: Any, **options: Any) -> Any:
        transposed = {id(x): x.transpose(0, 1) for x in args[:3]}  # inputs that were one stay one
        output, weights = attend(*(transposed[id(x)] for x in args[:3]), *args[3:], **options)
        return output.transpose(0, 1), weights

    return transposing
