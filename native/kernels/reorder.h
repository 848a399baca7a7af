// Moving float32 data between the plain and the blocked formats.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// The plain side may have any strides, so channels-last needs no copy first.
struct Reorder {
  int64_t batch, channels, pixels;
  int64_t batch_stride, channel_stride, pixel_stride;
};

struct ReorderKernels {
  void (*to_blocked)(const Reorder&, const float* plain, float* blocked);
  void (*to_plain)(const Reorder&, const float* blocked, float* plain);
};
MT_KERNEL_TABLE(ReorderKernels, reorder)

}  // namespace minitorch
