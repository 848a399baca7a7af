// Batch and group normalization of blocked data, and layer normalization of plain rows.
#pragma once

#include "kernels/common.h"

namespace minitorch {

struct Images {
  int64_t batch, channels, pixels;
};

// One bit for each lane of a pixel.
using Signs = uint16_t;

// output = (input - mean) * invstd * weight + bias. The weight and the bias may be null.
struct NormForward {
  const float *input, *weight, *bias;
  float *output, *mean, *invstd;
  double eps;
};

// (input - mean) * slope + offset, for one channel block. Lanes that are never set give zero.
struct Scaling {
  float mean[kBlock] = {}, slope[kBlock] = {}, offset[kBlock] = {};
};

struct NormBackward {
  const float *grad, *input, *weight, *mean, *invstd;
  Output grad_input, grad_weight, grad_bias;
};

// Training updates these, where they are not null; evaluation normalizes with them.
struct RunningStatistics {
  float *mean, *variance;
  double momentum;
};

struct NormalizationKernels {
  // Its output is a `Scaling` for each channel block, which a formula applies.
  void (*batch_forward)(const Images&, const NormForward&, const RunningStatistics&, bool training);
  // The sums numbered [begin, end) of `GradientSums` in steps/lanes.cpp, on the calling thread.
  void (*gradient_sums)(const Images&, int64_t groups, int64_t stretches, int64_t begin,
                        int64_t end, const float* grad, const float* input, const float* mean,
                        double* sums);
  void (*batch_backward)(const Images&, const NormBackward&, int64_t groups, int64_t stretches,
                         const double* sums, bool training);
  void (*group_forward)(const Images&, int64_t groups, const NormForward&);
  void (*group_backward)(const Images&, int64_t groups, const NormBackward&);
  void (*spatial_sum)(const Images&, const float* input, Output sums);
  void (*find_positive)(const float* values, int64_t pixels, Signs*);
  void (*where_positive)(const float* values, const Signs*, int64_t pixels, Output);
};
MT_KERNEL_TABLE(NormalizationKernels, normalization)

struct LayerNormKernels {
  void (*forward)(int64_t rows, int64_t columns, const NormForward&);
  void (*backward)(int64_t rows, int64_t columns, const NormBackward&);
};
MT_KERNEL_TABLE(LayerNormKernels, layer_norm)

}  // namespace minitorch
