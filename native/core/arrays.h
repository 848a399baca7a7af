// NumPy takes fresh pages from the system for each large array, which may cost more than the op.
#pragma once

#include "core/python.h"

namespace minitorch {

// While one lives, the large arrays that this thread makes come from our caching allocator.
class ArraysOnOurMemory {
 public:
  static constexpr int64_t kLeastBytes = 64 << 10;

  ArraysOnOurMemory();
  ~ArraysOnOurMemory();

 private:
  py::object before_;
};

}  // namespace minitorch
