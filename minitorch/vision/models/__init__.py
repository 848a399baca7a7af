"""Image classifiers, with torchvision's state keys."""

from minitorch.vision.models.resnet import *
