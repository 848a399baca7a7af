"""The transforms again, under the module that torchvision defines them in."""

from minitorch.vision.transforms import *  # noqa: F403
