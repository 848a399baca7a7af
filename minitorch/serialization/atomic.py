"""Writing a file so that it is either whole or as it was."""

import contextlib
import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from minitorch.core import mapping
from minitorch.serialization import temporaries


def replacing(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    """A file whose contents `path` gets only if the block ends without an error."""
    if path.exists() and not path.is_file():  # a device or a pipe must stay what it is
        return path.open("wb")
    target = path.resolve()  # a symbolic link stays, and what it points to is replaced
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The parent directory does not exist", str(path))
    if not os.access(path if path.exists() else target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    has_name = target.exists() or not path.exists()  # /dev/fd/3 may have no other
    if has_name and os.access(target.parent, os.W_OK):
        return _by_renaming(target)
    if _must_be_refilled(path):
        return _in_place(path)
    raise _irreplaceable(errno.EACCES, path)


def _irreplaceable(code: int | None, path: Path) -> OSError:
    advice = "The file cannot be replaced whole. To write over it, pass open(path, 'wb')"
    return OSError(code, advice, str(path))


@contextlib.contextmanager
def _in_place(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("wb") as file:
            yield file
    except BaseException:
        os.truncate(path, 0)
        raise


@contextlib.contextmanager
def _by_renaming(target: Path) -> Iterator[BinaryIO]:
    temporaries.clear_abandoned(target.parent)
    with temporaries.created(target.parent) as (temporary, contents):
        with temporary.open("r+b") as file:
            _inherit_access(temporary, target)
            yield file
            _sync(file)
        if _must_be_refilled(target):
            with target.open("r+b") as old:
                if not temporaries.is_locked(old):  # by a save that is refilling it
                    return _refill(old, contents, target, temporary)
        try:
            temporary.replace(target)
        except OSError as error:  # such as a file that is mounted into a container
            raise _irreplaceable(error.errno, target) from error


def _refill(old: BinaryIO, contents: BinaryIO, target: Path, temporary: Path) -> None:
    """Copy the contents into the old file. Meanwhile the temporary one stands in for it."""
    spare = temporaries.new_name(target.parent)
    try:
        with contextlib.suppress(OSError):  # not every file system has hard links
            spare.hardlink_to(target)
        # If another save has taken the name since, the link is to its file.
        if steps_aside := spare.exists() and os.path.samestat(spare.stat(), os.fstat(old.fileno())):
            temporary.replace(target)
        shutil.copyfileobj(contents, old)
        old.truncate()
        _sync(old)
        if steps_aside:
            spare.replace(target)
    finally:
        spare.unlink(missing_ok=True)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _inherit_access(new: Path, old: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        status = old.stat()
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(new, owner, group)
        new.chmod(stat.S_IMODE(status.st_mode))


def _must_be_refilled(path: Path) -> bool:
    """Whether someone expects the contents in the very file that has this name now.

    An empty file is a placeholder, perhaps another process's. Readers keep the old contents.
    """
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    return not status.st_size or (_is_open_to_write(status) and not mapping.is_mapped(status))


def _is_open_to_write(status: os.stat_result) -> bool:
    for descriptor in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
        with contextlib.suppress(OSError):  # it has been closed since
            is_writer = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if is_writer and os.path.samestat(os.fstat(descriptor), status):
                return True
    return False
