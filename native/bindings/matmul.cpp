#include "kernels/matmul/matmul.h"

#include <algorithm>

#include "bindings/binding.h"

namespace minitorch {
namespace {

// The last two dimensions.
Matrix matrix_of(const py::array& array, const Shape& strides) {
  return {static_cast<const float*>(array.data()), strides.end()[-2], strides.back()};
}

// a (..., M, K) and b (..., K, N) with any strides; bias (N,) or None; result (..., M, N).
void multiply(py::handle left, py::handle right, py::handle bias, py::handle result) {
  const py::array a = array_of(left, "a", py::dtype::of<float>(), Access::read);
  const py::array b = array_of(right, "b", py::dtype::of<float>(), Access::read);
  const int rank = a.ndim() - 2;
  require(rank >= 0 && b.ndim() == a.ndim() && std::equal(a.shape(), a.shape() + rank, b.shape()),
          "a and b must be matrices with the same batch shape");
  const int64_t rows = a.shape(rank), depth = a.shape(rank + 1), columns = b.shape(rank + 1);
  require(b.shape(rank) == depth, "b must have as many rows as a has columns");

  Shape shape = shape_of(a, "a");
  shape.back() = columns;
  const Output c = output(result, "result", shape);
  const Target target = {c.data, columns, c.add, optional_input(bias, "bias", {columns})};
  if (!c.data) return;
  const Shape a_strides = strides_of(a), b_strides = strides_of(b);
  const Product p = {rows,  depth, columns, matrix_of(a, a_strides), matrix_of(b, b_strides),
                     target};

  py::gil_scoped_release unlocked;
  matmul_kernels().floats.multiply(p, {rank, shape.data(), a_strides.data(), b_strides.data()});
}

const Submodule matmul_module("matmul", [](py::module_& m) { m.def("multiply", multiply); });

}  // namespace
}  // namespace minitorch
