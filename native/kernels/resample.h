// Moving the pixels and the channels of blocked data: padding, upsampling and concatenation.
#pragma once

#include "kernels/common.h"

namespace minitorch {

constexpr int64_t kFillIndex = -1;
constexpr int64_t kOnlyIndex = 0;

// Output o is the sum over t of weights[o][t] * input[indices[o][t]]. The default is the trivial
// axis that 1-D and 2-D problems start with.
struct ResampleAxis {
  int64_t input = 1, output = 1, taps = 1;
  const int64_t* indices = &kOnlyIndex;  // kFillIndex stands for the fill value
  const float* weights = nullptr;        // null for ones
};

struct Resample {
  int64_t batch, blocks;
  ResampleAxis depth, height, width;
};

// Channels [first, first + count) of one blocked array, to a range of another.
struct ChannelCopy {
  int64_t batch, pixels, count;
  int64_t source_blocks, source_first, target_blocks, target_first;
};

// On floats, or the bits of bfloat16.
template <class T>
struct ResamplePasses {
  void (*forward)(const Resample&, int64_t channels, float fill, const T* input, T* output);
  void (*backward)(const Resample&, const T* grad, OutputOf<T> grad_input);
};

struct ResampleKernels : ResamplePasses<float>, ResamplePasses<uint16_t> {
  void (*copy_channels)(const ChannelCopy&, const float* source, float* target);
};
MT_KERNEL_TABLE(ResampleKernels, resample)

}  // namespace minitorch
