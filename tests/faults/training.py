"""Small training runs that use everything with state: optimizer, schedule and random numbers.

As a script: `training.py FOLDER FIRST LAST` trains each run over those epochs. It goes on from the
checkpoints in the folder unless FIRST is 0, and leaves new ones there.
"""

import sys
from pathlib import Path

import minitorch as torch
from minitorch import nn, optim
from minitorch.optim import lr_scheduler as schedules
from minitorch.utils.data import DataLoader, Dataset


class Noisy(Dataset):
    def __init__(self):
        self.images, self.labels = torch.randn(40, 3, 12, 12), torch.randint(4, (40,))

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index] + 0.1 * torch.randn(3, 12, 12), self.labels[index]


class Reader(nn.Module):
    """Takes an image's rows as a sequence."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(8, 36)
        self.recurrent = nn.LSTM(36, 32, num_layers=2, dropout=0.2, batch_first=True)
        self.encoder = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
        self.head = nn.Linear(32, 4)

    def forward(self, images):
        rows = images.transpose(1, 2).flatten(2)
        rows = rows + self.words((rows > 1).sum(2).clamp(max=7))
        return self.head(self.encoder(self.recurrent(rows)[0]).mean(1))


def conv_net():
    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.Dropout2d(0.1)),
        *(nn.Conv2d(32, 32, 3, padding=1), nn.GroupNorm(4, 32), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 32, 3, groups=32), nn.Flatten(), nn.Dropout(), nn.Linear(512, 4)),
    )


def sparse_net():
    class Words(nn.Embedding):
        def forward(self, images):
            return super().forward((images > 0).sum((1, 2))).mean(1)

    return Words(37, 4, sparse=True)


def warm_then_cosine(optimizer):
    parts = [schedules.LinearLR(optimizer, 0.1, 1, 8), schedules.CosineAnnealingLR(optimizer, 5)]
    return schedules.SequentialLR(optimizer, parts, [8])


def one_cycle(optimizer):
    return schedules.OneCycleLR(optimizer, 0.02, 13)


def chained(optimizer):
    parts = [schedules.ConstantLR(optimizer, 0.5, 7), schedules.MultiStepLR(optimizer, [4, 9])]
    return schedules.ChainedScheduler(parts)


# The model, the optimizer, the schedule and the number of workers.
RUNS = {
    "sgd": (conv_net, lambda p: optim.SGD(p, 0.01, 0.9), one_cycle, 0),
    "adam": (conv_net, lambda p: optim.Adam(p, amsgrad=True), warm_then_cosine, 2),
    "adamw": (Reader, optim.AdamW, lambda o: schedules.CosineAnnealingWarmRestarts(o, 4, 2), 0),
    "rmsprop": (conv_net, lambda p: optim.RMSprop(p, 1e-4, momentum=0.5), chained, 1),
    "nadam": (Reader, optim.NAdam, lambda o: schedules.CyclicLR(o, 1e-4, 1e-3, 4), 0),
    "radam": (conv_net, optim.RAdam, lambda o: schedules.ReduceLROnPlateau(o, patience=2), 0),
    "adadelta": (conv_net, optim.Adadelta, lambda o: schedules.StepLR(o, 4), 0),
    "adamax": (conv_net, optim.Adamax, lambda o: schedules.LambdaLR(o, lambda n: 0.9**n), 0),
    "adagrad": (sparse_net, optim.Adagrad, lambda o: schedules.PolynomialLR(o, 20), 0),
    "sparse adam": (sparse_net, optim.SparseAdam, lambda o: schedules.ExponentialLR(o, 0.9), 0),
    "lbfgs": (conv_net, lambda p: optim.LBFGS(p, 0.01, 2), lambda o: schedules.StepLR(o, 4), 0),
}  # fmt: skip


def train(run, path, first, last):
    make_model, make_optimizer, make_schedule, workers = run
    torch.manual_seed(0)
    loader = DataLoader(Noisy(), batch_size=16, shuffle=True, num_workers=workers)
    torch.manual_seed(first)  # a resumed run owes nothing to its own start
    model = make_model()
    optimizer = make_optimizer(model.parameters())
    schedule = make_schedule(optimizer)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}
    if first:
        checkpoint = torch.load(path)
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])
        torch.set_rng_state(checkpoint["random"])

    for _ in range(first, last):
        for images, labels in loader:

            def evaluate(images=images, labels=labels):
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(images), labels)
                loss.backward()
                return loss

            loss = optimizer.step(evaluate).item()
            schedule.step(*[loss] * isinstance(schedule, schedules.ReduceLROnPlateau))
    states = {name: part.state_dict() for name, part in parts.items()}
    torch.save(states | {"random": torch.get_rng_state()}, path)


if __name__ == "__main__":
    for name, run in RUNS.items():
        train(run, Path(sys.argv[1], f"{name}.pt"), *map(int, sys.argv[2:]))
