"""An LSTM language model with tied weights, truncated backpropagation and hand-written SGD."""

import argparse

import torch
import torch.nn as nn
import torch.onnx

parser = argparse.ArgumentParser()
parser.add_argument("--dropout", type=float, default=0.2)
args = parser.parse_args()
torch.manual_seed(4)
WORDS, WIDTH, LAYERS, BATCH, STEPS = 50, 24, 2, 6, 10


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.dropout = nn.Dropout(args.dropout)
        self.rnn = nn.LSTM(WIDTH, WIDTH, LAYERS, dropout=args.dropout)
        self.decoder = nn.Linear(WIDTH, WORDS)
        self.decoder.weight = self.embedding.weight
        nn.init.uniform_(self.embedding.weight, -0.5, 0.5)

    def forward(self, words, hidden):
        output, hidden = self.rnn(self.dropout(self.embedding(words)), hidden)
        return self.decoder(self.dropout(output)).view(-1, WORDS), hidden


text = torch.multinomial(1 / torch.arange(1.0, WORDS + 1).repeat(BATCH * (5 * STEPS + 1), 1), 1)
columns = text.view(BATCH, -1).t().contiguous()
model = LanguageModel()
criterion = nn.CrossEntropyLoss()
weight = next(model.parameters())
hidden = (weight.new_zeros(LAYERS, BATCH, WIDTH), weight.new_zeros(LAYERS, BATCH, WIDTH))

for start in range(0, columns.size(0) - 1, STEPS):
    model.zero_grad()
    logits, hidden = model(columns[start : start + STEPS], tuple(h.detach() for h in hidden))
    loss = criterion(logits, columns[start + 1 : start + 1 + STEPS].view(-1))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.25)
    for p in model.parameters():
        p.data.add_(p.grad, alpha=-5)
    print(f"loss {loss.item():.6f}")
