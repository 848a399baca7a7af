#include "bindings/binding.h"

#include <algorithm>

#include "core/storage.h"
#include "runtime/allocator.h"

namespace minitorch {
namespace {

// Below this NumPy's own cache of small blocks is quicker than ours.
constexpr size_t kSmallestCachedBytes = 1024;

std::string text(const Shape& shape) { return py::str(py::tuple(py::cast(shape))); }

// `value` as an aligned NumPy array of this dtype, with any strides. Never a converted copy.
py::array array_of(py::handle value, const char* name, const py::dtype& dtype, Access access) {
  if (!py::isinstance<py::array>(value)) fail(std::string(name) + " must be a NumPy array");
  auto array = py::reinterpret_borrow<py::array>(value);
  if (!array.dtype().is(dtype) && !array.dtype().equal(dtype)) {
    fail(std::string(name) + " must have dtype " + std::string(py::str(dtype)) + ", not " +
         std::string(py::str(array.dtype())));
  }
  if (!(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) {
    fail(std::string(name) + " must be aligned to its elements");
  }
  if (access == Access::write && !array.writeable()) fail(std::string(name) + " is read-only");
  return array;
}

}  // namespace

void fail(const std::string& message) { throw py::value_error(message); }

Shape shape_of(py::handle value, const char* name) {
  if (!py::isinstance<py::array>(value)) fail(std::string(name) + " must be a NumPy array");
  const auto array = py::reinterpret_borrow<py::array>(value);
  return Shape(array.shape(), array.shape() + array.ndim());
}

void* dense_data(py::handle value, const char* name, const py::dtype& dtype, const Shape& shape,
                 Access access) {
  const py::array array = array_of(value, name, dtype, access);
  if (!std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim())) {
    fail(std::string(name) + " must have shape " + text(shape) + ", not " +
         text(shape_of(array, name)));
  }
  if (!(array.flags() & py::array::c_style)) fail(std::string(name) + " must be contiguous");
  return const_cast<void*>(array.data());
}

py::array new_array(const py::dtype& dtype, int rank, const int64_t* shape,
                    const int64_t* strides) {
  require(rank <= kMaxRank, "an array has at most 64 dimensions");
  Py_intptr_t sizes[kMaxRank], byte_strides[kMaxRank];
  size_t bytes = dtype.itemsize();
  for (int i = 0; i < rank; ++i) {
    require(shape[i] >= 0, "a size is negative");
    if (__builtin_mul_overflow(bytes, shape[i], &bytes)) throw std::bad_alloc();
    sizes[i] = shape[i];
    byte_strides[i] = static_cast<size_t>(strides[i]) * dtype.itemsize();
  }
  void* memory = bytes < kSmallestCachedBytes ? nullptr : allocate(bytes);
  py::object owner = memory ? keeper_of(memory) : py::object();

  const auto& numpy = py::detail::npy_api::get();
  auto array = py::reinterpret_steal<py::array>(numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, dtype.inc_ref().ptr(), rank, sizes, byte_strides, memory,
      memory ? py::detail::npy_api::NPY_ARRAY_WRITEABLE_ : 0, nullptr));
  if (!array) throw py::error_already_set();
  if (memory) numpy.PyArray_SetBaseObject_(array.ptr(), owner.release().ptr());
  return array;
}

}  // namespace minitorch
