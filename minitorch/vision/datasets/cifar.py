"""CIFAR-10 and CIFAR-100: 50,000 training and 10,000 test images, 32x32 and in colour."""

import io
import pickle
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from minitorch.serialization import limits
from minitorch.serialization.checkpoints import PathLike
from minitorch.vision.datasets.utils import download_url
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


class CIFAR10(InMemoryImages):
    """Photographs in 10 classes, from `root/cifar-10-batches-py`."""

    base_folder = "cifar-10-batches-py"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    filename = "cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    _train_files: tuple[str, ...] = tuple(f"data_batch_{number}" for number in range(1, 6))
    _test_file, _meta_file = "test_batch", "batches.meta"
    _labels_key, _names_key = "labels", "label_names"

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
        names = self._train_files if train else [self._test_file]
        batches = [self._read(name, self._batch) for name in names]
        self.data = np.vstack([pixels for pixels, _ in batches]).transpose(0, 2, 3, 1)
        self.targets = [label for _, labels in batches for label in labels]
        self.classes = self._read(self._meta_file, self._classes)

    def _batch(self, entries: dict[str, Any]) -> tuple[np.ndarray, list[int]]:
        pixels, labels = _pixels(entries["data"]), list(map(int, entries[self._labels_key]))
        if len(pixels) != len(labels):
            raise ValueError(f"it has {len(pixels)} images but {len(labels)} labels")
        return pixels, labels

    def _classes(self, entries: dict[str, Any]) -> list[str]:
        return list(map(_text, entries[self._names_key]))

    def _read(self, name: str, interpret: Any) -> Any:
        path = Path(self.root, self.base_folder, name)
        if not path.is_file():
            raise RuntimeError(f"Dataset not found: there is no {path}. Pass download=True.")
        try:
            return interpret(_unpickle(path))
        except Exception as error:  # a damaged pickle may raise nearly anything
            raise RuntimeError(
                f"{path} is damaged, truncated or not a CIFAR file "
                f"({type(error).__name__}: {error}). Delete it and pass download=True."
            ) from error

    def download(self) -> None:
        """Unpack the files that are absent, after fetching the archive if that is absent too."""
        names = *self._train_files, self._test_file, self._meta_file
        absent = {f"{self.base_folder}/{name}" for name in names}
        absent = {name for name in absent if not Path(self.root, name).is_file()}
        if not absent:
            return
        import tarfile

        from minitorch import hub

        download_url(self.url, self.root, self.filename, self.tgz_md5)
        with tarfile.open(Path(self.root, self.filename)) as archive:
            for member in archive:
                if member.name in absent and (source := archive.extractfile(member)):
                    with hub.replacing(Path(self.root, member.name)) as file:
                        shutil.copyfileobj(source, file)


class CIFAR100(CIFAR10):
    """Photographs in 100 classes, from `root/cifar-100-python`."""

    base_folder = "cifar-100-python"
    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    filename = "cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _train_files, _test_file, _meta_file = ("train",), "test", "meta"
    _labels_key, _names_key = "fine_labels", "fine_label_names"
