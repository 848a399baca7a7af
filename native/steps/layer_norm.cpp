// Layer norm on contiguous float32 rows, where one pass can give all three gradients.
#include "core/step.h"
#include "kernels/normalization.h"

namespace minitorch {
namespace {

using Optional = std::optional<Place>;
using Request = std::optional<std::pair<Place, bool>>;

// The last dimensions of `input` are those of a row. There is a mean and an invstd for each row.
class OnRows : public Step {
 protected:
  OnRows(const Place& input, const Place& mean) : rows_(mean.spec->numel) {
    expect(rows_ > 0 && input.spec->numel % rows_ == 0, "each row has a mean");
    columns_ = input.spec->numel / rows_;
  }

  int floats(const Optional& place, int64_t count, bool is_written = false) {
    if (!place) return -1;
    const Spec& spec = *place->spec;
    expect(spec.element == Element::float32 && spec.is_contiguous && spec.numel == count,
           "an operand is contiguous float32 of the right size");
    return is_written ? writes(*place) : reads(*place);
  }

  int64_t rows_, columns_;
};

class LayerNorm : public OnRows {
 public:
  LayerNorm(const Place& input, const Optional& weight, const Optional& bias, const Place& output,
            const Place& mean, const Place& invstd, py::handle eps)
      : OnRows(input, mean), eps_(takes(eps)) {
    input_ = floats(input, rows_ * columns_), output_ = floats(output, rows_ * columns_, true);
    weight_ = floats(weight, columns_), bias_ = floats(bias, columns_);
    mean_ = floats(mean, rows_, true), invstd_ = floats(invstd, rows_, true);
    can_wait = true, rows = rows_, nanoseconds = 0.25 * rows_ * columns_;
    for (const int use : {input_, output_, mean_, invstd_}) {
      uses[use].bands = {rows_, uses[use].place.spec->bytes()};
    }
  }

  void run(const Frame& frame) const override { run_part(frame, {0, 1, 1}); }

  void run_part(const Frame& frame, Part part) const override {
    const auto [begin, end] = part.of(rows_);
    const auto at = [&](int use) { return frame.at<float>(use); };
    const int64_t first = begin * columns_;
    layer_norm_kernels().forward(end - begin, columns_,
                                 {at(input_) + first, at(weight_), at(bias_), at(output_) + first,
                                  at(mean_) + begin, at(invstd_) + begin, frame[eps_].real});
  }

 private:
  Scalar eps_;
  int input_, weight_, bias_, output_, mean_, invstd_;
};

// The requests are for the gradients of the input, the weight and the bias.
class LayerNormBackward : public OnRows {
 public:
  LayerNormBackward(const Place& grad, const Place& input, const Optional& weight,
                    const Place& mean, const Place& invstd, const std::array<Request, 3>& requests)
      : OnRows(input, mean) {
    grad_ = floats(grad, rows_ * columns_), input_ = floats(input, rows_ * columns_);
    weight_ = floats(weight, columns_), mean_ = floats(mean, rows_),
    invstd_ = floats(invstd, rows_);
    for (int i = 0; i < 3; ++i) {
      if (!requests[i]) continue;
      results_[i] = floats(requests[i]->first, i == 0 ? rows_ * columns_ : columns_, true);
      adds_[i] = requests[i]->second;
    }
  }

  void run(const Frame& frame) const override {
    const auto at = [&](int use) { return frame.at<float>(use); };
    const auto result = [&](int i) { return Output{at(results_[i]), adds_[i]}; };
    layer_norm_kernels().backward(rows_, columns_,
                                  {at(grad_), at(input_), at(weight_), at(mean_), at(invstd_),
                                   result(0), result(1), result(2)});
  }

 private:
  int grad_, input_, weight_, mean_, invstd_, results_[3] = {-1, -1, -1};
  bool adds_[3] = {};
};

const Submodule layer_norm_steps("steps", [](py::module_& m) {
  add_resizable_step<LayerNorm, Place, Optional, Optional, Place, Place, Place, py::object>(
      m, "layer_norm");
  add_resizable_step<LayerNormBackward, Place, Place, Optional, Place, Place,
                     std::array<Request, 3>>(m, "layer_norm_backward");
});

}  // namespace
}  // namespace minitorch
