// Copies, casts, fills and transposes, a block at a time.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// The strides count elements. A source's may be zero or negative.
struct CopyDim {
  int64_t size, to, from;
};

// A block of this many elements stays in the level-1 cache. No cast may get a larger one.
constexpr int64_t kCopyBlock = 2048;

struct CopyKernels {
  // `dims` are three, the innermost first. A transposition is quick if it is of the first two.
  void (*block)(const CopyDim* dims, Element to, void* target, Element from, const void* source);
};
MT_KERNEL_TABLE(CopyKernels, copy)

}  // namespace minitorch
