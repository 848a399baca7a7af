import torch
from einops import einsum, pack, rearrange, reduce, repeat
from einops.layers.torch import EinMix, Rearrange
from report import report

torch.manual_seed(0)
x = torch.randn(2, 3, 4, requires_grad=True)
y = reduce(
    repeat(rearrange(x, "b c (h w) -> b h w c", h=2), "b h w c -> b h w c 2"),
    "b ... c n -> b c",
    "max",
)
einsum(y, y, "b c, b d -> c d").sum().backward()
report("functions", [pack([y, y], "b *")[0], x.grad])
mix = EinMix("b n c -> b n d", "c d", "d", c=3, d=2)
report("layers", torch.nn.Sequential(Rearrange("b c n -> b n c"), mix)(x))
