"""CIFAR-10 and CIFAR-100: 50,000 training and 10,000 test images, 32x32 and in colour."""

# ruff: noqa: RUF012  (the class attributes are lists and dicts, as subclasses expect)

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from minitorch.serialization import limits
from minitorch.serialization.checkpoints import PathLike
from minitorch.vision.datasets.utils import check_integrity, download_members, read_dataset_file
from minitorch.vision.datasets.vision import InMemoryImages, Transform

_IMAGE = (3, 32, 32)


class _Call:
    """Stands in for a call that a pickle asks for: it only records the arguments and state."""

    def __init__(self, *args: Any) -> None:
        self.args, self.state = args, None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(limits.BoundedUnpickler):
    """CIFAR's files are pickles of lists and NumPy arrays. This reads them and runs nothing."""

    changeable = (_Call,)

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content), encoding="bytes")
        self.allowance = limits.allowance(len(content))

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name in (
            "_reconstruct",
            "_frombuffer",
            "ndarray",
            "dtype",
        ):
            return _Call
        if (module, name) == ("_codecs", "encode"):  # how Python 3 puts bytes in an old protocol
            return lambda text, encoding: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _unpickle(path: Path) -> dict[str, Any]:
    entries = _InertUnpickler(path.read_bytes()).load()
    return {_text(key): value for key, value in entries.items()}


def _pixels(array: _Call) -> np.ndarray:
    if array.state is None:
        content, dtype, _, order = array.args
        is_c_ordered = order == "C"
    else:
        *_, dtype, is_fortran_ordered, content = array.state
        is_c_ordered = not is_fortran_ordered
    if _text(dtype.args[0]) != "u1" or not is_c_ordered:
        raise ValueError("its pixels are not unsigned bytes in C order")
    return np.frombuffer(content, np.uint8).reshape(-1, *_IMAGE)


def _batch(path: Path) -> tuple[np.ndarray, list[int]]:
    entries = _unpickle(path)
    labels = list(map(int, entries["labels" if "labels" in entries else "fine_labels"]))
    if len(pixels := _pixels(entries["data"])) != len(labels):
        raise ValueError(f"it has {len(pixels)} images but {len(labels)} labels")
    return pixels, labels


class CIFAR10(InMemoryImages):
    """Photographs in 10 classes, from `root/cifar-10-batches-py`."""

    base_folder = "cifar-10-batches-py"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    filename = "cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta = {"filename": "batches.meta", "key": "label_names"}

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
        files = self.train_list if train else self.test_list
        batches = [read_dataset_file(self._path(name), _batch) for name, _ in files]
        self.data = np.vstack([pixels for pixels, _ in batches]).transpose(0, 2, 3, 1)
        self.targets = [label for _, labels in batches for label in labels]
        self._load_meta()

    def _path(self, name: str) -> Path:
        return Path(self.root, self.base_folder, name)

    def _load_meta(self) -> None:
        self.classes = read_dataset_file(
            self._path(self.meta["filename"]),
            lambda path: list(map(_text, _unpickle(path)[self.meta["key"]])),
        )

    def _check_integrity(self) -> bool:
        """Subclasses that read the files themselves ask this first."""
        files = self.train_list + self.test_list
        return all(check_integrity(self._path(name), md5) for name, md5 in files)

    def download(self) -> None:
        """Unpack the files that are absent, after fetching the archive if that is absent too."""
        names = [name for name, _ in self.train_list + self.test_list] + [self.meta["filename"]]
        members = {f"{self.base_folder}/{name}": self._path(name) for name in names}
        download_members(self.url, Path(self.root, self.filename), self.tgz_md5, members)


class CIFAR100(CIFAR10):
    """Photographs in 100 classes, from `root/cifar-100-python`."""

    base_folder = "cifar-100-python"
    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    filename = "cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list = [["train", "16019d7e3df5f24257cddd939b257f8d"]]
    test_list = [["test", "f0ef6b0ae62326f3e7ffdfab6717acfc"]]
    meta = {"filename": "meta", "key": "fine_label_names"}
