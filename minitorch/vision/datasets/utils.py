"""Fetching, unpacking and opening a dataset's files."""

import gzip
import hashlib
import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import IO, TypeVar

from minitorch.serialization.checkpoints import PathLike

Content = TypeVar("Content")


def verify_str_arg(
    value: str, arg: str | None = None, valid_values: Collection[str] | None = None
) -> str:
    """`value`, if it is a string among the `valid_values` of the argument named `arg`."""
    if not isinstance(value, str) or (valid_values is not None and value not in valid_values):
        choices = "a string" if valid_values is None else f"one of {list(valid_values)}"
        raise ValueError(f"{arg or 'The argument'} must be {choices}, got {value!r}")
    return value


def read_dataset_file(path: Path, read: Callable[[Path], Content]) -> Content:
    """`read(path)`, with an error that says what to do if the file is absent or damaged."""
    if not path.is_file():
        raise RuntimeError(f"Dataset not found: there is no {path}. Pass download=True.")
    try:
        return read(path)
    except Exception as error:  # a damaged pickle or MATLAB file may raise nearly anything
        raise RuntimeError(
            f"{path} is damaged, truncated or not this dataset's "
            f"({type(error).__name__}: {error}). Delete it and pass download=True."
        ) from error


def calculate_md5(fpath: PathLike) -> str:
    """A file's checksum."""
    with open(fpath, "rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def check_integrity(fpath: PathLike, md5: str | None = None) -> bool:
    """Whether the file exists and, if `md5` is given, has that checksum."""
    return os.path.isfile(fpath) and (md5 is None or md5 == calculate_md5(fpath))


def download_url(
    url: str, root: PathLike, filename: str | None = None, md5: str | None = None
) -> None:
    """Fetch `url` into the folder `root`, unless a sound copy is there."""
    import http.client

    from minitorch import hub

    path = Path(root, filename or os.path.basename(url)).expanduser()
    if check_integrity(path, md5):
        return
    try:
        hub.download(url, path, "md5", md5)
    except (OSError, http.client.HTTPException) as error:
        raise RuntimeError(
            f"Could not download {url}: {error}. Try again, or put the file at {path} yourself."
        ) from error


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    """The name and the content of each file in an archive."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                if not name.endswith("/"):
                    with zipped.open(name) as content:
                        yield name, content
    elif archive.suffix == ".gz" and not archive.stem.endswith(".tar"):
        with gzip.open(archive) as only:
            yield archive.stem, only
    else:
        with tarfile.open(archive) as tarred:
            for member in tarred:
                if source := tarred.extractfile(member):
                    yield member.name, source


def download_members(url: str, archive: Path, md5: str | None, members: Mapping[str, Path]) -> None:
    """Unpack members to those of their paths that are absent, fetching the archive if need be."""
    from minitorch import hub

    if absent := {name: path for name, path in members.items() if not path.is_file()}:
        download_url(url, archive.parent, archive.name, md5)
        for name, content in _members(archive):
            if name in absent:
                with hub.replacing(absent[name]) as file:
                    shutil.copyfileobj(content, file)


def extract_archive(
    from_path: PathLike, to_path: PathLike | None = None, remove_finished: bool = False
) -> str:
    """Unpack a zip, tar or gzip file into a folder, by default its own, and return the folder."""
    archive = Path(from_path).expanduser()
    folder = archive.parent if to_path is None else Path(to_path).expanduser()
    for name, content in _members(archive):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise RuntimeError(f"{archive} has a member {name!r}, which would lie outside {folder}")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "wb") as file:
            shutil.copyfileobj(content, file)
    if remove_finished:
        archive.unlink()
    return str(folder)


def download_and_extract_archive(
    url: str,
    download_root: PathLike,
    extract_root: PathLike | None = None,
    filename: str | None = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    """`download_url`, then `extract_archive`."""
    filename = filename or os.path.basename(url)
    download_url(url, download_root, filename, md5)
    extract_archive(Path(download_root, filename), extract_root, remove_finished)
