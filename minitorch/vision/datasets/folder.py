"""Datasets with one folder of files for each class."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from minitorch.serialization.checkpoints import PathLike
from minitorch.vision import _pillow
from minitorch.vision.datasets.vision import Transform, VisionDataset

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")

Extensions = str | tuple[str, ...]
FileTest = Callable[[str], bool] | None


def has_file_allowed_extension(filename: str, extensions: Extensions) -> bool:
    """Whether the name ends in one of the lower-case `extensions`, in any case."""
    return filename.lower().endswith(
        extensions if isinstance(extensions, str) else tuple(extensions)
    )


def is_image_file(filename: str) -> bool:
    """Whether the name has an image's suffix."""
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def _is_stray(name: str) -> bool:
    """What notebooks, archivers and file managers leave behind, such as `._cat.jpg`."""
    return name.startswith(".") or name == "__MACOSX"


def find_classes(directory: PathLike) -> tuple[list[str], dict[str, int]]:
    """The sorted names of the folders in `directory`, and the index of each."""
    with os.scandir(directory) as entries:
        classes = sorted(x.name for x in entries if x.is_dir() and not _is_stray(x.name))
    if not classes:
        raise FileNotFoundError(f"{directory} must hold one folder for each class, but has none")
    return classes, {name: index for index, name in enumerate(classes)}


def _files(directory: str) -> Iterator[tuple[str, str]]:
    for folder, subfolders, names in os.walk(directory, followlinks=True):
        subfolders[:] = [name for name in subfolders if not _is_stray(name)]
        yield from ((folder, name) for name in names if not _is_stray(name))


def make_dataset(
    directory: PathLike,
    class_to_idx: dict[str, int] | None = None,
    extensions: Extensions | None = None,
    is_valid_file: FileTest = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """The path and class of each file that has one of the `extensions` or passes the test."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("make_dataset: pass exactly one of extensions and is_valid_file")
    accepts = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions or ()))
    samples = []
    for name, index in sorted((class_to_idx or find_classes(directory)[1]).items()):
        folder = os.path.join(directory, name)
        paths = list(filter(accepts, (os.path.join(*file) for file in sorted(_files(folder)))))
        if not paths and not allow_empty:
            raise FileNotFoundError(
                f"{folder} has no valid file ({extensions or 'by is_valid_file'}). "
                "Remove the folder, or pass allow_empty=True."
            )
        samples += [(path, index) for path in paths]
    return samples


def pil_loader(path: PathLike) -> Any:
    """The image in a file, as RGB of 8 bits. Transparency is dropped."""
    pillow = _pillow.module()
    with open(path, "rb") as file:
        try:
            image = pillow.open(file)
            image.load()
        except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
            raise OSError(f"{path} is damaged or not an image: {error}") from error
    try:
        image = _pillow.with_8_bits(image)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    # Straight to RGB, Pillow would warn about a palette's transparency.
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


default_loader = pil_loader


class DatasetFolder(VisionDataset):
    """The files in `root/<class>/`, at any depth, each read by `loader`."""

    def __init__(
        self,
        root: PathLike,
        loader: Callable[[str], Any],
        extensions: Extensions | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        is_valid_file: FileTest = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root, self.class_to_idx, extensions, is_valid_file, allow_empty
        )
        self.targets = [target for _, target in self.samples]

    # Subclasses may override these two.
    find_classes = staticmethod(find_classes)
    make_dataset = staticmethod(make_dataset)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """The images in `root/<class>/`, as RGB. Other files and hidden ones are passed over."""

    def __init__(
        self,
        root: PathLike,
        transform: Transform = None,
        target_transform: Transform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: FileTest = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
