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
#include "kernels/window.h"

namespace minitorch {

[[noreturn]] void fail(const std::string& message);

inline void require(bool condition, const char* message) {
  if (!condition) fail(message);
}

enum class Access { read, write };

// `value` as an aligned NumPy array of this dtype, with any strides. Never a converted copy.
py::array array_of(py::handle value, const char* name, const py::dtype& dtype, Access access);

Shape shape_of(py::handle array, const char* name);
// In elements.
Shape strides_of(const py::array& array);

// (batch, blocks, *spatial, 16)
Shape blocked_shape(int64_t batch, int64_t channels, const Shape& spatial);
// The middle sizes of a blocked array.
Shape spatial_of(py::handle blocked, const char* name);

// From one to three values of each.
Window make_window(const Shape& input, const Shape& output, const Shape& kernel,
                   const Shape& stride, const Shape& padding, const Shape& dilation);

// The data of a C-contiguous array of exactly this shape.
void* dense_data(py::handle value, const char* name, const py::dtype& dtype, const Shape& shape,
                 Access access);

template <class T = float>
const T* input(py::handle value, const char* name, const Shape& shape) {
  return static_cast<T*>(dense_data(value, name, py::dtype::of<T>(), shape, Access::read));
}

template <class T = float>
const T* optional_input(py::handle value, const char* name, const Shape& shape) {
  return value.is_none() ? nullptr : input<T>(value, name, shape);
}

// An array that the kernel always writes or updates.
template <class T = float>
T* writable(py::handle value, const char* name, const Shape& shape) {
  return static_cast<T*>(dense_data(value, name, py::dtype::of<T>(), shape, Access::write));
}

// A write request as Python passes it: None to skip, or the pair (array, add).
struct Request {
  py::handle array;  // null to skip
  bool add = false;
};
Request request_of(py::handle value, const char* name);

template <class T = float>
OutputOf<T> output(py::handle value, const char* name, const Shape& shape) {
  const Request request = request_of(value, name);
  return {request.array ? writable<T>(request.array, name, shape) : nullptr, request.add};
}

// Calls body(passes) with those of a table that take this activation: float32, or the bits of
// bfloat16 as uint16.
template <template <class> class Passes>
auto with_passes(const auto& table, py::handle activation, const auto& body) {
  return py::isinstance<py::array_t<uint16_t>>(activation)
             ? body(static_cast<const Passes<uint16_t>&>(table))
             : body(static_cast<const Passes<float>&>(table));
}

// An uncleared array on the caching allocator. `strides`, in elements, must be dense.
py::array new_array(const py::dtype& dtype, int rank, const int64_t* shape, const int64_t* strides);

}  // namespace minitorch
