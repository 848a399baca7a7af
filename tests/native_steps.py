"""Runs a native step on NumPy arrays."""

import numpy as np
from hypothesis import strategies as st

import minitorch
from minitorch import _native
from minitorch.kernels.drafts import Place

REALS = (np.float32, np.float64)
reals = st.sampled_from(REALS)


def tolerance(dtype, of_float32):
    return of_float32 if dtype == np.float32 else 1e-12


def run_step(name, *arguments):
    """Each array among the arguments, at any depth, is given to the step as a place."""
    tensors = []

    def placed(value):
        if isinstance(value, np.ndarray):
            tensors.append(minitorch.from_numpy(value))
            return Place(len(tensors) - 1, tensors[-1]._spec)
        return type(value)(map(placed, value)) if isinstance(value, tuple | list) else value

    step = getattr(_native.steps, name)(*placed(arguments))
    _native.core.steps([x._spec for x in tensors], len(tensors), [step], [], False, False)(*tensors)
