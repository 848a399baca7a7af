// Several elementwise operations, the links, over blocked arrays of one shape, in one pass over
// memory.
#pragma once

#include "kernels/elementwise.h"
#include "kernels/normalization.h"

namespace minitorch {

constexpr int kMaxLinks = 24;

// Yields one value for each element.
struct Link {
  enum class Kind {
    number,
    array,
    masked,      // `array`, and zero where `mask` is clear
    normalized,  // `array`, with a scaling for each channel block
    formula,     // `loop`, of the values of earlier links
  };

  Kind kind;
  float number;
  const float* array;
  const Mask* mask;
  const Scaling* scalings;
  const Loop* loop;
  int operands[kMaxInputs];
};

// The last link is neither a number nor an array, and writes the outputs.
struct Chain {
  Images images;
  int count = 0;
  Link links[kMaxLinks];
  Output outputs[kMaxOutputs];
  Mask* mask = nullptr;  // if wanted: set unless the first output is at most zero
};

struct ChainKernels {
  void (*run)(const Chain&);
};
MT_KERNEL_TABLE(ChainKernels, chain)

}  // namespace minitorch
