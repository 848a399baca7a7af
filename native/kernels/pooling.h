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

// On floats, or the bits of bfloat16.
template <class T>
struct PoolingPasses {
  void (*max_forward)(const Pooling&, int64_t channels, const T* input, T* output, Winners);
  void (*max_backward)(const Pooling&, const T* grad, Winners, OutputOf<T> grad_input);
  void (*average_forward)(const Pooling&, const T* input, T* output);
  void (*average_backward)(const Pooling&, const T* grad, OutputOf<T> grad_input);
};
struct PoolingKernels : PoolingPasses<float>, PoolingPasses<uint16_t> {};
MT_KERNEL_TABLE(PoolingKernels, pooling)

}  // namespace minitorch
