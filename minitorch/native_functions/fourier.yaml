# Fourier transforms over `dims`, divided by their number of points to the `power` 0, 0.5 or 1.
# A real signal's spectrum is stored by halves along the last of `dims`.

- func: _fft(Tensor self, int[] dims, bool inverse, object power) -> Tensor
  complex: as_written
  rule: fourier.whole
  dispatch: {Strided: fourier.whole}
  derivatives:
    self: _fft(grad, dims, not inverse, power)

- func: _rfft(Tensor self, int[] dims, object power) -> Tensor
  rule: fourier.to_half
  dispatch: {Strided: fourier.to_half}
  derivatives:
    self: rfft_backward(grad, self.shape[dims[-1]], dims, power)

- func: _irfft(Tensor self, int[] dims, int size, object power) -> Tensor
  doc: The last of `dims` has size // 2 + 1 frequencies, and gets `size` points.
  complex: as_written
  rule: fourier.from_half
  dispatch: {Strided: fourier.from_half}
  derivatives:
    self: irfft_backward(grad, dims, power)
