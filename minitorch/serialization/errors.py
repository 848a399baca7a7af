"""How `load` refuses a file."""

import contextlib
import pickle
from collections.abc import Iterator

from minitorch.core.gpu import DeviceError

DAMAGED = "the file is truncated or damaged"


class CheckpointError(RuntimeError, pickle.UnpicklingError):
    """A file that cannot be loaded. PyTorch raises one base or the other, so either catches it."""


@contextlib.contextmanager
def blaming(cause: str) -> Iterator[None]:
    """Bad bytes can make a parser raise nearly anything. Say what that means for the file."""
    try:
        yield
    except (CheckpointError, MemoryError, DeviceError):
        raise  # the file may be sound, and must not be deleted
    except Exception as error:
        detail = str(error)[:300]  # it may quote much of the file
        raise CheckpointError(f"{cause} ({type(error).__name__}: {detail})") from error
