// Kernels that work on a model's parameters: optimizer steps, and the rows of embedding tables.
#include <algorithm>
#include <cmath>

#include "bindings/binding.h"
#include "kernels/optimizers.h"
#include "kernels/rows.h"

namespace minitorch {
namespace {

// An optimizer's `entries` hold a tuple (parameter, grad, step, *state) for each parameter. Its
// arrays are contiguous and of one shape, and `step` is 1 the first time. The state is listed
// above each optimizer; an array in brackets is None when its option is off.
class Entries {
 public:
  Entries(const py::list& entries, size_t required_states, size_t states) : held_(entries) {
    for (const py::handle entry : held_) {
      require(PyTuple_Check(entry.ptr()) && py::len(entry) == 3 + states,
              "an entry must be the tuple (parameter, grad, step, *state)");
      const auto item = [&](size_t i) { return py::handle(PyTuple_GET_ITEM(entry.ptr(), i)); };
      const Shape shape = shape_of(item(0), "parameter");
      Parameter p = {writable(item(0), "parameter", shape), input(item(1), "grad", shape)};
      p.size = py::reinterpret_borrow<py::array>(item(0)).size();
      p.step = py::float_(py::reinterpret_borrow<py::object>(item(2)));
      for (size_t i = 0; i < states; ++i) {
        if (i >= required_states && item(3 + i).is_none()) continue;
        p.state[i] = writable(item(3 + i), "state", shape);
      }
      parameters_.push_back(p);
    }
  }

  template <class Kernel, class... Options>
  void step(Kernel kernel, double lr, double weight_decay, bool maximize, Options... options) {
    const int64_t count = parameters_.size();
    py::gil_scoped_release unlocked;
    if (all_distinct()) {
      kernel({parameters_.data(), count, lr, weight_decay, maximize}, options...);
      return;
    }
    for (const Parameter& p : parameters_) kernel({&p, 1, lr, weight_decay, maximize}, options...);
  }

 private:
  // Parameters that share memory must take their steps in turn.
  bool all_distinct() const {
    std::vector<std::pair<const float*, const float*>> ranges;
    for (const Parameter& p : parameters_) ranges.emplace_back(p.value, p.value + p.size);
    std::sort(ranges.begin(), ranges.end());
    const auto overlap = [](const auto& a, const auto& b) { return a.second > b.first; };
    return std::adjacent_find(ranges.begin(), ranges.end(), overlap) == ranges.end();
  }

  py::tuple held_;  // another thread may empty the list
  std::vector<Parameter> parameters_;
};

// [momentum_buffer], which step 1 writes without reading.
void sgd(const py::list& entries, double lr, double weight_decay, bool maximize, double momentum,
         double dampening, bool nesterov) {
  Entries(entries, 0, 1)
      .step(optimizers_kernels().sgd, lr, weight_decay, maximize, momentum, dampening, nesterov);
}

// exp_avg, exp_avg_sq, [max_exp_avg_sq]. With `decoupled` weight decay this is AdamW.
void adam(const py::list& entries, double lr, double weight_decay, bool maximize, double beta1,
          double beta2, double eps, bool decoupled) {
  Entries(entries, 2, 3)
      .step(optimizers_kernels().adam, lr, weight_decay, maximize, beta1, beta2, eps, decoupled);
}

// square_avg, acc_delta
void adadelta(const py::list& entries, double lr, double weight_decay, bool maximize, double rho,
              double eps) {
  Entries(entries, 2, 2).step(optimizers_kernels().adadelta, lr, weight_decay, maximize, rho, eps);
}

// sum
void adagrad(const py::list& entries, double lr, double weight_decay, bool maximize,
             double lr_decay, double eps) {
  Entries(entries, 1, 1)
      .step(optimizers_kernels().adagrad, lr, weight_decay, maximize, lr_decay, eps);
}

// square_avg, [grad_avg], [momentum_buffer]
void rmsprop(const py::list& entries, double lr, double weight_decay, bool maximize, double alpha,
             double eps, double momentum) {
  Entries(entries, 1, 3)
      .step(optimizers_kernels().rmsprop, lr, weight_decay, maximize, alpha, eps, momentum);
}

const Submodule optimizers_module("optimizers", [](py::module_& m) {
  m.def("sgd", sgd);
  m.def("adam", adam);
  m.def("adadelta", adadelta);
  m.def("adagrad", adagrad);
  m.def("rmsprop", rmsprop);
});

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

// values = table[indices]
void gather(py::handle table, py::handle indices, py::handle values) {
  const Rows p = rows_of(table, indices);
  const float* source = input(table, "table", {p.size, p.width});
  float* target = writable(values, "values", {p.count, p.width});
  py::gil_scoped_release unlocked;
  rows_kernels().gather(p, source, target);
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
  m.def("gather", gather);
  m.def("scatter_add", scatter_add);
  m.def("coalesce", coalesce);
  m.def("adagrad", sparse_adagrad);
  m.def("adam", sparse_adam);
});

}  // namespace
}  // namespace minitorch
