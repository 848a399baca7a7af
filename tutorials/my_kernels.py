"""The kernels that my_ops.yaml names. They see NumPy arrays, and nothing of tensors or autograd."""

import numpy as np


def running_mean(x, dim):
    return x.cumsum(dim) / np.ones_like(x).cumsum(dim)
