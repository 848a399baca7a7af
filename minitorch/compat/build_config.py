"""`__config__`: libraries search this text for the options that PyTorch was built with."""

from minitorch import _native


def show() -> str:
    """How minitorch was built."""
    return f"minitorch, with kernels for {_native.active_isa()}: USE_MKL=OFF, USE_OPENMP=OFF"
