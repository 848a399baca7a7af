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
// The activations are floats, or the bits of bfloat16.
template <class T>
struct NormForwardOf {
  const T* input;
  const float *weight, *bias;
  T* output;
  float *mean, *invstd;
  double eps;
};
using NormForward = NormForwardOf<float>;

// (input - mean) * slope + offset, for one channel block. Lanes that are never set give zero.
struct Scaling {
  float mean[kBlock] = {}, slope[kBlock] = {}, offset[kBlock] = {};
};

template <class T>
struct NormBackwardOf {
  const T *grad, *input;
  const float *weight, *mean, *invstd;
  OutputOf<T> grad_input;
  Output grad_weight, grad_bias;
};
using NormBackward = NormBackwardOf<float>;

// Training updates these, where they are not null; evaluation normalizes with them.
struct RunningStatistics {
  float *mean, *variance;
  double momentum;
};

template <class T>
struct NormPasses {
  // In place of an output it gives a `Scaling` for each channel block, which a formula applies.
  void (*batch_forward)(const Images&, const NormForwardOf<T>&, Scaling*, const RunningStatistics&,
                        bool training);
  // The sums numbered [begin, end) of `GradientSums` in steps/lanes.cpp, on the calling thread.
  void (*gradient_sums)(const Images&, int64_t groups, int64_t stretches, int64_t begin,
                        int64_t end, const T* grad, const T* input, const float* mean,
                        double* sums);
  void (*batch_backward)(const Images&, const NormBackwardOf<T>&, int64_t groups, int64_t stretches,
                         const double* sums, bool training);
  void (*group_forward)(const Images&, int64_t groups, const NormForwardOf<T>&);
  void (*group_backward)(const Images&, int64_t groups, const NormBackwardOf<T>&);
  void (*spatial_sum)(const Images&, const T* input, float* sums);
};

struct NormalizationKernels : NormPasses<float>, NormPasses<uint16_t> {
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
