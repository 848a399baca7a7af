"""Image datasets, read from torchvision's directory layouts."""

# mypy: implicit-reexport

from minitorch.vision.datasets.cifar import CIFAR10, CIFAR100
from minitorch.vision.datasets.fakedata import FakeData
from minitorch.vision.datasets.folder import DatasetFolder, ImageFolder
from minitorch.vision.datasets.mnist import EMNIST, KMNIST, MNIST, FashionMNIST
from minitorch.vision.datasets.stl10 import STL10
from minitorch.vision.datasets.svhn import SVHN
from minitorch.vision.datasets.vision import VisionDataset
