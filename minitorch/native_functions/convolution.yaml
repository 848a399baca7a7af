# Convolution, in 1 to 3 dimensions. Each pass is a derivative of the other two.
# `window` is a core.windows.Window. int16 operands give int32.

- func: >-
    _convolution(Tensor input, Tensor weight, Tensor? bias, object window, int groups) -> Tensor
  autocast: lower
  memory_format: follow
  rule: layers.convolution
  dispatch:
    Strided: convolution.forward
    Native: convolution.forward
    Blocked: convolution.forward
    Opaque: rules.convolution
    CUDA: convolution.forward
    Complex: complex_numbers.convolution
  derivatives:
    input, weight, bias: _convolution_backward(grad, input, weight, window, groups, requests)

- func: >-
    _convolution_backward(Tensor grad_output, Tensor input, Tensor weight, object window,
    int groups) -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  dispatch:
    Blocked: convolution.backward
    CUDA: convolution.backward
    Composite: convolution.backward

- func: >-
    _convolution_transpose(Tensor input, Tensor weight, Tensor? bias, object window, int groups)
    -> Tensor
  doc: Also a convolution's gradient for its input.
  autocast: lower
  memory_format: follow
  rule: layers.convolution_transpose
  dispatch:
    Strided: convolution.input_gradient
    Native: convolution.input_gradient
    Blocked: convolution.input_gradient
    Opaque: rules.convolution
    CUDA: convolution.input_gradient
    Complex: complex_numbers.convolution
  derivatives:
    input: _convolution(grad, weight, None, window, groups, requests)
    weight: _convolution_weight(input, grad, window, groups, requests)
    bias: channel_sums(grad)

- func: _convolution_weight(Tensor grad_output, Tensor input, object window, int groups) -> Tensor
  rule: layers.convolution_weight
  dispatch:
    Strided: convolution.weight_gradient
    Native: convolution.weight_gradient
    Blocked: convolution.weight_gradient
    CUDA: convolution.weight_gradient
  derivatives:
    grad_output: _convolution(input, grad, None, window, groups, requests)
    input: _convolution_transpose(grad_output, grad, None, window, groups, requests)
