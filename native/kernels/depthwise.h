// Depthwise convolution: output channel k reads input channel k / multiplier alone.
#pragma once

#include "kernels/common.h"
#include "kernels/window.h"

namespace minitorch {

// Activations are blocked. Weights are plain, [channels * multiplier][tap]. A bias may be null.
struct Depthwise {
  int64_t batch, channels, multiplier;
  Window window;
};

struct DepthwiseKernels {
  void (*forward)(const Depthwise&, const float* input, const float* weight, const float* bias,
                  Output output);
  void (*input_gradient)(const Depthwise&, const float* grad, const float* weight,
                         const float* bias, Output input_grad);
  void (*weight_gradient)(const Depthwise&, const float* grad, const float* input,
                          Output weight_grad, Output bias_grad);
};
MT_KERNEL_TABLE(DepthwiseKernels, depthwise)

}  // namespace minitorch
