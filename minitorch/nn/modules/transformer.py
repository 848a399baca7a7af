"""The Transformer: its layers, their stacks, and the encoder-decoder made of both."""

import copy
import math
from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.init import xavier_uniform_
from minitorch.nn.modules.activation import GELU, ReLU
from minitorch.nn.modules.attention import MultiheadAttention, additive
from minitorch.nn.modules.container import ModuleList
from minitorch.nn.modules.dropout import Dropout
from minitorch.nn.modules.linear import Linear
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.normalization import LayerNorm

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer",
]  # fmt: skip

Block = Callable[[Tensor], Tensor]
Mask = Tensor | None


class _Layer(Module):
    """Attention blocks and then a feed-forward block, each with a residual and a norm."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if isinstance(activation, str) and activation not in ("relu", "gelu"):
            raise RuntimeError(f"activation must be 'relu', 'gelu' or callable, not {activation!r}")
        common: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        attentions = ("self_attn", "multihead_attn")[
            : 1 + isinstance(self, TransformerDecoderLayer)
        ]
        for name in attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, batch_first=batch_first, **common
            )
            setattr(self, name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, **common)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **common)
        self.norm_first = norm_first
        blocks = range(1, len(attentions) + 2)
        for number in blocks:
            setattr(self, f"norm{number}", LayerNorm(d_model, layer_norm_eps, **common))
        for number in blocks:
            setattr(self, f"dropout{number}", Dropout(dropout))
        self.activation = getattr(F, activation) if isinstance(activation, str) else activation

    def _sa_block(
        self, x: Tensor, attn_mask: Mask, key_padding_mask: Mask, is_causal: bool = False
    ) -> Tensor:
        return self.dropout1(_attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal))


def _residual(layer: _Layer, x: Tensor, norm: Block, block: Block) -> Tensor:
    return x + block(norm(x)) if layer.norm_first else norm(x + block(x))


def _feed_forward(layer: _Layer, x: Tensor) -> Tensor:
    return layer.linear2(layer.dropout(layer.activation(layer.linear1(x))))


def _attend(
    attention: Module, x: Tensor, memory: Tensor, mask: Mask, padding: Mask, is_causal: bool
) -> Tensor:
    options = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": is_causal}
    return attention(x, memory, memory, need_weights=False, **options)[0]


class TransformerEncoderLayer(_Layer):
    """Self-attention, then a feed-forward block.

    Input (S, N, d_model) keeps its shape. Masks are (S, S), and for padding (N, S). With
    `batch_first`, N comes first.
    """

    def forward(
        self,
        src: Tensor,
        src_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool = False,
    ) -> Tensor:
        masks = (additive(src_mask, src), additive(src_key_padding_mask, src))
        x = _residual(
            self, src, self.norm1, lambda x: self._sa_block(x, *masks, is_causal=is_causal)
        )
        return _residual(self, x, self.norm2, self._ff_block)

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout2(_feed_forward(self, x))


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to the encoder's output, then a feed-forward block.

    Target (T, N, d_model) and memory (S, N, d_model) give (T, N, d_model). Their masks are (T, T)
    and (T, S), and for padding (N, T) and (N, S). With `batch_first`, N comes first.
    """

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        own_masks = (tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        memory_masks = (memory_mask, memory_key_padding_mask, memory_is_causal)
        x = _residual(self, tgt, self.norm1, lambda x: self._sa_block(x, *own_masks))
        x = _residual(self, x, self.norm2, lambda x: self._mha_block(x, memory, *memory_masks))
        return _residual(self, x, self.norm3, self._ff_block)

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Mask,
        key_padding_mask: Mask,
        is_causal: bool = False,
    ) -> Tensor:
        masks = (attn_mask, key_padding_mask, is_causal)
        return self.dropout2(_attend(self.multihead_attn, x, mem, *masks))

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout3(_feed_forward(self, x))


def _is_causal(mask: Mask, declared: bool | None) -> bool:
    """Unless told, recognise the causal mask: attention then skips half of its work."""
    if declared is not None or mask is None or mask.is_meta:
        return bool(declared)
    causal = Transformer.generate_square_subsequent_mask(mask.size(-1), mask.device).to(mask.dtype)
    return not mask.requires_grad and mask.equal(causal)


class _Stack(Module):
    """Copies of one layer, and a final norm."""

    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        self.layers = ModuleList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.num_layers, self.norm = num_layers, norm


class TransformerEncoder(_Stack):
    """A stack of encoder layers. In inference, padded positions may come out as zeros.

    Input (S, N, d_model) keeps its shape. Masks are (S, S), and for padding (N, S). With
    `batch_first`, N comes first.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        self.use_nested_tensor = enable_nested_tensor and _suits_nesting(encoder_layer)

    def forward(
        self,
        src: Tensor,
        mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        mask, padding = additive(mask, src), additive(src_key_padding_mask, src)
        x, is_causal = src, _is_causal(mask, is_causal)
        for layer in self.layers:
            x = layer(x, src_mask=mask, is_causal=is_causal, src_key_padding_mask=padding)
        if padding is not None and mask is None and _drops_padding(self, x, padding.bool()):
            x = x.masked_fill(padding.bool().unsqueeze(-1), 0)
        return x if self.norm is None else self.norm(x)


def _drops_padding(stack: TransformerEncoder, output: Tensor, padding: Tensor) -> bool:
    """Whether PyTorch would skip the padded positions here, and leave zeros in them."""
    is_inference = not (stack.layers[0].training or output.requires_grad or mode.autocast)
    if not (stack.use_nested_tensor and is_inference and output.ndim == 3) or output.is_meta:
        return False
    return not (padding[:, :-1] & ~padding[:, 1:]).any()


def _suits_nesting(layer: Module) -> bool:
    if not isinstance(layer, TransformerEncoderLayer) or layer.norm_first:
        return False
    attention, activation = layer.self_attn, layer.activation
    is_usual = activation in (F.relu, F.gelu) or isinstance(activation, ReLU | GELU)
    has_bias = attention.in_proj_bias is not None
    return is_usual and has_bias and attention.batch_first and attention.num_heads % 2 == 0


class TransformerDecoder(_Stack):
    """A stack of decoder layers.

    Target (T, N, d_model) and memory (S, N, d_model) give (T, N, d_model). Their masks are (T, T)
    and (T, S), and for padding (N, T) and (N, S). With `batch_first`, N comes first.
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x, tgt_is_causal = tgt, _is_causal(tgt_mask, tgt_is_causal)
        for layer in self.layers:
            x = layer(
                x,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=tgt_is_causal,
                memory_is_causal=memory_is_causal,
            )
        return x if self.norm is None else self.norm(x)


class Transformer(Module):
    """An encoder over `src`, and a decoder over `tgt` that attends to the encoder's output.

    Source (S, N, d_model) and target (T, N, d_model) give (T, N, d_model). With `batch_first`, N
    comes first.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = F.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()

        def stack(kind: Callable[..., Module], layer: Callable[..., Module], depth: int) -> Module:
            sizes = (d_model, nhead, dim_feedforward)
            options = (dropout, activation, layer_norm_eps, batch_first, norm_first)
            common: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
            norm = LayerNorm(d_model, layer_norm_eps, **common)
            return kind(layer(*sizes, *options, **common), depth, norm)

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        if not src.size(-1) == tgt.size(-1) == self.d_model:
            raise RuntimeError(
                f"Transformer: the last size of src {src._shape} and tgt {tgt._shape} must be "
                f"d_model, {self.d_model}"
            )
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: Device = None, dtype: DType | None = None
    ) -> Tensor:
        """The mask that hides later positions: -inf above the diagonal, and 0 elsewhere."""
        return ops.full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
