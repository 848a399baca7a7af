"""Our native kernels. They take tensors, plain or blocked, and return NotImplemented for a case
that is better left to the reference kernel."""
