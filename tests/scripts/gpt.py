"""A small GPT, with gradient accumulation and the usual switches for a GPU."""

import argparse
import inspect

import torch
import torch.nn as nn
from torch.nn import functional as F

parser = argparse.ArgumentParser()
parser.add_argument("--dropout", type=float, default=0.1)
args = parser.parse_args()
torch.manual_seed(5)
torch.backends.cuda.matmul.allow_tf32 = True
torch.set_float32_matmul_precision("high")
assert torch.__version__ >= "2.9"
TOKENS, WIDTH, HEADS, CONTEXT = 40, 32, 4, 16


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.project = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(),
            nn.Linear(4 * WIDTH, WIDTH),
            nn.Dropout(args.dropout),
        )

    def forward(self, x):
        batch, length, _ = x.size()
        parts = self.qkv(self.norm(x)).split(WIDTH, dim=2)
        q, k, v = (part.view(batch, length, HEADS, -1).transpose(1, 2) for part in parts)
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=args.dropout, is_causal=True)
        x = x + self.project(y.transpose(1, 2).contiguous().view_as(x))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(TOKENS, WIDTH)
        self.positions = nn.Parameter(0.02 * torch.randn(CONTEXT, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(2))
        self.head = nn.Linear(WIDTH, TOKENS, bias=False)

    def forward(self, tokens):
        x = self.tokens(tokens) + self.positions[: tokens.size(1)]
        for block in self.blocks:
            x = block(x)
        return self.head(x)


text = torch.randint(TOKENS, (30,)).repeat(10)
model = GPT()
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
assert "fused" in inspect.signature(torch.optim.AdamW).parameters
optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95))
scaler = torch.cuda.amp.GradScaler(enabled=False)

for step in range(5):
    for group in optimizer.param_groups:
        group["lr"] = 2e-3 * (step + 1)
    for _ in range(2):
        starts = torch.randint(len(text) - CONTEXT, (4,))
        windows = torch.stack([text[i : i + CONTEXT + 1] for i in starts])
        with torch.autocast("cpu", enabled=False):
            logits = model(windows[:, :-1])
            loss = F.cross_entropy(logits.view(-1, TOKENS), windows[:, 1:].reshape(-1))
        scaler.scale(loss / 2).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad(set_to_none=True)
    print(f"loss {loss.item():.6f}")
