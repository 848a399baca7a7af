// Batch and group normalization of blocked data, and layer normalization of plain rows.
#pragma once

#include "kernels/common.h"

namespace minitorch {

struct Images {
  int64_t batch, channels, pixels;
};

// One bit for each lane of a pixel.
using Mask = uint16_t;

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
  const Mask* mask = nullptr;  // if given, blocked `grad` is first zeroed where this is clear
};

// Training updates these, where they are not null; evaluation normalizes with them.
struct RunningStatistics {
  float *mean, *variance;
  double momentum;
};

struct NormalizationKernels {
  // Its output is a `Scaling` for each channel block, which a chain applies.
  void (*batch_forward)(const Images&, const NormForward&, const RunningStatistics&, bool training);
  void (*batch_backward)(const Images&, const NormBackward&, bool training);
  void (*group_forward)(const Images&, int64_t groups, const NormForward&);
  void (*group_backward)(const Images&, int64_t groups, const NormBackward&);
  void (*spatial_sum)(const Images&, const float* input, Output sums);
};
MT_KERNEL_TABLE(NormalizationKernels, normalization)

struct LayerNormKernels {
  void (*forward)(int64_t rows, int64_t columns, const NormForward&);
  void (*backward)(int64_t rows, int64_t columns, const NormBackward&);
};
MT_KERNEL_TABLE(LayerNormKernels, layer_norm)

}  // namespace minitorch
