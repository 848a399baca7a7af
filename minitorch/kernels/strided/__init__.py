"""The reference kernels: NumPy, for every dtype. They take arrays and return arrays."""
