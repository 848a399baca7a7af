// The table's formulas, each as a loop over whole blocks. map.h and chain.h drive them.
#pragma once

#include "kernels/common.h"

namespace minitorch {

constexpr int kMaxInputs = 8, kMaxOutputs = 4;
constexpr int kMaxOperands = kMaxOutputs + kMaxInputs + 1;  // the last is a mask
constexpr int kBlockBytes = kBlock * sizeof(float);

// The outputs, then the inputs. Block i of operand k starts step[k] * i bytes after data[k], which
// is null for a skipped output. A loop with one output never skips it.
struct Strip {
  int64_t blocks;
  char* data[kMaxOperands];
  int64_t step[kMaxOperands];
  bool add[kMaxOutputs];
};

struct Loop {
  using Run = void (*)(const Strip&);

  const char* name;
  int inputs, outputs, cost;
  int divisor;  // the input that must hold no integer 0, or -1
  // All operands have the type that it computes in. Null where it has no use for that.
  Run on_float32, on_float64, on_int64, on_int32, on_bool;
};

struct ElementwiseKernels {
  const Loop* loops;
  int count;
  Loop masking;  // the second input, and zero where the first is
};
MT_KERNEL_TABLE(ElementwiseKernels, elementwise)

}  // namespace minitorch
