"""Kernels for an NVIDIA GPU, on CuPy arrays. Our own are compiled on first use."""
