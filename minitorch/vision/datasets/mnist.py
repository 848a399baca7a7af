"""MNIST and Fashion-MNIST: 60,000 training and 10,000 test images, 28x28 and grey."""

# ruff: noqa: RUF012  (the class attributes are lists, as scripts expect)

import operator
from pathlib import Path
from typing import Any

from minitorch import ops
from minitorch.serialization.checkpoints import PathLike
from minitorch.vision.datasets import idx
from minitorch.vision.datasets.utils import download_url
from minitorch.vision.datasets.vision import InMemoryImages, Transform, as_array

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class MNIST(InMemoryImages):
    """Handwritten digits, from the IDX files in `root/MNIST/raw`."""

    mirrors = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes = [f"{digit} - {name}" for digit, name in enumerate(_DIGITS)]

    def __init__(
        self,
        root: PathLike,
        train: bool = True,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        try:
            self.data, self.targets = map(
                ops.from_numpy, idx.read_split(Path(self.raw_folder), train)
            )
        except FileNotFoundError as error:
            raise RuntimeError(f"Dataset not found: {error}. Pass download=True.") from None

    @property
    def raw_folder(self) -> str:
        """Where the IDX files lie."""
        return str(Path(self.root, type(self).__name__, "raw"))

    # The names that older scripts use.
    train_data = test_data = property(operator.attrgetter("data"))
    train_labels = test_labels = property(operator.attrgetter("targets"))

    def download(self) -> None:
        """Fetch the files that are absent."""
        for name, md5 in self.resources:
            if idx.find(Path(self.raw_folder), name) is None:
                self._download_from_any_mirror(name, md5)

    def _download_from_any_mirror(self, name: str, md5: str) -> None:
        failures = []
        for mirror in self.mirrors:
            try:
                return download_url(mirror + name, self.raw_folder, name, md5)
            except RuntimeError as error:
                failures.append(str(error))
        raise RuntimeError("\n".join(failures))

    def _target(self, index: Any) -> int:
        return int(as_array(self.targets)[index])


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, from the IDX files in `root/FashionMNIST/raw`."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
        "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
    ]  # fmt: skip
