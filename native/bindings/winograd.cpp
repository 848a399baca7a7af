// The passes take the arguments of the direct convolution, on blocked float32 activations. Each
// returns false if it met a number that is not finite, for the direct kernel to run instead; an
// array that was to be added to is then untouched.
#include "kernels/winograd/winograd.h"

#include <algorithm>

#include "bindings/binding.h"
#include "kernels/conv/conv.h"

namespace minitorch {
namespace {

// A problem with the shapes of its arrays.
struct Geometry {
  Winograd conv;
  Shape input, output, weight;
};

Geometry describe(py::handle x, py::handle y, const Shape& weight, const Shape& stride,
                  const Shape& padding, const Shape& dilation, int64_t groups) {
  const Shape input_size = spatial_of(x, "input"), output_size = spatial_of(y, "output");
  require(weight.size() == input_size.size() + 2, "weight must be (K, C, *kernel)");
  const int64_t batch = shape_of(y, "output")[0];
  const Shape kernel(weight.begin() + 2, weight.end());
  const Winograd conv = {batch, weight[1], weight[0],
                         make_window(input_size, output_size, kernel, stride, padding, dilation)};
  require(groups == 1 && winograd_kernels().supports(conv),
          "Winograd needs one group, stride 1, and a kernel whose last two axes are 3x3, 5x5, 1x3, "
          "1x5 or 1x7; use the direct convolution");
  return {conv, blocked_shape(batch, weight[1], input_size),
          blocked_shape(batch, weight[0], output_size), weight};
}

// `bias` is None or (K,).
bool forward(py::handle x, py::handle weight, py::handle bias, py::handle request,
             const Shape& stride, const Shape& padding, const Shape& dilation, int64_t groups) {
  const py::handle y = request_of(request, "output").array;
  if (!y) return true;
  const Geometry g = describe(x, y, shape_of(weight, "weight"), stride, padding, dilation, groups);
  const float* source = input(x, "input", g.input);
  const float* weights = input(weight, "weight", g.weight);
  const float* biases = optional_input(bias, "bias", {g.conv.out_channels});
  const Output target = output(request, "output", g.output);
  py::gil_scoped_release unlocked;
  const FlushSubnormals flushing;
  return winograd_kernels().forward(g.conv, source, weights, biases, target);
}

// Also the forward pass of a transposed convolution, hence the bias, None or (C,).
bool input_gradient(py::handle grad, py::handle weight, py::handle bias, py::handle request,
                    const Shape& stride, const Shape& padding, const Shape& dilation,
                    int64_t groups) {
  const py::handle x = request_of(request, "input_grad").array;
  if (!x) return true;
  const Geometry g =
      describe(x, grad, shape_of(weight, "weight"), stride, padding, dilation, groups);
  const float* source = input(grad, "grad", g.output);
  const float* weights = input(weight, "weight", g.weight);
  const float* biases = optional_input(bias, "bias", {g.conv.in_channels});
  const Output target = output(request, "input_grad", g.input);
  py::gil_scoped_release unlocked;
  const FlushSubnormals flushing;
  return winograd_kernels().input_gradient(g.conv, source, weights, biases, target);
}

// `input` is not looked at if the weight's request is None.
bool weight_gradient(py::handle grad, py::handle x, py::handle weight_request,
                     py::handle bias_request, const Shape& stride, const Shape& padding,
                     const Shape& dilation, int64_t groups) {
  // The bias gradient has no products to save: it is the direct kernel's, with no input channels.
  const Shape size = spatial_of(grad, "grad"), ones(size.size(), 1), zeros(size.size(), 0);
  Convolution sums = {shape_of(grad, "grad")[0], 0, 0, 1,
                      make_window(size, size, ones, ones, zeros, ones)};
  const float* grads = nullptr;
  if (const py::handle bias = request_of(bias_request, "bias_grad").array) {
    const Shape channels = shape_of(bias, "bias_grad");
    require(channels.size() == 1, "bias_grad must have one dimension");
    sums.out_channels = channels[0];
    grads = input(grad, "grad", blocked_shape(sums.batch, sums.out_channels, size));
  }
  const Output biases = output(bias_request, "bias_grad", {sums.out_channels});

  const FlushSubnormals flushing;
  if (const py::handle weight = request_of(weight_request, "weight_grad").array) {
    const Geometry g =
        describe(x, grad, shape_of(weight, "weight_grad"), stride, padding, dilation, groups);
    require(!biases.data || sums.out_channels == g.conv.out_channels,
            "bias_grad must have one value for each output channel");
    grads = input(grad, "grad", g.output);
    const float* source = input(x, "input", g.input);
    const Output weights = output(weight_request, "weight_grad", g.weight);
    py::gil_scoped_release unlocked;
    if (!winograd_kernels().weight_gradient(g.conv, grads, source, weights)) return false;
  }
  if (biases.data) {
    py::gil_scoped_release unlocked;
    conv_kernels().floats.weight_gradient(sums, grads, nullptr, nullptr, {}, biases);
  }
  return true;
}

WinogradPass pass_named(const std::string& name) {
  if (name == "forward") return WinogradPass::forward;
  if (name == "input_gradient") return WinogradPass::input_gradient;
  require(name == "weight_gradient", "a pass is forward, input_gradient or weight_gradient");
  return WinogradPass::weight_gradient;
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
    axis->output = axis->input + 2 * axis->padding - (axis->kernel - 1) * axis->dilation;
    if (axis->output < 1) return false;
    elements *= std::max(axis->input, axis->output) * 1.0 * axis->kernel;
  }
  constexpr double kMostElements = 1e15;  // far beyond any memory, and safe from overflow
  return groups == 1 && batch > 0 && elements < kMostElements &&
         winograd_kernels().pays({batch, in_channels, out_channels, window}, pass);
}

const Submodule winograd_module("winograd", [](py::module_& m) {
  m.def("forward", forward);
  m.def("input_gradient", input_gradient);
  m.def("weight_gradient", weight_gradient);
  m.def("pays", pays);
});

}  // namespace
}  // namespace minitorch
