"""Downloads. Nothing here runs unless a caller asks for a file that is absent."""

import contextlib
import hashlib
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlparse

from minitorch import serialization
from minitorch.serialization import archive, atomic
from minitorch.serialization.checkpoints import PathLike

HASH_REGEX = re.compile(r"-([0-9a-f]+)\.")  # in the name of a published file
_CHUNK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60
_directory: str | None = None


def get_dir() -> str:
    """Where downloaded weights are kept: PyTorch's cache, so that the two share it."""
    cache = os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    default = os.path.join(os.environ.get("TORCH_HOME", cache), "hub")
    return os.path.expanduser(_directory or default)


def set_dir(d: PathLike) -> None:
    """Keep downloaded weights in `d`."""
    global _directory
    _directory = os.fspath(d)


def replacing(path: Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A new file that takes the name `path`, in a folder made for it, once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return atomic.replacing(path)


def download(
    url: str, path: Path, algorithm: str, checksum: str | None, progress: bool = True
) -> None:
    """Fetch `url` to `path`, provided that its hash starts with `checksum`."""
    import urllib.request  # these two are slow to import

    from tqdm import tqdm

    digest = hashlib.new(algorithm, usedforsecurity=False)
    request = urllib.request.Request(url, headers={"User-Agent": "minitorch"})
    with (
        urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as reply,
        replacing(path) as file,
    ):
        size = int(reply.headers.get("Content-Length", 0))
        with tqdm(
            desc=path.name, total=size, unit="B", unit_scale=True, disable=not progress
        ) as bar:
            while chunk := reply.read(_CHUNK_BYTES):
                file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
        if file.tell() < size:
            raise ConnectionError(f"{url} broke off after {file.tell()} of {size} bytes")
        if checksum and not digest.hexdigest().startswith(checksum):
            raise RuntimeError(
                f"{url} has the wrong checksum: its {algorithm} is {digest.hexdigest()}, "
                f"but should be {checksum}. It was discarded."
            )


def download_url_to_file(
    url: str, dst: PathLike, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Fetch `url` to `dst`. With `hash_prefix`, its SHA-256 must start so."""
    download(url, Path(dst).expanduser(), "sha256", hash_prefix, progress)


def load_state_dict_from_url(
    url: str,
    model_dir: PathLike | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """Load the checkpoint at `url`, from the cache if it is there.

    With `check_hash`, a file named `<name>-<hash>.<suffix>` must have that SHA-256 prefix.
    """
    name = file_name or os.path.basename(urlparse(url).path)
    path = Path(model_dir or Path(get_dir(), "checkpoints"), name).expanduser()
    if not path.exists():
        named_hash = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, named_hash[1] if named_hash else None, progress)
    with _unwrapped(path) as source:
        return serialization.load(source, map_location=map_location, weights_only=weights_only)


@contextlib.contextmanager
def _unwrapped(path: Path) -> Iterator[Path | IO[bytes]]:
    """Before the format was a zip itself, a checkpoint could be published as a zip's one member."""
    with contextlib.ExitStack() as stack:
        source: Path | IO[bytes] = path
        with contextlib.suppress(zipfile.BadZipFile):  # `load` says what is wrong with it
            wrapper = stack.enter_context(zipfile.ZipFile(path))
            members = wrapper.infolist()
            if len(members) == 1 and not members[0].filename.endswith("data.pkl"):
                archive.check_expansion(members, path.stat().st_size)
                source = stack.enter_context(wrapper.open(members[0]))
        yield source


def load(repo_or_dir: str, model: str, *args: Any, **kwargs: Any) -> Any:
    """Not supported: it would run code from a repository."""
    raise NotImplementedError(
        f"hub.load: minitorch does not run code from {repo_or_dir!r}. Build {model!r} yourself "
        "(vision.models has torchvision's classifiers) and use load_state_dict_from_url."
    )
