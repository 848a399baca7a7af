// What every binding uses. A binding checks each array against the problem, so that no Python
// input can crash a kernel, then releases the GIL and calls the active build. Users' mistakes
// are caught earlier, in Python; a failure here is a ValueError that names the argument.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "core/spec.h"
#include "kernels/common.h"

namespace minitorch {

[[noreturn]] void fail(const std::string& message);

inline void require(bool condition, const char* message) {
  if (!condition) fail(message);
}

enum class Access { read, write };

Shape shape_of(py::handle array, const char* name);

// The data of a C-contiguous array of exactly this shape.
void* dense_data(py::handle value, const char* name, const py::dtype& dtype, const Shape& shape,
                 Access access);

template <class T = float>
const T* input(py::handle value, const char* name, const Shape& shape) {
  return static_cast<T*>(dense_data(value, name, py::dtype::of<T>(), shape, Access::read));
}

// An array that the kernel always writes or updates.
template <class T = float>
T* writable(py::handle value, const char* name, const Shape& shape) {
  return static_cast<T*>(dense_data(value, name, py::dtype::of<T>(), shape, Access::write));
}

// An uncleared array on the caching allocator. `strides`, in elements, must be dense.
py::array new_array(const py::dtype& dtype, int rank, const int64_t* shape, const int64_t* strides);

}  // namespace minitorch
