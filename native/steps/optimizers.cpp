#include "kernels/optimizers.h"

#include "core/small.h"
#include "steps/real_step.h"

namespace minitorch {
namespace {

struct Kind {
  const char* name;
  size_t required_states, states, counters;
};
// In the order of Optimizer.
constexpr Kind kKinds[] = {{"sgd", 0, 1, 0},     {"adam", 2, 3, 1},    {"adadelta", 2, 2, 1},
                           {"adagrad", 1, 1, 1}, {"rmsprop", 1, 3, 1}, {"adamax", 2, 2, 1},
                           {"nadam", 2, 2, 2},   {"radam", 2, 2, 1}};

using Option = double OptimizerOptions::*;
constexpr std::pair<const char*, Option> kOptions[] = {
    {"lr", &OptimizerOptions::lr},
    {"weight_decay", &OptimizerOptions::weight_decay},
    {"eps", &OptimizerOptions::eps},
    {"momentum", &OptimizerOptions::momentum},
    {"dampening", &OptimizerOptions::dampening},
    {"beta1", &OptimizerOptions::beta1},
    {"beta2", &OptimizerOptions::beta2},
    {"rho", &OptimizerOptions::rho},
    {"alpha", &OptimizerOptions::alpha},
    {"lr_decay", &OptimizerOptions::lr_decay},
    {"momentum_decay", &OptimizerOptions::momentum_decay},
    {"maximize", &OptimizerOptions::maximize},
    {"nesterov", &OptimizerOptions::nesterov},
    {"decoupled", &OptimizerOptions::decoupled},
    {"first", &OptimizerOptions::first}};

// A parameter, its gradient and its states each fill a stretch of memory, all in the same order.
// Its counters are float32 or float64: the count of steps, and then NAdam's product.
using Entry = std::tuple<Place, Place, std::vector<MaybePlace>, std::vector<Place>>;

class Optimize : public RealStep {
 public:
  Optimize(const std::string& name, const std::vector<Entry>& entries, const py::dict& options)
      : RealStep(std::get<0>(entries.at(0))) {
    const Kind* kind = std::ranges::find(kKinds, name, &Kind::name);
    expect(kind != std::end(kKinds), "the optimizer is known");
    optimizer_ = Optimizer(kind - kKinds);
    for (const auto& [key, option] : kOptions) {
      if (options.contains(key)) options_.emplace_back(option, takes(options[key]));
    }
    expect(options_.size() == options.size(), "each option is known");
    for (const auto& [value, grad, states, counters] : entries) {
      expect(states.size() == kind->states && counters.size() == kind->counters,
             "a parameter has the optimizer's states and counters");
      const Spec& spec = *value.spec;
      expect(spec.span == spec.numel && !spec.may_overlap, "a parameter fills its memory");
      Slots slots = {writes(alike(value, spec)), reads(alike(grad, spec)), spec.numel};
      for (size_t i = 0; i < states.size(); ++i) {
        expect(states[i] || i >= kind->required_states, "a required state is there");
        if (states[i]) slots.states[i] = writes(alike(*states[i], spec));
      }
      for (size_t i = 0; i < counters.size(); ++i) slots.counters[i] = counter(counters[i]);
      slots_.push_back(slots);
    }
  }

  void run(const Frame& frame) const override {
    OptimizerOptions options = {};
    for (const auto& [option, scalar] : options_) options.*option = frame[scalar].real;
    with_real([&]<class T>(T) {
      std::vector<Parameter<T>> parameters;
      parameters.reserve(slots_.size());
      for (const Slots& slots : slots_) {
        Parameter<T> p = {frame.at<T>(slots.value), frame.at<T>(slots.grad), {}, slots.size};
        for (int i = 0; i < kMostOptimizerStates; ++i) p.state[i] = frame.at<T>(slots.states[i]);
        const auto& [step, product] = slots.counters;
        if (step.use >= 0) p.step = step.change(frame, 1, 1);
        if (product.use >= 0) p.mu_product = product.change(frame, nadam_mu(options, p.step), 0);
        parameters.push_back(p);
      }
      const OptimizerKernel<T>& kernel = optimizers_kernels();
      if (are_apart(parameters)) {
        return kernel.step(optimizer_, options, parameters.data(), parameters.size());
      }
      for (const Parameter<T>& p : parameters) kernel.step(optimizer_, options, &p, 1);
    });
  }

 private:
  struct Counter {
    int use = -1;
    bool is_double = false;

    double change(const Frame& frame, double factor, double term) const {
      if (is_double) return *frame.at<double>(use) = *frame.at<double>(use) * factor + term;
      return *frame.at<float>(use) = *frame.at<float>(use) * float(factor) + float(term);
    }
  };
  struct Slots {
    int value, grad;
    int64_t size;
    int states[kMostOptimizerStates] = {-1, -1, -1};
    Counter counters[2];
  };

  const Place& alike(const Place& place, const Spec& parameter) const {
    const Spec& spec = checked(place, parameter.shape);
    for (int dim = 0; dim < spec.rank() && spec.numel; ++dim) {
      expect(spec.shape[dim] == 1 || spec.strides[dim] == parameter.strides[dim],
             "a gradient or a state lies as its parameter does");
    }
    return place;
  }

  Counter counter(const Place& place) {
    const Element element = place.spec->element;
    expect(place.spec->numel == 1 && (element == Element::float32 || element == Element::float64),
           "a counter is one float32 or float64");
    return {writes(place), element == Element::float64};
  }

  // Parameters that share memory must take their steps in turn.
  template <class T>
  static bool are_apart(const std::vector<Parameter<T>>& parameters) {
    Small<std::pair<const T*, const T*>, 32> ranges;
    for (const Parameter<T>& p : parameters) ranges.push({p.value, p.value + p.size});
    std::sort(ranges.begin(), ranges.end());
    const auto overlap = [](const auto& a, const auto& b) { return a.second > b.first; };
    return std::adjacent_find(ranges.begin(), ranges.end(), overlap) == ranges.end();
  }

  Optimizer optimizer_;
  std::vector<std::pair<Option, Scalar>> options_;
  std::vector<Slots> slots_;
};

const Submodule optimizer_steps("steps", [](py::module_& m) {
  add_step<Optimize, std::string, std::vector<Entry>, py::dict>(m, "optimize");
});

}  // namespace
}  // namespace minitorch
