"""Time one epoch of an MNIST-style script from process start, under PyTorch and minitorch.

    python benchmarks/mnist_epoch.py [--data DIR] [--limit BATCHES] [--least SPEEDUP]

The script is `train` below: ToTensor, Normalize, a shuffled DataLoader, two convolutions, dropout
and Adadelta, on Fashion-MNIST. It runs once under `python` and once under `minitorch run`, on
files that are already unpacked, as torchvision leaves them.

torchvision is not among the test dependencies, so PyTorch's side uses the stand-ins below. They
take torchvision's steps for each sample: tensor to PIL image, back to a tensor, scale, normalize.
PyTorch is thus spared the time to import torchvision.
"""

import argparse
import gzip
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MEAN, STD = (0.2860,), (0.3530,)
FILES = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def stand_in_dataset(root):
    import numpy as np
    import torch
    from PIL import Image

    def to_tensor(image):
        pixels = torch.from_numpy(np.array(image, np.uint8)).view(image.height, image.width, 1)
        return pixels.permute(2, 0, 1).contiguous().to(torch.float32).div(255)

    def normalize(x):
        mean, std = torch.as_tensor(MEAN, dtype=x.dtype), torch.as_tensor(STD, dtype=x.dtype)
        if (std == 0).any():
            raise ValueError("std must not be zero")
        return x.clone().sub_(mean.view(-1, 1, 1)).div_(std.view(-1, 1, 1))

    class FashionMNIST(torch.utils.data.Dataset):
        def __init__(self):
            images, labels = (np.fromfile(root / "FashionMNIST/raw" / x, np.uint8) for x in FILES)
            self.data = torch.from_numpy(images[16:]).view(-1, 28, 28)
            self.targets = torch.from_numpy(labels[8:]).long()

        def __len__(self):
            return len(self.data)

        def __getitem__(self, index):
            image = Image.fromarray(self.data[index].numpy())
            return normalize(to_tensor(image)), int(self.targets[index])

    return FashionMNIST()


def vision_dataset(root):
    from torchvision import datasets, transforms

    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    return datasets.FashionMNIST(root, transform=transform)


def train(make_dataset, root, limit):
    import torch
    from torch import nn

    torch.manual_seed(1)
    loader = torch.utils.data.DataLoader(make_dataset(root), batch_size=64, shuffle=True)
    model = nn.Sequential(
        nn.Conv2d(1, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Dropout(0.25),
        nn.Flatten(),
        nn.Linear(64 * 12 * 12, 128),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(128, 10),
        nn.LogSoftmax(dim=1),
    )
    optimizer = torch.optim.Adadelta(model.parameters())
    losses = []
    for images, labels in itertools.islice(loader, limit):
        optimizer.zero_grad()
        loss = nn.functional.nll_loss(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    first = " ".join(f"{loss:.4f}" for loss in losses[:3])
    print(f"{len(losses)} batches, losses {first} ..., mean {sum(losses) / len(losses):.4f}")


def unpack(source, root):
    raw = root / "FashionMNIST/raw"
    raw.mkdir(parents=True)
    for name in FILES:
        if (source / name).is_file():
            (raw / name).write_bytes((source / name).read_bytes())
        elif (packed := source / f"{name}.gz").is_file():
            (raw / name).write_bytes(gzip.decompress(packed.read_bytes()))
        else:
            sys.exit(f"{source} lacks {name}. Install dataset-fashion-mnist, or pass --data DIR.")


def seconds_for(side, root, limit):
    launcher = ["-m", "minitorch", "run"] if side == "minitorch" else []
    options = ["--side", side, "--data", root, *(["--limit", str(limit)] if limit else [])]
    print(f"{side:10}", end="", flush=True)
    start = time.perf_counter()
    subprocess.run([sys.executable, *launcher, __file__, *options], check=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--limit", type=int, help="stop after this many batches")
    parser.add_argument("--least", type=float, default=0, help="fail below this speedup")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        train(
            vision_dataset if args.side == "minitorch" else stand_in_dataset, args.data, args.limit
        )
        return

    with tempfile.TemporaryDirectory() as root:
        unpack(args.data, Path(root))
        theirs, ours = (seconds_for(side, root, args.limit) for side in ("PyTorch", "minitorch"))
    print(f"PyTorch {theirs:.2f} s, minitorch {ours:.2f} s: {theirs / ours:.2f}x")
    sys.exit(theirs / ours < args.least)


if __name__ == "__main__":
    main()
