"""What a tensor is: dtype, device, layout, storage. Nothing here computes or differentiates."""
