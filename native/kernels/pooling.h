// Max, average and adaptive average pooling of blocked data.
#pragma once

#include "kernels/common.h"
#include "kernels/window.h"

namespace minitorch {

struct Pooling {
  int64_t batch, blocks;
  Window window;
  bool adaptive = false;       // the windows follow from the input and output sizes alone
  bool count_padding = false;  // in an average's divisor
  int64_t divisor = 0;         // of every average, or 0 for the size of its window
};

// The tap that won in each lane of a max pooling's output, numbered row by row through the
// window. At most one of the two is set.
struct Winners {
  uint8_t* narrow = nullptr;
  int32_t* wide = nullptr;
};
constexpr int64_t kMostNarrowTaps = 256;

struct PoolingKernels {
  void (*max_forward)(const Pooling&, int64_t channels, const float* input, float* output, Winners);
  void (*max_backward)(const Pooling&, const float* grad, Winners, Output grad_input);
  void (*average_forward)(const Pooling&, const float* input, float* output);
  void (*average_backward)(const Pooling&, const float* grad, Output grad_input);
};
MT_KERNEL_TABLE(PoolingKernels, pooling)

}  // namespace minitorch
