"""Train a small transformer to predict the next character of minitorch's manual, or of any text.

python tutorials/transformer.py [--text FILE] [--steps N] [--picture FILE]
"""

import argparse
from pathlib import Path

import minitorch
from minitorch import nn, optim
from minitorch.nn import functional as F

CONTEXT, WIDTH, HEADS, LAYERS = 32, 64, 4, 2
MANUAL = sorted(Path(__file__).parents[1].glob("docs/*.md"))


class Block(nn.Module):
    """Each place gathers from the places before it, and then works on what it has."""

    def __init__(self):
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        # From (batch, place, 3 * WIDTH) to three of (batch, head, place, WIDTH / HEADS).
        query, key, value = self.ask(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        gathered = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.merge(gathered.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Transformer(nn.Module):
    """From (batch, place) characters to a score for each character that might come next."""

    def __init__(self, alphabet_size):
        super().__init__()
        self.characters = nn.Embedding(alphabet_size, WIDTH)
        self.places = nn.Parameter(minitorch.randn(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*[Block() for _ in range(LAYERS)])
        self.scores = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, alphabet_size))

    def forward(self, codes):
        return self.scores(self.blocks(self.characters(codes) + self.places[: codes.shape[1]]))


def loss_of(model, windows):
    """Every place of a window predicts the next, so one pass makes CONTEXT predictions."""
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def bigram_loss(training, held_out, alphabet_size):
    """The loss to beat: that of counting which character follows which."""
    pairs = training[:, :-1] * alphabet_size + training[:, 1:]
    counts = pairs.flatten().bincount(minlength=alphabet_size**2).view(alphabet_size, -1) + 0.1
    return -F.normalize(counts, p=1)[held_out[:, :-1], held_out[:, 1:]].log().mean().item()


@minitorch.no_grad()
def continued(model, codes, count):
    for _ in range(count):
        scores = model(codes[None, -CONTEXT:])[0, -1]
        codes = minitorch.cat([codes, minitorch.multinomial((scores / 0.7).softmax(0), 1)])
    return codes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--text", type=Path, nargs="+", default=MANUAL, metavar="FILE")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--picture", metavar="FILE", help="draw the losses (needs matplotlib)")
    args = parser.parse_args()

    text = "".join(path.read_text(encoding="utf-8-sig", errors="replace") for path in args.text)
    if args.steps < 1 or len(text) < 100 * CONTEXT:
        parser.error(f"it takes at least one step, and {100 * CONTEXT} characters of text")
    alphabet = sorted(set(text))
    code_of = {character: code for code, character in enumerate(alphabet)}
    codes = minitorch.tensor([code_of[character] for character in text])

    # Cut the text into passages, hold out every tenth, and view the rest as overlapping windows.
    passages = codes.unfold(0, 8 * CONTEXT, 8 * CONTEXT)
    is_held_out = minitorch.arange(len(passages)) % 10 == 0
    training = passages[~is_held_out]
    windows = training.unfold(1, CONTEXT + 1, 1)
    held_out = passages[is_held_out].unfold(1, CONTEXT + 1, CONTEXT).flatten(0, 1)[:512]
    baseline = bigram_loss(training, held_out, len(alphabet))
    print(f"counting pairs: held-out loss {baseline:.2f}")

    minitorch.manual_seed(0)
    model = Transformer(len(alphabet))
    optimizer = optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=args.steps)
    losses, held_out_losses = [], {}
    for step in range(1, args.steps + 1):
        passage, start = (minitorch.randint(size, (32,)) for size in windows.shape[:2])
        loss = loss_of(model, windows[passage, start])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 100 == 0 or step == args.steps:
            with minitorch.no_grad():
                held_out_losses[step] = loss_of(model, held_out).item()
            print(f"step {step}: held-out loss {held_out_losses[step]:.2f}")

    print("".join(alphabet[code] for code in continued(model, codes[:CONTEXT], 300)))

    if args.picture:
        import pictures

        pictures.language_model(args.picture, losses, held_out_losses, baseline)


if __name__ == "__main__":
    main()
