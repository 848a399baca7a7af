"""Train a small convolutional network, and measure it on images that it has not seen.

    python tutorials/conv_net.py                           # 8x8 digits, in seconds
    python tutorials/conv_net.py --dataset fashion-mnist   # 28x28 clothes

Apart from reading the files, this is a PyTorch script with `minitorch` in place of `torch`.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

import minitorch
from minitorch import nn, optim
from minitorch.utils.data import DataLoader, TensorDataset, random_split
from minitorch.vision.datasets import idx

EPOCHS = {"digits": 15, "fashion-mnist": 4}
HOW_TO_GET_FASHION = """Install Debian's or Ubuntu's package dataset-fashion-mnist, or fetch the
four *-ubyte.gz files from https://github.com/zalandoresearch/fashion-mnist and pass --data DIR."""


def as_dataset(images, labels, white):
    """Pairs of a one-channel image, with values from 0 to 1, and its label."""
    images = minitorch.tensor(images, dtype=minitorch.float32).unsqueeze(1) / white
    return TensorDataset(images, minitorch.tensor(labels))


def digits():
    """1,797 handwritten digits (see digits.LICENSE), of which a fifth is held out."""
    rows = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), np.int64, delimiter=",")
    dataset = as_dataset(rows[:, :64].reshape(-1, 8, 8), rows[:, 64], white=16)
    return random_split(dataset, [0.8, 0.2])


def fashion_mnist(folder):
    """60,000 pictures of clothes to train on, and 10,000 to test on."""
    try:
        return [as_dataset(*idx.read_split(folder, train), white=255) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        sys.exit(f"{error}\n{HOW_TO_GET_FASHION}")


def stage(inputs, outputs):
    """Finds `outputs` features at each place, then halves the height and the width."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


def conv_net(height, width):
    return nn.Sequential(
        stage(1, 32),
        stage(32, 64),
        nn.Flatten(),
        nn.Linear(64 * (height // 4) * (width // 4), 128),
        nn.ReLU(),
        nn.Dropout(0.25),
        nn.Linear(128, 10),
    )


def loss_of(scores, labels):
    return nn.functional.cross_entropy(scores, labels, label_smoothing=0.1)


def train(model, batches, optimizer, schedule, title):
    """One pass over the batches. Returns the loss of each."""
    model.train()
    losses = []
    progress = tqdm(batches, title, leave=False)
    for images, labels in progress:
        loss = loss_of(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{losses[-1]:.3f}", refresh=False)
    return losses


@minitorch.no_grad()
def predict(model, dataset):
    """The model's scores for all the images, and their labels."""
    model.eval()
    results = [(model(images), labels) for images, labels in DataLoader(dataset, batch_size=256)]
    return [minitorch.cat(column) for column in zip(*results, strict=True)]


def share_right(scores, labels):
    return (scores.argmax(1) == labels).sum().item() / len(labels)


def accuracy(model, dataset):
    return share_right(*predict(model, dataset))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", choices=EPOCHS, default="digits")
    parser.add_argument(
        "--data",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        metavar="DIR",
        help="the folder of Fashion-MNIST's IDX files, gzipped or not (default: %(default)s)",
    )
    parser.add_argument("--epochs", type=int, help=f"passes over the data (default: {EPOCHS})")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--picture", metavar="FILE", help="draw the losses and some guesses (needs matplotlib)"
    )
    args = parser.parse_args()
    epochs = EPOCHS[args.dataset] if args.epochs is None else args.epochs
    if epochs < 1:
        parser.error("--epochs must be at least 1")

    minitorch.manual_seed(args.seed)
    training_set, held_out = digits() if args.dataset == "digits" else fashion_mnist(args.data)
    batches = DataLoader(training_set, batch_size=64, shuffle=True)
    image, _ = training_set[0]
    model = conv_net(*image.shape[1:])
    optimizer = optim.AdamW(model.parameters())
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=epochs * len(batches))

    losses, held_out_losses = [], {}
    for epoch in range(1, epochs + 1):
        title = f"epoch {epoch}/{epochs}"
        losses += train(model, batches, optimizer, schedule, title)
        scores, labels = predict(model, held_out)
        held_out_losses[len(losses)] = loss_of(scores, labels).item()
        print(f"{title}: held-out accuracy {share_right(scores, labels):.2%}")

    if args.picture:
        import pictures

        sureness, guesses = scores.softmax(1).max(1)
        hardest = sureness.argsort()[:18]
        samples = [held_out[i][0] for i in hardest], labels[hardest], guesses[hardest]
        pictures.conv_net(args.picture, losses, held_out_losses, *samples)


if __name__ == "__main__":
    main()
