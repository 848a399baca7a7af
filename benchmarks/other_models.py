"""`train_step.py` on other widths, sizes, batches and architectures, with the same options."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import train_step
import workloads
from workloads import Workload, images, labels, momentum_sgd


def resnet(torch: Any, widths: list[int], batch: int, side: int) -> Workload:
    model = workloads._resnet(torch, widths, 2)
    return Workload(model, momentum_sgd(torch), images(batch, 3, side, side), labels(10, batch))


def densenet(torch: Any) -> Workload:
    nn = torch.nn

    def norm_conv(cin: int, cout: int, size: int) -> list[Any]:
        return [
            nn.BatchNorm2d(cin),
            nn.ReLU(),
            nn.Conv2d(cin, cout, size, 1, size // 2, bias=False),
        ]

    class Dense(nn.Sequential):
        def forward(self, x: Any) -> Any:
            return torch.cat([x, super().forward(x)], 1)

    layers, width = [nn.Conv2d(3, 24, 3, padding=1)], 24
    for _ in range(3):
        for _ in range(4):
            layers.append(Dense(*norm_conv(width, 48, 1), *norm_conv(48, 12, 3)))
            width += 12
        layers += [*norm_conv(width, width // 2, 1), nn.AvgPool2d(2)]
        width //= 2
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))
    return Workload(model, momentum_sgd(torch), images(32, 3, 32, 32), labels(10, 32))


def unet(torch: Any) -> Workload:
    nn = torch.nn

    def double(cin: int, cout: int) -> Any:
        first = [nn.Conv2d(cin, cout, 3, padding=1), nn.BatchNorm2d(cout), nn.ReLU(inplace=True)]
        return nn.Sequential(*first, nn.Conv2d(cout, cout, 3, padding=1), nn.ReLU(inplace=True))

    class Level(nn.Module):
        def __init__(self, cin: int, width: int, depth: int) -> None:
            super().__init__()
            below = Level(width, 2 * width, depth - 1) if depth else double(width, 2 * width)
            self.before, self.after = double(cin, width), double(2 * width, width)
            self.below = nn.Sequential(
                nn.MaxPool2d(2), below, nn.ConvTranspose2d(2 * width, width, 2, 2)
            )

        def forward(self, x: Any) -> Any:
            x = self.before(x)
            return self.after(torch.cat([x, self.below(x)], 1))

    model = nn.Sequential(Level(3, 16, 2), nn.Conv2d(16, 4, 1))
    return Workload(model, momentum_sgd(torch), images(4, 3, 96, 96), labels(4, 4, 96, 96))


def dcgan(torch: Any) -> Workload:
    """A generator feeding its discriminator."""
    nn = torch.nn
    layers = [nn.ConvTranspose2d(100, 256, 4), nn.BatchNorm2d(256), nn.ReLU(True)]
    for width in (128, 64):
        layers += [
            nn.ConvTranspose2d(2 * width, width, 4, 2, 1),
            nn.BatchNorm2d(width),
            nn.ReLU(True),
        ]
    layers += [nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh()]
    for cin, cout in [(3, 64), (64, 128), (128, 256)]:
        layers += [nn.Conv2d(cin, cout, 4, 2, 1), nn.BatchNorm2d(cout), nn.LeakyReLU(0.2, True)]
    model = nn.Sequential(*layers, nn.Conv2d(256, 2, 4), nn.Flatten())
    return Workload(model, momentum_sgd(torch), images(32, 100, 1, 1), labels(2, 32))


MODELS: dict[str, Callable[[Any], Workload]] = {
    "odd_widths": partial(resnet, widths=[20, 40, 72], batch=32, side=32),
    "odd_images": partial(resnet, widths=[32, 64, 128], batch=16, side=45),
    "batch_1": partial(resnet, widths=[16, 32, 64], batch=1, side=32),
    "batch_8": partial(resnet, widths=[16, 32, 64], batch=8, side=32),
    "batch_256": partial(resnet, widths=[16, 32, 64], batch=256, side=32),
    "densenet": densenet,
    "unet": unet,
    "dcgan": dcgan,
}

if __name__ == "__main__":
    train_step.WORKLOADS, train_step.__file__ = MODELS, __file__  # its children run this file
    sys.exit(train_step.main())
