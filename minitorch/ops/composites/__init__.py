"""Composite kernels: a fused op, spelled in ordinary ops, for other dtypes and for autograd."""
