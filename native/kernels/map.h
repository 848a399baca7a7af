// Runs a formula's loop over operands of any strides and dtypes. steps/mapping.h makes the plan.
#pragma once

#include "kernels/elementwise.h"

namespace minitorch {

// The work goes in patches: boxes of the three innermost dimensions, which the loop sees as one
// strip. A patch of each operand takes at most this much, so that buffers stay in the level-1
// cache.
constexpr int kPatchRank = 3, kPatchBytes = 8192;

struct MapPlan {
  struct Dim {
    int64_t size, span;  // the latter is a patch's
    int64_t strides[kMaxOperands];
  };

  enum class Access : char {
    skipped,
    direct,     // the loop takes it where it lies, in blocks `step` bytes apart
    constant,   // one value in each patch
    converted,  // it lies as the strip does, but has another dtype
    gathered,   // it goes through a buffer
  };

  struct Operand {
    Element element;
    Access access;
    bool add;
    int bytes;
    int64_t step;
  };

  int loop;              // its number, for the instruction set may change under a plan
  Loop::Run Loop::* on;  // its form for `working`
  Element working;       // what the loop computes in
  Element rounding;      // that, or a 16-bit float to which inputs are rounded first
  bool has_mask;         // as the last operand
  int outputs, count, rank;
  Operand operands[kMaxOperands];  // the outputs, then the inputs
  const Dim* dims;                 // the innermost first, and at least kPatchRank
  bool is_one_strip;               // whether the loop can take all of it at once
  int64_t patches;
  double nanoseconds;  // for one thread
};

struct MapKernels {
  // `data` has the first element of each operand.
  void (*run)(const MapPlan&, char* const* data);
};
MT_KERNEL_TABLE(MapKernels, mapping)

}  // namespace minitorch
