"""STL-10: photographs in 10 classes, 96x96 and in colour, and many more without a label."""

from pathlib import Path

import numpy as np

from minitorch.serialization.checkpoints import PathLike
from minitorch.vision.datasets.utils import download_members, read_dataset_file, verify_str_arg
from minitorch.vision.datasets.vision import PlanarImages, Transform

_IMAGE = (3, 96, 96)
_FOLDS = 10


def _pixels(path: Path) -> np.ndarray:
    """The file goes column by column."""
    return np.fromfile(path, np.uint8).reshape(-1, *_IMAGE).swapaxes(2, 3)


def _lines(path: Path) -> list[str]:
    if not (text := path.read_text("utf-8-sig").strip()):
        raise ValueError("it is empty")
    return [line.strip() for line in text.splitlines() if line.strip()]


class STL10(PlanarImages):
    """The split "train", "test", "unlabeled" or "train+unlabeled", from `root/stl10_binary`.

    An image with no label has the target -1. `folds`, from 0 to 9, picks part of "train".
    """

    base_folder = "stl10_binary"
    url = "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz"
    filename = "stl10_binary.tar.gz"
    tgz_md5 = "91f7769df0f17e558f3565bffb0c7dfb"
    class_names_file, folds_list_file = "class_names.txt", "fold_indices.txt"
    splits = ("train", "train+unlabeled", "unlabeled", "test")

    def __init__(
        self,
        root: PathLike,
        split: str = "train",
        folds: int | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.split, self.folds = verify_str_arg(split, "split", self.splits), folds
        if folds is not None and folds not in range(_FOLDS):
            raise ValueError(f"STL10: folds must be None or from 0 to 9, got {folds!r}")
        if download:
            self.download()
        pixels, labels = zip(*map(self._part, split.split("+")), strict=True)
        self.data = pixels[0] if len(pixels) == 1 else np.concatenate(pixels)
        self.labels = np.concatenate(labels)
        if self._path(self.class_names_file).is_file():
            self.classes = read_dataset_file(self._path(self.class_names_file), _lines)

    def _path(self, name: str) -> Path:
        return Path(self.root, self.base_folder, name)

    def _part(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        pixels = read_dataset_file(self._path(f"{name}_X.bin"), _pixels)
        if name == "unlabeled":
            return pixels, np.full(len(pixels), -1)

        def read_labels(path: Path) -> np.ndarray:
            labels = np.fromfile(path, np.uint8)
            if len(labels) != len(pixels) or not labels.all():
                raise ValueError(f"it does not have {len(pixels)} labels that count from 1")
            return labels - 1

        def read_fold(path: Path) -> tuple[np.ndarray, np.ndarray]:
            rows = list(map(int, _lines(path)[self.folds or 0].split()))
            return pixels[rows], labels[rows]

        labels = read_dataset_file(self._path(f"{name}_y.bin"), read_labels)
        if name == "test" or self.folds is None:
            return pixels, labels
        return read_dataset_file(self._path(self.folds_list_file), read_fold)

    def download(self) -> None:
        """Unpack the split's files if they are absent, after fetching the archive if it is too."""
        parts = self.split.split("+")
        names = [f"{part}_X.bin" for part in parts] + [self.class_names_file, self.folds_list_file]
        names += [f"{part}_y.bin" for part in parts if part != "unlabeled"]
        members = {f"{self.base_folder}/{name}": self._path(name) for name in names}
        download_members(self.url, Path(self.root, self.filename), self.tgz_md5, members)
