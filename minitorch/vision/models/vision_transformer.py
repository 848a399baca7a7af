"""The Vision Transformer (Dosovitskiy et al., 2020)."""

import functools
import math
from typing import Any

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import initialize
from minitorch.vision.models.catalog import variant
from minitorch.vision.ops.misc import MLP, Layer

__all__ = [
    "ViT_B_16_Weights", "ViT_B_32_Weights", "ViT_H_14_Weights", "ViT_L_16_Weights",
    "ViT_L_32_Weights", "VisionTransformer", "vit_b_16", "vit_b_32", "vit_h_14", "vit_l_16",
    "vit_l_32",
]  # fmt: skip

_layer_norm = functools.partial(nn.LayerNorm, eps=1e-6)


class MLPBlock(MLP):
    """Two linear layers with a GELU between them."""

    def __init__(self, in_dim: int, mlp_dim: int, dropout: float) -> None:
        super().__init__(in_dim, [mlp_dim, in_dim], activation_layer=nn.GELU, dropout=dropout)
        for linear in self[0], self[3]:
            nn.init.xavier_uniform_(linear.weight)
            nn.init.normal_(linear.bias, std=1e-6)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any
    ) -> None:
        """The published checkpoints have names for the two layers."""
        for old, new in ("linear_1", "0"), ("linear_2", "3"):
            for part in "weight", "bias":
                if f"{prefix}{old}.{part}" in state_dict:
                    state_dict[f"{prefix}{new}.{part}"] = state_dict.pop(f"{prefix}{old}.{part}")
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)


class EncoderBlock(nn.Module):
    """Self-attention and a perceptron over (N, L, D), each after a norm and beside a shortcut."""

    def __init__(
        self,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float,
        attention_dropout: float,
        norm_layer: Layer = _layer_norm,
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.ln_1 = norm_layer(hidden_dim)
        self.self_attention = nn.MultiheadAttention(
            hidden_dim, num_heads, attention_dropout, batch_first=True
        )
        self.dropout = nn.Dropout(dropout)
        self.ln_2 = norm_layer(hidden_dim)
        self.mlp = MLPBlock(hidden_dim, mlp_dim, dropout)

    def forward(self, input: Tensor) -> Tensor:
        x = self.ln_1(input)
        x = input + self.dropout(self.self_attention(x, x, x, need_weights=False)[0])
        return x + self.mlp(self.ln_2(x))


class Encoder(nn.Module):
    """Adds a learnt embedding of the position to tokens (N, L, D), and runs the blocks."""

    def __init__(
        self,
        seq_length: int,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float,
        attention_dropout: float,
        norm_layer: Layer = _layer_norm,
    ) -> None:
        super().__init__()
        self.pos_embedding = nn.Parameter(ops.empty(1, seq_length, hidden_dim).normal_(std=0.02))
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.Sequential()
        shape = num_heads, hidden_dim, mlp_dim, dropout, attention_dropout, norm_layer
        for index in range(num_layers):
            self.layers.add_module(f"encoder_layer_{index}", EncoderBlock(*shape))
        self.ln = norm_layer(hidden_dim)

    def forward(self, input: Tensor) -> Tensor:
        return self.ln(self.layers(self.dropout(input + self.pos_embedding)))


class VisionTransformer(nn.Module):
    """Makes a token of each patch of a square image, and classifies from one more, learnt token.

    `representation_size` gives the classifier a hidden layer.
    """

    def __init__(
        self,
        image_size: int,
        patch_size: int,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        num_classes: int = 1000,
        representation_size: int | None = None,
        norm_layer: Layer = _layer_norm,
    ) -> None:
        super().__init__()
        if image_size % patch_size:
            raise AssertionError(f"{patch_size=} does not divide {image_size=}")
        self.image_size, self.patch_size = image_size, patch_size
        self.hidden_dim, self.mlp_dim, self.num_classes = hidden_dim, mlp_dim, num_classes
        self.dropout, self.attention_dropout = dropout, attention_dropout
        self.representation_size, self.norm_layer = representation_size, norm_layer
        self.seq_length = (image_size // patch_size) ** 2 + 1

        self.conv_proj = nn.Conv2d(3, hidden_dim, patch_size, stride=patch_size)
        self.class_token = nn.Parameter(ops.zeros(1, 1, hidden_dim))
        shape = num_heads, hidden_dim, mlp_dim, dropout, attention_dropout, norm_layer
        self.encoder = Encoder(self.seq_length, num_layers, *shape)
        self.heads = nn.Sequential()
        if representation_size is not None:
            self.heads.pre_logits = nn.Linear(hidden_dim, representation_size)
            self.heads.act = nn.Tanh()
        self.heads.head = nn.Linear(representation_size or hidden_dim, num_classes)

        initialize(self.conv_proj, _by_fan_in)
        if representation_size is not None:
            initialize(self.heads.pre_logits, None, _by_fan_in)
        initialize(self.heads.head, None, nn.init.zeros_)

    def _process_input(self, x: Tensor) -> Tensor:
        """Images as tokens (N, patches, D)."""
        if x.ndim != 4 or x.shape[2:] != (self.image_size,) * 2:
            raise AssertionError(
                f"VisionTransformer: expected shape (N, 3, {self.image_size}, {self.image_size}), "
                f"got {list(x.shape)}. Resize the images, or pass another image_size."
            )
        return self.conv_proj(x).flatten(2).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        tokens = ops.cat([self.class_token.expand(len(x), -1, -1), self._process_input(x)], 1)
        return self.heads(self.encoder(tokens)[:, 0])


def _by_fan_in(weight: Tensor) -> None:
    nn.init.trunc_normal_(weight, std=math.sqrt(1 / math.prod(weight.shape[1:])))


def _variant(title: str, patch: int, layers: int, heads: int, width: int) -> Any:
    return variant(
        title,
        VisionTransformer,
        for_weights=lambda weights: {"image_size": weights.meta["min_size"][0]},
        image_size=224,
        patch_size=patch,
        num_layers=layers,
        num_heads=heads,
        hidden_dim=width,
        mlp_dim=4 * width,
    )


vit_b_16, ViT_B_16_Weights = _variant("ViT_B_16", 16, 12, 12, 768)
vit_b_32, ViT_B_32_Weights = _variant("ViT_B_32", 32, 12, 12, 768)
vit_l_16, ViT_L_16_Weights = _variant("ViT_L_16", 16, 24, 16, 1024)
vit_l_32, ViT_L_32_Weights = _variant("ViT_L_32", 32, 24, 16, 1024)
vit_h_14, ViT_H_14_Weights = _variant("ViT_H_14", 14, 32, 16, 1280)
