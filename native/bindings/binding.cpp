#include "bindings/binding.h"

#include <algorithm>

#include "core/storage.h"
#include "runtime/allocator.h"

namespace minitorch {
namespace {

// Below this NumPy's own cache of small blocks is quicker than ours.
constexpr size_t kSmallestCachedBytes = 1024;

std::string text(const Shape& shape) { return py::str(py::tuple(py::cast(shape))); }

}  // namespace

void fail(const std::string& message) { throw py::value_error(message); }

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

Shape shape_of(py::handle value, const char* name) {
  if (!py::isinstance<py::array>(value)) fail(std::string(name) + " must be a NumPy array");
  const auto array = py::reinterpret_borrow<py::array>(value);
  return Shape(array.shape(), array.shape() + array.ndim());
}

Shape strides_of(const py::array& array) {
  Shape strides(array.strides(), array.strides() + array.ndim());
  for (int64_t& stride : strides) stride /= array.itemsize();
  return strides;
}

Shape blocked_shape(int64_t batch, int64_t channels, const Shape& spatial) {
  require(channels >= 0 && channels < int64_t{1} << 40, "the channel count is out of range");
  Shape shape(spatial.size() + 3, kBlock);
  shape[0] = batch, shape[1] = blocks_of(channels);
  std::copy(spatial.begin(), spatial.end(), shape.begin() + 2);
  return shape;
}

Shape spatial_of(py::handle blocked, const char* name) {
  const Shape shape = shape_of(blocked, name);
  if (shape.size() < 4 || shape.size() > 6 || shape.back() != kBlock) {
    fail(std::string(name) + " must be a blocked array, but has shape " + text(shape));
  }
  return Shape(shape.begin() + 2, shape.end() - 1);
}

Window make_window(const Shape& input, const Shape& output, const Shape& kernel,
                   const Shape& stride, const Shape& padding, const Shape& dilation) {
  const size_t rank = input.size();
  require(rank >= 1 && rank <= 3, "a window has one to three axes");
  for (const Shape* values : {&output, &kernel, &stride, &padding, &dilation}) {
    require(values->size() == rank, "a window needs one value for each axis");
  }
  Axis axes[3];
  for (size_t i = 0; i < rank; ++i) {
    require(std::min({kernel[i], stride[i], dilation[i]}) >= 1 &&
                std::min({input[i], output[i], padding[i]}) >= 0 &&
                std::max({kernel[i], stride[i], dilation[i], padding[i]}) <= INT32_MAX,
            "a window's kernel, stride, padding or dilation is out of range");
    axes[3 - rank + i] = {input[i], output[i], kernel[i], stride[i], padding[i], dilation[i]};
  }
  return {axes[0], axes[1], axes[2]};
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

Request request_of(py::handle value, const char* name) {
  if (value.is_none()) return {};
  if (!PyTuple_Check(value.ptr()) || PyTuple_GET_SIZE(value.ptr()) != 2) {
    fail(std::string(name) + " must be None or the pair (array, add)");
  }
  return {PyTuple_GET_ITEM(value.ptr(), 0), PyTuple_GET_ITEM(value.ptr(), 1) == Py_True};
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
