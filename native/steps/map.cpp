#include "kernels/elementwise.h"
#include "steps/broadcast.h"

namespace minitorch {
namespace {

// One of the table's formulas. An input is a place or a number, and an output (place, add) or None.
class Map : public Step {
 public:
  Map(int number, const py::list& inputs,
      const std::vector<std::optional<std::pair<Place, bool>>>& outputs)
      : number_(number) {
    expect(number >= 0 && number < elementwise_kernels().count, "the loop exists");
    const Loop& loop = elementwise_kernels().loops[number];
    const auto first =
        std::ranges::find_if(outputs, [](const auto& output) { return bool(output); });
    expect(std::ssize(inputs) == loop.inputs && std::ssize(outputs) == loop.outputs &&
               first != outputs.end(),
           "the loop takes as many operands");
    const Spec& whole = *(*first)->first.spec;
    shape_ = whole.shape;
    const auto strides_of = [&](const Place& place) {
      expect(place.spec->element == Element::float32, "an operand is float32");
      return broadcast_strides(*place.spec, whole);
    };
    const Shape none(whole.rank());
    for (const auto& output : outputs) {
      operands_.push_back(
          output ? Operand{writes(output->first), strides_of(output->first), output->second}
                 : Operand{-1, none});
    }
    for (py::handle input : inputs) {
      operands_.push_back(is_place(input)
                              ? Operand{reads(input.cast<Place>()), strides_of(input.cast<Place>())}
                              : Operand{-1, none, false, takes(input)});
    }
    operands_.push_back({-1, none, false, Scalar{-1, {1, 1}}});  // every lane is real
  }

  void run(const Frame& frame) const override {
    Elementwise problem;
    float numbers[kMaxOperands];
    problem.rank = shape_.size();
    std::ranges::copy(shape_, problem.shape);
    for (size_t k = 0; k < operands_.size(); ++k) {
      const Operand& operand = operands_[k];
      if (operand.number) numbers[k] = frame[*operand.number].real;
      problem.operands[k].data = operand.number ? numbers + k : frame.at<float>(operand.use);
      problem.operands[k].add = operand.add;
      std::ranges::copy(operand.strides, problem.operands[k].strides);
    }
    elementwise_kernels().map(elementwise_kernels().loops[number_], problem);
  }

 private:
  struct Operand {
    int use;
    Shape strides;
    bool add = false;
    std::optional<Scalar> number;
  };

  int number_;
  Shape shape_;
  std::vector<Operand> operands_;
};

const Submodule map_steps("steps", [](py::module_& m) {
  add_step<Map, int, py::list, std::vector<std::optional<std::pair<Place, bool>>>>(m, "map");
});

}  // namespace
}  // namespace minitorch
