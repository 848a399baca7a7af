// Moving data between the plain and the blocked formats.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// The plain side may have any strides, so channels-last needs no copy first.
struct Reorder {
  int64_t batch, channels, pixels;
  int64_t batch_stride, channel_stride, pixel_stride;
};

// T stands for every dtype of its size.
template <class T>
struct ReorderPasses {
  void (*to_blocked)(const Reorder&, const T* plain, T* blocked);
  void (*to_plain)(const Reorder&, const T* blocked, T* plain);
};
struct ReorderKernels : ReorderPasses<uint8_t>,
                        ReorderPasses<uint16_t>,
                        ReorderPasses<float>,
                        ReorderPasses<uint64_t> {};
MT_KERNEL_TABLE(ReorderKernels, reorder)

}  // namespace minitorch
