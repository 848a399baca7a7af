"""Street View House Numbers: digits in photographs, 32x32 and in colour."""

from pathlib import Path

import numpy as np

from minitorch.serialization.checkpoints import PathLike
from minitorch.vision.datasets.utils import download_url, read_dataset_file, verify_str_arg
from minitorch.vision.datasets.vision import PlanarImages, Transform

_HOME = "http://ufldl.stanford.edu/housenumbers/"
_MD5 = {
    "train": "e26dedcc434d2e4c54c9b2d4a06d8373",
    "test": "eb5a983be6a315427106f1b164d9cef3",
    "extra": "a93ce644f1a588dc4d68dda5feec44a7",
}


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    import scipy.io

    entries = scipy.io.loadmat(path, variable_names=("X", "y"))
    pixels, labels = entries["X"].transpose(3, 2, 0, 1), entries["y"].astype(np.int64).ravel()
    if pixels.dtype != np.uint8 or len(pixels) != len(labels):
        raise ValueError(f"it has {len(pixels)} images of {pixels.dtype} and {len(labels)} labels")
    return pixels, labels % 10  # the file calls a zero 10


class SVHN(PlanarImages):
    """The split "train", "test" or "extra", from `root/<split>_32x32.mat`."""

    split_list = {  # noqa: RUF012
        split: [f"{_HOME}{split}_32x32.mat", f"{split}_32x32.mat", md5]
        for split, md5 in _MD5.items()
    }

    def __init__(
        self,
        root: PathLike,
        split: str = "train",
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.split = verify_str_arg(split, "split", self.split_list)
        self.url, self.filename, self.file_md5 = self.split_list[split]
        if download:
            self.download()
        self.data, self.labels = read_dataset_file(Path(self.root, self.filename), _read)

    def download(self) -> None:
        """Fetch the split's file if it is absent."""
        if not Path(self.root, self.filename).is_file():
            download_url(self.url, self.root, self.filename, self.file_md5)
