#include "kernels/conv/columns.h"
#include "steps/real_step.h"
#include "steps/windows.h"

namespace minitorch {
namespace {

// A pass of float64 convolution over contiguous places. It writes the one that `result` names.
class Convolve : public RealStep {
 public:
  Convolve(const std::string& result, const Place& input, const Place& weight, const Place& output,
           const MaybePlace& bias, const WindowSizes& window, int64_t groups)
      : RealStep(input), writes_input_(result == "input"), writes_weight_(result == "weight") {
    const Shape &images = input.spec->shape, &filters = weight.spec->shape;
    expect(element_ == Element::float64, "the operands are float64");
    expect(images.size() > 2 && filters.size() > 2 && weight.spec->numel > 0 && groups > 0 &&
               filters[0] % groups == 0 && images[1] % groups == 0,
           "each group has filters");
    problem_ = {images[0], groups, images[1] / groups, filters[0] / groups, make_window(window)};
    const auto take = [&](const Place& place, Shape shape, const Shape& spatial, bool is_written) {
      shape.insert(shape.end(), spatial.begin(), spatial.end());
      return is_written ? writes_dense(place, shape) : reads_dense(place, shape);
    };
    input_ = take(input, {images[0], images[1]}, window[0], writes_input_);
    output_ = take(output, {images[0], filters[0]}, window[1], !writes_input_ && !writes_weight_);
    weight_ = take(weight, {filters[0], problem_.in_channels}, window[2], writes_weight_);
    bias_ = reads_dense(bias, {writes_input_ ? images[1] : filters[0]});
    count_products(double(output.spec->numel) * weight.spec->numel / filters[0]);
  }

  void run(const Frame& frame) const override {
    double *input = frame.at<double>(input_), *weight = frame.at<double>(weight_);
    double *output = frame.at<double>(output_), *bias = frame.at<double>(bias_);
    const ColumnKernels& kernels = by_columns_kernels();
    if (writes_input_) return kernels.input_gradient(problem_, output, weight, bias, input);
    if (writes_weight_) return kernels.weight_gradient(problem_, output, input, weight);
    kernels.forward(problem_, input, weight, bias, output);
  }

 private:
  bool writes_input_, writes_weight_;
  ColumnConvolution problem_;
  int input_, weight_, output_, bias_;
};

const Submodule convolution_steps("steps", [](py::module_& m) {
  add_step<Convolve, std::string, Place, Place, Place, MaybePlace, WindowSizes, int64_t>(
      m, "convolve");
});

}  // namespace
}  // namespace minitorch
