#include "kernels/elements.h"
#include "steps/broadcast.h"
#include "steps/mapping.h"

namespace minitorch {
namespace {

using Outputs = std::vector<std::optional<std::pair<Place, bool>>>;

const Spec& first_wanted(const Outputs& outputs) {
  const auto first = std::ranges::find_if(outputs, [](const auto& output) { return bool(output); });
  expect(first != outputs.end(), "some output is wanted");
  return *(*first)->first.spec;
}

template <class T>
bool has_zero(const T* data, const Spec& spec, int dim = 0) {
  if (spec.is_contiguous)
    return std::any_of(data, data + spec.numel, [](T x) { return widen(x) == 0; });
  if (dim == spec.rank()) return widen(*data) == 0;
  for (int64_t i = 0; i < (spec.strides[dim] ? spec.shape[dim] : 1); ++i) {
    if (has_zero(data + i * spec.strides[dim], spec, dim + 1)) return true;
  }
  return false;
}

// One of the table's formulas, on operands that promote to `dtype`. An input is a place or a
// number, and an output (place, add) or None. The outputs are zero where `mask` is.
class Map : public Step {
 public:
  Map(int number, std::string_view dtype, const py::list& inputs, const Outputs& outputs,
      const std::optional<Place>& mask)
      : mapping_(number, element_named(dtype), first_wanted(outputs).shape) {
    const Loop& loop = loop_at(number);
    expect(std::ssize(inputs) == loop.inputs && std::ssize(outputs) == loop.outputs,
           "the loop takes as many operands");
    bool may_overlap = false;
    for (const auto& output : outputs) {
      if (output) {
        push(output->first, output->second);
        may_overlap |= output->first.spec->may_overlap;
      } else {
        mapping_.push_skipped();
      }
      operands_.push_back({output ? writes(output->first) : -1});
    }
    for (py::handle input : inputs) {
      if (is_place(input)) {
        const Place place = input.cast<Place>();
        push(place, false);
        operands_.push_back({reads(place)});
      } else {
        mapping_.push_number();
        operands_.push_back({-1, takes(input)});
      }
    }
    if (mask) push(*mask, false), operands_.push_back({reads(*mask)});
    mapping_.finish(may_overlap);
    const bool divides = loop.divisor >= 0 && !kElements[int(element_named(dtype))].is_floating;
    if (divides && first_wanted(outputs).numel) divisor_ = loop.outputs + loop.divisor;

    can_wait = divisor_ < 0;
    if (may_overlap || !first_wanted(outputs).numel) return;
    const int64_t together = mapping_.least_part();
    rows = first_wanted(outputs).numel / together, grain = ceil_div(kBlock, together);
    nanoseconds = mapping_.nanoseconds();
    for (size_t k = 0; k < operands_.size(); ++k) {
      const int use = operands_[k].use;
      if (use >= 0) uses[use].bands = mapping_.bands(k, *uses[use].place.spec);
    }
  }

  void run(const Frame& frame) const override {
    if (divisor_ >= 0 && is_anywhere_zero(operands_[divisor_], frame)) {
      throw std::runtime_error("ZeroDivisionError: integer division by zero");
    }
    with_data(frame, [&](char* const* data) { mapping_.run(data); });
  }

  void run_part(const Frame& frame, Part part) const override {
    with_data(frame, [&](char* const* data) { mapping_.run_part(data, part); });
  }

 private:
  struct Operand {
    int use;
    std::optional<Scalar> number;
  };

  void with_data(const Frame& frame, const auto& body) const {
    char* data[kMaxOperands];
    int64_t numbers[kMaxOperands];
    for (size_t k = 0; k < operands_.size(); ++k) {
      const Operand& operand = operands_[k];
      if (operand.number) numbers[k] = mapping_.stored(frame[*operand.number]);
      data[k] = operand.number ? reinterpret_cast<char*>(numbers + k) : frame.at<char>(operand.use);
    }
    body(data);
  }

  void push(const Place& place, bool add) {
    mapping_.push(place.spec->element, place.spec->shape, place.spec->strides, add);
  }

  bool is_anywhere_zero(const Operand& operand, const Frame& frame) const {
    if (operand.number) return frame[*operand.number].whole == 0;
    const Spec& spec = *uses[operand.use].place.spec;
    return with_type(spec.element,
                     [&]<class T>(T) { return has_zero(frame.at<T>(operand.use), spec); });
  }

  Mapping mapping_;
  std::vector<Operand> operands_;
  int divisor_ = -1;  // it is checked first, so that a target stays as it was
};

const Submodule map_steps("steps", [](py::module_& m) {
  add_resizable_step<Map, int, std::string, py::list, Outputs, std::optional<Place>>(m, "map");
  m.def("find_loop", [](const std::string& name) {
    for (int number = 0; number < elementwise_kernels().count; ++number) {
      if (name == loop_at(number).name) return number;
    }
    throw py::import_error("the native module has no loop for " + name + ": rebuild minitorch");
  });
});

}  // namespace
}  // namespace minitorch
