"""Fetching a dataset's files."""

import hashlib
import os
from pathlib import Path

from minitorch.serialization.checkpoints import PathLike


def check_integrity(fpath: PathLike, md5: str | None = None) -> bool:
    """Whether the file exists and, if `md5` is given, has that checksum."""
    if not os.path.isfile(fpath):
        return False
    with open(fpath, "rb") as file:
        return md5 is None or md5 == hashlib.file_digest(file, "md5").hexdigest()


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
