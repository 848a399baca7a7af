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

// On floats, or the bits of bfloat16.
template <class T>
struct DepthwisePasses {
  void (*forward)(const Depthwise&, const T* input, const T* weight, const float* bias,
                  OutputOf<T> output);
  void (*input_gradient)(const Depthwise&, const T* grad, const T* weight, const float* bias,
                         OutputOf<T> input_grad);
  void (*weight_gradient)(const Depthwise&, const T* grad, const T* input, Output weight_grad,
                          Output bias_grad);
};
struct DepthwiseKernels : DepthwisePasses<float>, DepthwisePasses<uint16_t> {};
MT_KERNEL_TABLE(DepthwiseKernels, depthwise)

}  // namespace minitorch
