// Kernels that work on a model's parameters.
#include <algorithm>

#include "bindings/binding.h"
#include "kernels/optimizers.h"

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
    const FlushSubnormals flush;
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

}  // namespace
}  // namespace minitorch
