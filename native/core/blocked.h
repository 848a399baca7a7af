// The buffer of a storage whose values lie in channel blocks. Python's Blocked builds on it.
#pragma once

#include "core/python.h"

namespace minitorch {

struct Tensor;

struct Blocked : Object<Blocked> {
  py::object shape, order;
  Ref<Tensor> values, signs;
};

}  // namespace minitorch
