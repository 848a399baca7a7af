# Pooling and resampling.

- func: _max_pool(Tensor input, object window) -> (Tensor output, Data taps)
  doc: Also gives the tap of its window that each maximum came from.
  memory_format: follow
  rule: layers.max_pool
  dispatch:
    Strided: pooling.max_pool
    Native: images.max_pool
    Blocked: pooling.max_pool
  derivatives:
    input: _max_pool_backward(grad, taps, window, requests)

- func: _max_pool_backward(Tensor grad_output, Data taps, object window) -> Tensor
  rule: layers.max_pool_backward
  dispatch:
    Strided: pooling.max_pool_backward
    Native: images.max_pool_backward
    Blocked: pooling.max_pool_backward
  derivatives:
    grad_output: grad.flatten(2).gather(2, _pooled_pixels(taps, window).flatten(2)).reshape(taps.shape)

- func: _pooled_pixels(Data taps, object window) -> Data
  doc: The number of the input pixel that each tap read.
  rule: layers.pooled_pixels
  dispatch: {Strided: pooling.pooled_pixels}

- func: _avg_pool(Tensor input, object averaging) -> Tensor
  doc: "`averaging` is a core.windows.Averaging."
  memory_format: follow
  rule: layers.avg_pool
  dispatch:
    Strided: pooling.avg_pool
    Native: images.avg_pool
    Blocked: pooling.avg_pool
  derivatives:
    input: _avg_pool_backward(grad, averaging, requests)

- func: _avg_pool_backward(Tensor grad_output, object averaging) -> Tensor
  rule: layers.avg_pool_backward
  dispatch:
    Strided: pooling.avg_pool_backward
    Native: images.avg_pool_backward
    Blocked: pooling.avg_pool_backward
  derivatives:
    grad_output: _avg_pool(grad, averaging)

- func: _resample(Tensor input, object tables, Scalar fill) -> Tensor
  doc: Interpolation, and padding of blocked data. `tables` has a core.windows.AxisTable for each spatial axis.
  memory_format: follow
  complex: as_written
  rule: layers.resample
  dispatch:
    Strided: resample.resample
    Native: images.resample
    Blocked: resample.resample
  derivatives:
    input: _resample_backward(grad, tables, requests)

- func: _resample_backward(Tensor grad_output, object tables) -> Tensor
  complex: as_written
  rule: layers.resample_backward
  dispatch:
    Strided: resample.resample_backward
    Native: images.resample_backward
    Blocked: resample.resample_backward
  derivatives:
    grad_output: _resample(grad, tables, 0)
