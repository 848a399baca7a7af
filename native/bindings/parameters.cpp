// Kernels that work on the rows of embedding tables.
#include <algorithm>
#include <cmath>

#include "bindings/binding.h"
#include "kernels/rows.h"

namespace minitorch {
namespace {

// Below, a table and its optimizer state are (size, width), `indices` is int64 (count,), and
// `values` and `grad` are (count, width).
Rows checked_rows(py::handle indices, int64_t size, int64_t width) {
  const Shape shape = shape_of(indices, "indices");
  require(shape.size() == 1, "indices must have one dimension");
  const Rows p = {size, width, shape[0], input<int64_t>(indices, "indices", shape)};
  for (int64_t i = 0; i < p.count; ++i) {
    if (p.indices[i] >= 0 && p.indices[i] < size) continue;
    throw py::index_error("index " + std::to_string(p.indices[i]) +
                          " is out of range for a table of " + std::to_string(size) + " rows");
  }
  return p;
}

Rows rows_of(py::handle table, py::handle indices) {
  const Shape shape = shape_of(table, "table");
  require(shape.size() == 2, "table must be (size, width)");
  return checked_rows(indices, shape[0], shape[1]);
}

Rows coalesced_rows_of(py::handle table, py::handle indices) {
  const Rows p = rows_of(table, indices);
  const int64_t* end = p.indices + p.count;
  require(std::adjacent_find(p.indices, end, std::greater_equal()) == end,
          "indices must be sorted and distinct");
  return p;
}

// table[indices] += scale * values, where a repeated index adds each time.
void scatter_add(py::handle table, py::handle indices, py::handle values, float scale) {
  const Rows p = rows_of(table, indices);
  const float* source = input(values, "values", {p.count, p.width});
  float* target = writable(table, "table", {p.size, p.width});
  py::gil_scoped_release unlocked;
  rows_kernels().scatter_add(p, source, scale, target);
}

// Returns the number of distinct indices. It writes them in order at the start of `distinct`, and
// their rows' sums at the start of `sums`. These have the shapes of `indices` and `values`.
int64_t coalesce(int64_t size, py::handle indices, py::handle values, py::handle distinct,
                 py::handle sums) {
  const Shape shape = shape_of(values, "values");
  require(shape.size() == 2, "values must be (count, width)");
  const Rows p = checked_rows(indices, size, shape[1]);
  const float* source = input(values, "values", {p.count, p.width});
  int64_t* target_rows = writable<int64_t>(distinct, "distinct", {p.count});
  float* target = writable(sums, "sums", {p.count, p.width});
  py::gil_scoped_release unlocked;
  return rows_kernels().coalesce(p, source, target_rows, target);
}

// One step on coalesced rows. `step` is 1 the first time.
void sparse_adagrad(py::handle table, py::handle indices, py::handle grad, double step,
                    py::handle sum, double lr, bool maximize, double lr_decay, double eps) {
  const Rows p = coalesced_rows_of(table, indices);
  const float* source = input(grad, "grad", {p.count, p.width});
  float* target = writable(table, "table", {p.size, p.width});
  float* state = writable(sum, "sum", {p.size, p.width});
  const double rate = (maximize ? -lr : lr) / (1 + (step - 1) * lr_decay);
  py::gil_scoped_release unlocked;
  rows_kernels().adagrad(p, source, target, state, rate, eps);
}

// One step of SparseAdam on coalesced rows. Unlike in Adam, eps is added before bias correction.
void sparse_adam(py::handle table, py::handle indices, py::handle grad, double step,
                 py::handle exp_avg, py::handle exp_avg_sq, double lr, bool maximize, double beta1,
                 double beta2, double eps) {
  const Rows p = coalesced_rows_of(table, indices);
  const float* source = input(grad, "grad", {p.count, p.width});
  float* target = writable(table, "table", {p.size, p.width});
  float* mean = writable(exp_avg, "exp_avg", {p.size, p.width});
  float* square = writable(exp_avg_sq, "exp_avg_sq", {p.size, p.width});
  const double rate = lr * std::sqrt(1 - std::pow(beta2, step)) / (1 - std::pow(beta1, step));
  py::gil_scoped_release unlocked;
  rows_kernels().adam(p, source, maximize, target, mean, square, rate, beta1, beta2, eps);
}

const Submodule rows_module("rows", [](py::module_& m) {
  m.def("scatter_add", scatter_add);
  m.def("coalesce", coalesce);
  m.def("adagrad", sparse_adagrad);
  m.def("adam", sparse_adam);
});

}  // namespace
}  // namespace minitorch
