"""`cuda`: the answers of a machine without a GPU."""

from minitorch.compat import tensor_types as _tensor_types
from minitorch.compat.accelerator import *
from minitorch.compat.cuda import amp
from minitorch.core.tensor import Tensor as _Tensor

globals().update({kind.__name__: kind for kind in _tensor_types.CUDA_TYPES})


class OutOfMemoryError(RuntimeError):
    """For `except` clauses. Nothing raises it."""


def get_rng_state_all() -> list[_Tensor]:
    """One state for each GPU, so none."""
    return []


def set_rng_state_all(new_states: list[_Tensor]) -> None:
    """Does nothing, so that a run that began on a GPU can resume here."""
