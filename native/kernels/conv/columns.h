// float64 convolution as matrix products. What the taps read is laid out as columns, a block of
// outputs at a time.
#pragma once

#include "kernels/common.h"
#include "kernels/window.h"

namespace minitorch {

// All arrays are plain and contiguous. The channels are those of one group.
struct ColumnConvolution {
  int64_t batch, groups, in_channels, out_channels;
  Window window;
};

// A bias has a value for each channel of the result, or is null.
struct ColumnKernels {
  void (*forward)(const ColumnConvolution&, const double* input, const double* weight,
                  const double* bias, double* output);
  void (*input_gradient)(const ColumnConvolution&, const double* grad, const double* weight,
                         const double* bias, double* input);
  void (*weight_gradient)(const ColumnConvolution&, const double* grad, const double* input,
                          double* weight);
};
MT_KERNEL_TABLE(ColumnKernels, by_columns)

}  // namespace minitorch
