"""The hidden files that a save writes first, and the clearing away of those that lost their writer.

A writer holds a shared lock on its file, which the system lets go when the process dies.
"""

import contextlib
import fcntl
import os
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_HOST = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
_NAME = re.compile(r"\.minitorch-(?:([0-9a-f]{8})-)?[0-9a-f]{16}\.tmp")
_STALE_SECONDS = 3600
_NAMES_PER_SAVE = 1000
_saves_to_skip: dict[Path, int] = {}  # so that filling a folder takes linear time


def new_name(folder: Path) -> Path:
    return folder / f".minitorch-{_HOST}-{os.urandom(8).hex()}.tmp"


def is_locked(file: BinaryIO) -> bool | None:
    """Whether someone else has a lock on it. If not, we have one now. None: there are no locks."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


@contextlib.contextmanager
def created(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file's name, and a reader of it. No other save clears it away during the block."""
    while True:
        path = new_name(folder)
        try:
            with open(path, "rb", opener=_create) as reader:
                with contextlib.suppress(OSError):
                    fcntl.flock(reader, fcntl.LOCK_SH)
                if path.exists():  # or it was cleared away before we had the lock
                    yield path, reader
                    return
        finally:
            path.unlink(missing_ok=True)


def _create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o666)


def clear_abandoned(folder: Path) -> None:
    """Remove what killed saves left. Nothing here may fail the save that asks for it."""
    if skips := _saves_to_skip.pop(folder, 0):
        _saves_to_skip[folder] = skips - 1
        return
    try:
        names = os.listdir(folder)
    except OSError:
        return
    if skips := len(names) // _NAMES_PER_SAVE:
        _saves_to_skip[folder] = skips
    for match in filter(None, map(_NAME.fullmatch, names)):
        path = folder / match[0]
        with contextlib.suppress(OSError), path.open("r+b") as file:
            locked = is_locked(file)
            # Some network file systems show a lock only on the host that took it.
            is_known_dead = locked is False and match[1] == _HOST
            is_stale = time.time() - path.stat().st_mtime > _STALE_SECONDS
            if is_known_dead or (is_stale and not locked):
                path.unlink()
