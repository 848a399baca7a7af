// What the bindings that run the table's formulas share.
#pragma once

#include "bindings/binding.h"
#include "steps/mapping.h"

namespace minitorch {

inline bool is_number(py::handle value) {
  return PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
}

}  // namespace minitorch
