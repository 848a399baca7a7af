"""MNIST and the datasets in its format, whose images are 28x28 and grey."""

# ruff: noqa: RUF012  (the class attributes are lists, as scripts expect)

import operator
import string
from pathlib import Path
from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.serialization.checkpoints import PathLike
from minitorch.vision.datasets import idx
from minitorch.vision.datasets.utils import download_members, download_url, verify_str_arg
from minitorch.vision.datasets.vision import InMemoryImages, Transform, as_array, assignable

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_UPPER_CASE = string.digits + string.ascii_uppercase
_MERGED = _UPPER_CASE + "abdefghnqrt"  # the other small letters look like their capitals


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
        self.data, self.targets = self._load_data()

    @property
    def _file_prefix(self) -> str:
        return "train" if self.train else "t10k"

    def _load_data(self) -> tuple[Tensor, Tensor]:
        try:
            images, labels = idx.read_pair(Path(self.raw_folder), self._file_prefix)
        except FileNotFoundError as error:
            raise RuntimeError(f"Dataset not found: {error}. Pass download=True.") from None
        return ops.from_numpy(images), ops.from_numpy(labels)

    @assignable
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


class KMNIST(MNIST):
    """Cursive Japanese characters, from the IDX files in `root/KMNIST/raw`."""

    mirrors = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "bdb82020997e1d708af4cf47b453dcf7"),
        ("train-labels-idx1-ubyte.gz", "e144d726b3acfaa3e44228e80efcd344"),
        ("t10k-images-idx3-ubyte.gz", "5c965bf0a639b31b8f53240b1b52f4d7"),
        ("t10k-labels-idx1-ubyte.gz", "7320c461ea6c1c855c0b718fb2a4b134"),
    ]
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]


class EMNIST(MNIST):
    """Handwritten digits and letters in one of the `splits`, from `root/EMNIST/raw`.

    The images are transposed, as they were published. Other arguments are MNIST's.
    """

    url = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
    md5 = "58c8d27c78d21e728a6bc7b3cc06412e"
    classes_split_dict = {
        "byclass": list(_UPPER_CASE + string.ascii_lowercase),
        "bymerge": list(_MERGED),
        "balanced": list(_MERGED),
        "letters": ["N/A", *string.ascii_lowercase],
        "digits": list(string.digits),
        "mnist": list(string.digits),
    }
    splits = tuple(classes_split_dict)

    def __init__(self, root: PathLike, split: str, **kwargs: Any) -> None:
        self.split = verify_str_arg(split, "split", self.splits)
        super().__init__(root, **kwargs)
        self.classes = self.classes_split_dict[split]

    @property
    def _file_prefix(self) -> str:
        return f"emnist-{self.split}-{'train' if self.train else 'test'}"

    def download(self) -> None:
        """Unpack the split's files if they are absent, after fetching the archive if it is too."""
        folder = Path(self.raw_folder)
        names = [
            x for part in ("train", "test") for x in idx.pair_names(f"emnist-{self.split}-{part}")
        ]
        members = {f"gzip/{x}.gz": idx.find(folder, x) or folder / f"{x}.gz" for x in names}
        download_members(self.url, folder / "gzip.zip", self.md5, members)
