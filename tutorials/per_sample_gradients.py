"""Get a gradient for each image of a batch, and use their sizes to find wrong labels.

    python tutorials/per_sample_gradients.py

Some handwritten digits get a wrong label. A briefly trained network has not yet learnt those by
heart, so they pull at its weights far harder than the others do.
"""

from pathlib import Path

import numpy as np

import minitorch
from minitorch import nn, optim
from minitorch.func import functional_call, grad, vmap

SPOILT = 50


def digits():
    """1,797 images (see digits.LICENSE), their labels, and which of those are now wrong."""
    rows = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), np.int64, delimiter=",")
    images, labels = minitorch.from_numpy(rows).split(64, dim=1)
    is_wrong = minitorch.randperm(len(rows)) < SPOILT
    labels = (labels[:, 0] + is_wrong * minitorch.randint(1, 10, (len(rows),))) % 10
    return images.reshape(-1, 1, 8, 8) / 16, labels, is_wrong


def trained_network(images, labels):
    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.GroupNorm(4, 16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(512, 10),
    )
    optimizer = optim.Adam(model.parameters(), lr=0.003)
    for batch in minitorch.randint(len(images), (200, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
    return model


def main():
    minitorch.manual_seed(0)
    images, labels, is_wrong = digits()
    model = trained_network(images, labels)

    def loss_of_one(weights, image, label):
        scores = functional_call(model, weights, image.unsqueeze(0))
        return nn.functional.cross_entropy(scores, label.unsqueeze(0))

    weights = {name: parameter.detach() for name, parameter in model.named_parameters()}
    gradient_of_one = grad(loss_of_one)
    gradients = vmap(gradient_of_one, in_dims=(None, 0, 0))(weights, images[:32], labels[:32])
    for name in ("3.weight", "7.bias"):
        print(f"{name}: {list(weights[name].shape)}, gradients {list(gradients[name].shape)}")

    looped = [gradient_of_one(weights, images[i], labels[i])["3.weight"] for i in range(32)]
    agree = minitorch.allclose(gradients["3.weight"], minitorch.stack(looped), atol=1e-4)
    print(f"as a loop gives them: {agree}")

    def pull_of_one(image, label):
        parts = gradient_of_one(weights, image, label).values()
        return sum(part.square().sum() for part in parts).sqrt()

    pulls = vmap(pull_of_one, chunk_size=256)(images, labels)
    accuracy = is_wrong[pulls.topk(SPOILT).indices].float().mean()
    print(f"{is_wrong.sum()} of {len(labels)} labels are wrong")
    print(f"accusing the {SPOILT} that pull hardest: accuracy {accuracy:.1%}")


if __name__ == "__main__":
    main()
