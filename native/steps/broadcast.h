// What the steps that take operands of any shape share.
#pragma once

#include "core/step.h"

namespace minitorch {

// The strides with which `part` broadcasts to `whole`.
inline Shape broadcast_strides(const Spec& part, const Spec& whole) {
  const int missing = whole.rank() - part.rank();
  expect(missing >= 0, "an operand has no more dimensions than the result");
  Shape strides(whole.rank());
  for (int dim = 0; dim < part.rank(); ++dim) {
    if (part.shape[dim] == 1) continue;
    expect(part.shape[dim] == whole.shape[missing + dim], "the operands broadcast");
    strides[missing + dim] = part.strides[dim];
  }
  return strides;
}

inline bool is_place(py::handle value) { return PyTuple_Check(value.ptr()) && py::len(value) > 2; }

}  // namespace minitorch
