// Runs one of the table's formulas over float32 operands with any strides.
#pragma once

#include "kernels/common.h"

namespace minitorch {

constexpr int kMaxInputs = 8, kMaxOutputs = 4;
constexpr int kMaxOperands = kMaxOutputs + kMaxInputs + 1;

// Block i of operand k starts at data[k] + i * step[k].
struct Strip {
  int64_t blocks;
  float* data[kMaxOperands];
  int64_t step[kMaxOperands];
  bool add[kMaxOutputs];
};

struct Loop {
  const char* name;
  int inputs, outputs, cost;
  void (*run)(const Strip&);
};

// The operands are the outputs, then the inputs, then a mask: outputs are zero where it is.
// All have the same shape; broadcasting is a stride of 0.
struct Elementwise {
  struct Operand {
    float* data;  // null for a skipped output
    bool add;
    int64_t strides[kMaxRank];
  };

  int rank;
  int64_t shape[kMaxRank];
  Operand operands[kMaxOperands];
};

struct ElementwiseKernels {
  const Loop* loops;
  int count;
  // Rearranges the problem's dimensions as it sees fit.
  void (*map)(const Loop&, Elementwise&);
};
MT_KERNEL_TABLE(ElementwiseKernels, elementwise)

}  // namespace minitorch
