// What the bindings that run the table's formulas share.
#pragma once

#include "bindings/binding.h"
#include "kernels/elementwise.h"

namespace minitorch {

inline const Loop& loop_at(int number) {
  require(number >= 0 && number < elementwise_kernels().count, "no such loop");
  return elementwise_kernels().loops[number];
}

inline bool is_number(py::handle value) {
  return PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
}

inline float number_of(py::handle value) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred()) throw py::error_already_set();
  return static_cast<float>(number);
}

}  // namespace minitorch
