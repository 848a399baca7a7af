// Activations are blocked, (N, C / 16, *spatial, 16). A weight is plain and contiguous,
// (K, C / groups, *kernel), and a bias has one value for each channel of the result. Either all
// arrays are float32, or activations and weight are int16 and biases and results int32.
// Or activations and weight are the bits of bfloat16, as uint16, and the bias and the gradients of
// weight and bias float32.
//
// The submodules conv (direct), depthwise and winograd have the same three passes. Each returns
// false if it has left the work to the direct kernel.
#include <algorithm>

#include "bindings/binding.h"
#include "bindings/conv_algorithms.h"

namespace minitorch {
namespace {

constexpr int64_t kMostPlainChannels = 4;

// A problem with the shapes of its arrays.
struct Geometry {
  Convolution conv;
  Shape input, plain_input, output, weight;
};

struct Options {
  const Shape &stride, &padding, &dilation;
  int64_t groups;
};

Geometry describe(int64_t batch, const Shape& input_size, const Shape& output_size,
                  const Shape& weight, const Options& options) {
  const auto& [stride, padding, dilation, groups] = options;
  require(weight.size() == input_size.size() + 2, "weight must be (K, C / groups, *kernel)");
  require(groups >= 1 && groups <= INT32_MAX && weight[0] % groups == 0,
          "groups must divide the weight's output channels");
  require(weight[1] <= INT32_MAX, "weight has too many input channels");
  const int64_t in_channels = weight[1] * groups;
  const Shape kernel(weight.begin() + 2, weight.end());
  Shape plain_input = {batch, in_channels};
  plain_input.insert(plain_input.end(), input_size.begin(), input_size.end());
  return {{batch, in_channels, weight[0], groups,
           make_window(input_size, output_size, kernel, stride, padding, dilation)},
          blocked_shape(batch, in_channels, input_size),
          plain_input,
          blocked_shape(batch, weight[0], output_size),
          weight};
}

// A plain input has one dimension fewer than the blocked output.
bool is_plain(py::handle x, const Shape& output_size) {
  return shape_of(x, "input").size() == output_size.size() + 2;
}

Shape input_size_of(py::handle x, const Shape& output_size) {
  if (!is_plain(x, output_size)) return spatial_of(x, "input");
  const Shape shape = shape_of(x, "input");
  return Shape(shape.begin() + 2, shape.end());
}

template <class Element>
struct Input {
  const Element* data = nullptr;
  std::optional<Layout> layout;

  Input() = default;
  Input(py::handle x, const Geometry& g) {
    const Shape shape = shape_of(x, "input");
    if (shape.size() != g.plain_input.size()) {
      data = input<Element>(x, "input", g.input);
      return;
    }
    require(!std::is_same_v<Element, int16_t> && g.conv.in_channels <= kMostPlainChannels &&
                g.conv.groups == 1,
            "a plain input must be floats with at most 4 channels and one group; block it first");
    require(shape == g.plain_input, "input must have the weight's channels and the output's batch");
    const py::array array = array_of(x, "input", py::dtype::of<Element>(), Access::read);
    require(std::is_same_v<Element, float> || array.flags() & py::array::c_style,
            "a plain input of bfloat16 must be contiguous");
    const Shape strides = strides_of(array);
    data = static_cast<const Element*>(array.data());
    layout = Layout{1, strides[0], strides[1], {}};
    std::copy_backward(strides.begin() + 2, strides.end(), layout->axis_strides + 3);
  }

  const Layout* plain() const { return layout ? &*layout : nullptr; }
};

// Calls body(passes, element, sum, result) with the algorithm and the types for this activation.
template <template <class> class Algorithm>
bool with_algorithm(py::handle activation, const auto& body) {
  if constexpr (Algorithm<float>::kTakesIntegers) {
    if (py::isinstance<py::array_t<int16_t>>(activation)) {
      return body(Algorithm<int16_t>{}, int16_t{}, int32_t{}, int32_t{});
    }
  }
  if (py::isinstance<py::array_t<uint16_t>>(activation)) {
    return body(Algorithm<uint16_t>{}, uint16_t{}, float{}, uint16_t{});
  }
  return body(Algorithm<float>{}, float{}, float{}, float{});
}

// `input` may also be plain, (N, C, *spatial) with any strides, if C <= 4.
template <template <class> class Algorithm>
bool forward(py::handle x, py::handle weight, py::handle bias, py::handle request,
             const Shape& stride, const Shape& padding, const Shape& dilation, int64_t groups) {
  const py::handle result = request_of(request, "output").array;
  if (!result) return true;
  const Shape output_size = spatial_of(result, "output");
  const Geometry g =
      describe(shape_of(result, "output")[0], input_size_of(x, output_size), output_size,
               shape_of(weight, "weight"), {stride, padding, dilation, groups});
  return with_algorithm<Algorithm>(
      x, [&]<class Element, class Sum, class Result>(auto passes, Element, Sum, Result) {
        const Input<Element> source(x, g);
        const Element* weights = input<Element>(weight, "weight", g.weight);
        const Sum* biases = optional_input<Sum>(bias, "bias", {g.conv.out_channels});
        const auto target = output<Result>(request, "output", g.output);
        py::gil_scoped_release unlocked;
        return passes.forward(g.conv, source.data, source.plain(), weights, biases, target);
      });
}

// Also the forward pass of a transposed convolution, hence the bias, (C,). The result's size is
// that of the array given, and pixels that no tap reaches get the bias or zero.
template <template <class> class Algorithm>
bool input_gradient(py::handle grad, py::handle weight, py::handle bias, py::handle request,
                    const Shape& stride, const Shape& padding, const Shape& dilation,
                    int64_t groups) {
  const py::handle result = request_of(request, "output").array;
  if (!result) return true;
  const Shape input_size = spatial_of(result, "output");
  const Geometry g = describe(shape_of(result, "output")[0], input_size, spatial_of(grad, "grad"),
                              shape_of(weight, "weight"), {stride, padding, dilation, groups});
  return with_algorithm<Algorithm>(
      grad, [&]<class Element, class Sum, class Result>(auto passes, Element, Sum, Result) {
        const Element* source = input<Element>(grad, "grad", g.output);
        const Element* weights = input<Element>(weight, "weight", g.weight);
        const Sum* biases = optional_input<Sum>(bias, "bias", {g.conv.in_channels});
        const auto target = output<Result>(request, "output", g.input);
        py::gil_scoped_release unlocked;
        return passes.input_gradient(g.conv, source, weights, biases, target);
      });
}

// The bias gradient alone is that of a convolution with no input channels.
Geometry describe_bias(int64_t batch, const Shape& size, py::handle bias) {
  const Shape channels = shape_of(bias, "bias_grad"), ones(size.size(), 1), zeros(size.size(), 0);
  require(channels.size() == 1, "bias_grad must have one dimension");
  Shape weight = {channels[0], 0};
  weight.insert(weight.end(), ones.begin(), ones.end());
  return describe(batch, size, size, weight, {ones, zeros, ones, 1});
}

// `input` is as for `forward`, and is not looked at if the weight's request is None.
template <template <class> class Algorithm>
bool weight_gradient(py::handle grad, py::handle x, py::handle weight_request,
                     py::handle bias_request, const Shape& stride, const Shape& padding,
                     const Shape& dilation, int64_t groups) {
  const py::handle weight = request_of(weight_request, "weight_grad").array;
  const py::handle bias = request_of(bias_request, "bias_grad").array;
  if (!weight && !bias) return true;
  const Shape output_size = spatial_of(grad, "grad");
  const int64_t batch = shape_of(grad, "grad")[0];
  const Geometry g =
      weight ? describe(batch, input_size_of(x, output_size), output_size,
                        shape_of(weight, "weight_grad"), {stride, padding, dilation, groups})
             : describe_bias(batch, output_size, bias);
  return with_algorithm<Algorithm>(
      grad, [&]<class Element, class Sum, class Result>(auto passes, Element, Sum, Result) {
        const Element* grads = input<Element>(grad, "grad", g.output);
        const auto source = weight ? Input<Element>(x, g) : Input<Element>();
        const auto weights = output<Sum>(weight_request, "weight_grad", g.weight);
        const auto biases = output<Sum>(bias_request, "bias_grad", {g.conv.out_channels});
        py::gil_scoped_release unlocked;
        return passes.weight_gradient(g.conv, grads, source.data, source.plain(), weights, biases);
      });
}

// Winograd's alone. Returns whether it has made each of the two.
std::pair<bool, bool> both_gradients(py::handle grad, py::handle x, py::handle weight,
                                     py::handle input_request, py::handle weight_request,
                                     const Shape& stride, const Shape& padding,
                                     const Shape& dilation, int64_t groups) {
  const Shape input_size = spatial_of(x, "input");
  const Geometry g = describe(shape_of(x, "input")[0], input_size, spatial_of(grad, "grad"),
                              shape_of(weight, "weight"), {stride, padding, dilation, groups});
  const Winograd problem = ByWinograd<float>::problem(g.conv);
  return with_passes<WinogradPasses>(
      winograd_kernels(), grad, [&]<class T>(const WinogradPasses<T>& passes) {
        const T *grads = input<T>(grad, "grad", g.output), *source = input<T>(x, "input", g.input);
        const T* weights = input<T>(weight, "weight", g.weight);
        const OutputOf<T> input_grad = output<T>(input_request, "input_grad", g.input);
        const Output weight_grad = output(weight_request, "weight_grad", g.weight);
        py::gil_scoped_release unlocked;
        const GradientsDone done =
            passes.both_gradients(problem, grads, source, weights, input_grad, weight_grad);
        return std::pair(done.input, done.weight);
      });
}

WinogradPass pass_named(const std::string& name) {
  if (name == "forward") return WinogradPass::forward;
  if (name == "input_gradient") return WinogradPass::input_gradient;
  if (name == "weight_gradient") return WinogradPass::weight_gradient;
  require(name == "both_gradients",
          "a pass is forward, input_gradient, weight_gradient or both_gradients");
  return WinogradPass::both_gradients;
}

// Whether Winograd supports this pass and should beat the direct kernel. Whichever the pass, the
// sizes are those of the forward convolution.
bool pays(const std::string& pass_name, int64_t batch, int64_t in_channels, int64_t out_channels,
          const Shape& input_size, const Shape& kernel, const Shape& stride, const Shape& padding,
          const Shape& dilation, int64_t groups) {
  const WinogradPass pass = pass_named(pass_name);
  Window window = make_window(input_size, input_size, kernel, stride, padding, dilation);
  double elements = 1.0 * batch * std::max(in_channels, out_channels);
  for (Axis* axis : {&window.depth, &window.height, &window.width}) {
    if (axis->input > INT32_MAX) return false;
    const int64_t starts = axis->input + 2 * axis->padding - (axis->kernel - 1) * axis->dilation;
    if (starts < 1) return false;
    axis->output = ceil_div(starts, axis->stride);
    elements *= std::max(axis->input, axis->output) * 1.0 * axis->kernel;
  }
  constexpr double kMostElements = 1e15;  // far beyond any memory, and safe from overflow
  return groups == 1 && batch > 0 && elements < kMostElements &&
         winograd_kernels().pays({batch, in_channels, out_channels, window}, pass);
}

template <template <class> class Algorithm>
void define_passes(py::module_& m) {
  m.def("forward", forward<Algorithm>);
  m.def("input_gradient", input_gradient<Algorithm>);
  m.def("weight_gradient", weight_gradient<Algorithm>);
}

const Submodule conv_module("conv", define_passes<Directly>);
const Submodule depthwise_module("depthwise", define_passes<ByChannel>);
const Submodule winograd_module("winograd", [](py::module_& m) {
  define_passes<ByWinograd>(m);
  m.def("both_gradients", both_gradients);
  m.def("pays", pays);
});

}  // namespace
}  // namespace minitorch
