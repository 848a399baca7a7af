"""A PyTorch script, with no word of another library: train, or fine-tune a checkpoint.

python tutorials/from_pytorch.py --save base.pt
minitorch run tutorials/from_pytorch.py --load base.pt --mirror --save tuned.pt
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
        self.head = nn.Sequential(nn.Linear(32 * 3 * 3, 64), nn.ReLU(), nn.Linear(64, 10))

    def forward(self, images):
        return self.head(self.features(images))


def digits(mirror):
    """Images and labels to train on, and every fifth to test on (see digits.LICENSE)."""
    rows = torch.from_numpy(np.loadtxt(Path(__file__).with_name("digits.csv.gz"), delimiter=","))
    images, labels = rows[:, :64].float().view(-1, 1, 8, 8) / 16, rows[:, 64].long()
    if mirror:
        images = images.flip(-1)
    held_out = torch.arange(len(rows)) % 5 == 0
    return [(images[part], labels[part]) for part in (~held_out, held_out)]


@torch.no_grad()
def accuracy(model, images, labels):
    return (model(images).argmax(1) == labels).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--load", metavar="FILE", help="keep these features, and tune the head")
    parser.add_argument("--save", metavar="FILE")
    parser.add_argument("--mirror", action="store_true", help="use the digits' mirror images")
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()

    torch.manual_seed(0)
    training_set, held_out = digits(args.mirror)
    model = Net()
    if args.load:
        model.load_state_dict(torch.load(args.load))
        model.features.requires_grad_(False)
        print(f"{torch.__name__} loads {args.load}: accuracy {accuracy(model, *held_out):.1%}")

    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=5e-3)
    for _ in range(args.epochs):
        for images, labels in DataLoader(TensorDataset(*training_set), 64, shuffle=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()

    if args.epochs:
        print(f"{torch.__name__} trains: accuracy {accuracy(model, *held_out):.1%}")
    if args.save:
        torch.save(model.state_dict(), args.save)


if __name__ == "__main__":
    main()
