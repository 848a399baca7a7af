// Convolution of blocked activations. A weight is plain, (K, C / groups, *kernel), and has their
// dtype. A bias and the parameters' gradients are float32. With int16 those and all results are
// int32.
#include "steps/blocked_step.h"
#include "steps/conv_algorithms.h"

namespace minitorch {
namespace {

enum class Algorithm { direct, depthwise, winograd };

// The batch, the input's and the output's channels, the groups and the window, all of the forward
// pass.
using ConvolutionSizes = std::tuple<int64_t, int64_t, int64_t, int64_t, WindowSizes>;

Convolution convolution_of(const ConvolutionSizes& sizes) {
  const auto& [batch, inputs, outputs, groups, window] = sizes;
  expect(groups >= 1 && std::min({batch, inputs, outputs}) >= 0 && inputs % groups == 0 &&
             outputs % groups == 0 && std::max(groups, inputs / groups) <= INT32_MAX,
         "the groups divide the channels");
  return {batch, inputs, outputs, groups, make_window(window)};
}

// `report` is None, or is called with the name of each algorithm that has done a pass.
class ConvolutionStep : public BlockedStep {
 protected:
  ConvolutionStep(const ConvolutionSizes& sizes, const Place& activation, py::handle report)
      : BlockedStep(activation, true), conv_(convolution_of(sizes)), report_(or_null(report)) {
    const WindowSizes& window = std::get<4>(sizes);
    input_shape_ = blocked_shape(conv_.batch, conv_.in_channels, window[0]);
    output_shape_ = blocked_shape(conv_.batch, conv_.out_channels, window[1]);
    weight_shape_ = {conv_.out_channels, conv_.in_channels / conv_.groups};
    weight_shape_.insert(weight_shape_.end(), window[2].begin(), window[2].end());
    work += std::min(1e9, double(activation.spec->numel) * conv_.out_channels);
  }

  Element sums() const { return element_ == Element::int16 ? Element::int32 : Element::float32; }
  Element results() const { return element_ == Element::int16 ? Element::int32 : element_; }

  // The forward pass's input may also be plain, with at most four channels.
  int images(const Place& place) {
    const Spec& spec = *place.spec;
    if (spec.shape.size() == input_shape_.size()) return input(place, input_shape_, element_);
    Shape shape(input_shape_.begin(), input_shape_.end() - 1);
    shape[1] = conv_.in_channels;
    expect(spec.shape == shape && conv_.in_channels <= 4 && conv_.groups == 1,
           "a plain input has the problem's shape, one group and at most 4 channels");
    expect(spec.element == element_ && element_ != Element::int16 &&
               (element_ == Element::float32 || spec.is_contiguous),
           "a plain input is float32, or contiguous bfloat16");
    plain_ = Layout{1, spec.strides[0], spec.strides[1], {}};
    std::copy_backward(spec.strides.begin() + 2, spec.strides.end(), plain_->axis_strides + 3);
    return reads(place);
  }
  const Layout* plain() const { return plain_ ? &*plain_ : nullptr; }

  Algorithm algorithm_named(const std::string& name) const {
    if (name == "direct") return Algorithm::direct;
    expect(!plain_ && element_ != Element::int16, "only the direct kernel takes these operands");
    if (name == "depthwise") {
      expect(conv_.groups == conv_.in_channels && conv_.out_channels > 0,
             "each group is a channel");
      return Algorithm::depthwise;
    }
    expect(name == "winograd" && conv_.groups == 1 &&
               winograd_kernels().supports(ByWinograd<float>::problem(conv_)),
           "Winograd supports the filter");
    return Algorithm::winograd;
  }

  // Calls body(activation, sum, result) with values of the three types.
  void with_types(const auto& body) const {
    if (element_ == Element::int16) return body(int16_t{}, int32_t{}, int32_t{});
    if (element_ == Element::bfloat16) return body(uint16_t{}, float{}, uint16_t{});
    body(float{}, float{}, float{});
  }

  // Calls pass(algorithm). The direct kernel takes the values that Winograd declines.
  template <class T>
  void run_by(Algorithm algorithm, const auto& pass) const {
    if constexpr (!std::is_same_v<T, int16_t>) {
      if (algorithm == Algorithm::depthwise && pass(ByChannel<T>{})) return report("depthwise");
      if (algorithm == Algorithm::winograd && pass(ByWinograd<T>{})) return report("winograd");
    }
    pass(Directly<T>{}), report("direct");
  }

  void report(const char* algorithm) const {
    if (!report_) return;
    const py::gil_scoped_acquire locked;
    report_(algorithm);
  }

  const Convolution conv_;
  Shape input_shape_, output_shape_, weight_shape_;

 private:
  std::optional<Layout> plain_;
  py::object report_;
};

// The forward pass, or the input's gradient. That is also a transposed convolution, hence its bias.
class ConvolveBlocks : public ConvolutionStep {
 public:
  ConvolveBlocks(const ConvolutionSizes& sizes, const std::string& algorithm, bool is_transposed,
                 const Place& source, const Place& weight, const MaybePlace& bias,
                 const std::pair<Place, bool>& output, py::handle report)
      : ConvolutionStep(sizes, source, report), is_transposed_(is_transposed) {
    source_ = is_transposed ? input(source, output_shape_, element_) : images(source);
    weight_ = input(weight, weight_shape_, element_);
    bias_ = input(bias, {is_transposed ? conv_.in_channels : conv_.out_channels}, sums());
    target_ = target(output, is_transposed ? input_shape_ : output_shape_, results());
    algorithm_ = algorithm_named(algorithm);
  }

  void run(const Frame& frame) const override {
    with_types([&]<class T, class Sum, class Result>(T, Sum, Result) {
      const T *source = frame.at<T>(source_), *weight = frame.at<T>(weight_);
      const Sum* bias = frame.at<Sum>(bias_);
      const OutputOf<Result> to = target_.in<Result>(frame);
      run_by<T>(algorithm_, [&](const auto& passes) {
        return is_transposed_ ? passes.input_gradient(conv_, source, weight, bias, to)
                              : passes.forward(conv_, source, plain(), weight, bias, to);
      });
    });
  }

 private:
  bool is_transposed_;
  Algorithm algorithm_;
  int source_, weight_, bias_;
  Target target_;
};

// The gradients of the weight, for which it needs `x`, and of the bias. With `shared`, Winograd
// makes the input's in the same pass. That is the weight, the target, and the algorithm to fall
// back on.
class ConvolutionGradients : public ConvolutionStep {
 public:
  using Shared = std::tuple<Place, std::pair<Place, bool>, std::string>;

  ConvolutionGradients(const ConvolutionSizes& sizes, const std::string& algorithm,
                       const Place& grad, const MaybePlace& x, const Requested& to_weight,
                       const Requested& to_bias, const std::optional<Shared>& shared,
                       py::handle report)
      : ConvolutionStep(sizes, grad, report), grad_(input(grad, output_shape_, element_)) {
    expect(x.has_value() == to_weight.has_value() && (x || !shared),
           "the weight's needs the input");
    if (x) input_ = images(*x), algorithm_ = algorithm_named(algorithm);
    to_weight_ = target(to_weight, weight_shape_, sums());
    to_bias_ = target(to_bias, {conv_.out_channels}, sums());
    if (!shared) return;
    const auto& [weight, to_input, alone] = *shared;
    algorithm_named("winograd"), input_algorithm_ = algorithm_named(alone);
    weight_ = input(weight, weight_shape_, element_);
    to_input_ = target(to_input, input_shape_, element_);
  }

  void run(const Frame& frame) const override {
    with_types([&]<class T, class Sum, class Result>(T, Sum, Result) {
      const T *grad = frame.at<T>(grad_), *x = frame.at<T>(input_), *weight = frame.at<T>(weight_);
      const auto to_input = to_input_.in<Result>(frame);
      const auto to_weight = to_weight_.in<Sum>(frame), to_bias = to_bias_.in<Sum>(frame);
      GradientsDone done = {weight_ < 0, input_ < 0};
      if constexpr (!std::is_same_v<T, int16_t>) {
        if (!done.input) {
          const ByWinograd<T> winograd;
          done = winograd.table.both_gradients(winograd.problem(conv_), grad, x, weight, to_input,
                                               to_weight);
          report("winograd");
        }
      }
      if (done.weight) {
        bias_gradient(conv_, grad, to_bias);
      } else {
        run_by<T>(algorithm_, [&](const auto& passes) {
          return passes.weight_gradient(conv_, grad, x, plain(), to_weight, to_bias);
        });
      }
      if (done.input) return;
      run_by<T>(input_algorithm_, [&](const auto& passes) {
        return passes.input_gradient(conv_, grad, weight, nullptr, to_input);
      });
    });
  }

 private:
  Algorithm algorithm_ = {}, input_algorithm_ = {};
  int grad_, input_ = -1, weight_ = -1;
  Target to_input_, to_weight_, to_bias_;
};

WinogradPass pass_named(const std::string& name) {
  if (name == "forward") return WinogradPass::forward;
  if (name == "input_gradient") return WinogradPass::input_gradient;
  if (name == "weight_gradient") return WinogradPass::weight_gradient;
  expect(name == "both_gradients", "Winograd has this pass");
  return WinogradPass::both_gradients;
}

// Whether Winograd supports this pass and should beat the direct kernel.
bool winograd_pays(const std::string& pass, const ConvolutionSizes& sizes) {
  const Convolution conv = convolution_of(sizes);
  double elements = 1.0 * conv.batch * std::max(conv.in_channels, conv.out_channels);
  for (const Axis& axis : {conv.window.depth, conv.window.height, conv.window.width}) {
    const int64_t starts = axis.input + 2 * axis.padding - (axis.kernel - 1) * axis.dilation;
    if (std::max(axis.input, axis.output) > INT32_MAX || std::min(starts, axis.output) < 1)
      return false;
    elements *= std::max(axis.input, axis.output) * 1.0 * axis.kernel;
  }
  constexpr double kMostElements = 1e15;  // far beyond any memory, and safe from overflow
  return conv.groups == 1 && conv.batch > 0 && elements < kMostElements &&
         winograd_kernels().pays(ByWinograd<float>::problem(conv), pass_named(pass));
}

const Submodule blocked_convolution_steps("steps", [](py::module_& m) {
  add_step<ConvolveBlocks, ConvolutionSizes, std::string, bool, Place, Place, MaybePlace,
           std::pair<Place, bool>, py::handle>(m, "convolve_blocks");
  add_step<ConvolutionGradients, ConvolutionSizes, std::string, Place, MaybePlace, Requested,
           Requested, std::optional<ConvolutionGradients::Shared>, py::handle>(
      m, "convolution_gradients");
  m.def("winograd_pays", winograd_pays);
});

}  // namespace
}  // namespace minitorch
