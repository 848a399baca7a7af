// The arguments are those of the direct convolution, with as many groups as input channels.
// Activations are blocked, (N, C / 16, *spatial, 16), and the weight is plain, (K, 1, *kernel).
#include "kernels/depthwise.h"

#include "bindings/binding.h"

namespace minitorch {
namespace {

// A problem with the shapes of its arrays.
struct Geometry {
  Depthwise conv;
  Shape input, output, weight;
};

Geometry describe(py::handle x, py::handle y, const Shape& weight, const Shape& stride,
                  const Shape& padding, const Shape& dilation, int64_t groups) {
  const Shape input_size = spatial_of(x, "input"), output_size = spatial_of(y, "output");
  require(weight.size() == input_size.size() + 2 && weight[1] == 1,
          "a depthwise weight must be (K, 1, *kernel)");
  require(groups >= 1 && weight[0] >= groups && weight[0] % groups == 0,
          "the weight's output channels must be a multiple of groups");
  const int64_t batch = shape_of(y, "output")[0];
  const Shape kernel(weight.begin() + 2, weight.end());
  return {{batch, groups, weight[0] / groups,
           make_window(input_size, output_size, kernel, stride, padding, dilation)},
          blocked_shape(batch, groups, input_size),
          blocked_shape(batch, weight[0], output_size),
          weight};
}

// `bias` is None or (K,).
void forward(py::handle x, py::handle weight, py::handle bias, py::handle request,
             const Shape& stride, const Shape& padding, const Shape& dilation, int64_t groups) {
  const py::handle y = request_of(request, "output").array;
  if (!y) return;
  const Geometry g = describe(x, y, shape_of(weight, "weight"), stride, padding, dilation, groups);
  const float* source = input(x, "input", g.input);
  const float* weights = input(weight, "weight", g.weight);
  const float* biases = optional_input(bias, "bias", {g.weight[0]});
  const Output target = output(request, "output", g.output);
  py::gil_scoped_release unlocked;
  const FlushSubnormals flushing;
  depthwise_kernels().forward(g.conv, source, weights, biases, target);
}

// Also the forward pass of a transposed convolution, hence the bias, None or (C,).
void input_gradient(py::handle grad, py::handle weight, py::handle bias, py::handle request,
                    const Shape& stride, const Shape& padding, const Shape& dilation,
                    int64_t groups) {
  const py::handle x = request_of(request, "input_grad").array;
  if (!x) return;
  const Geometry g =
      describe(x, grad, shape_of(weight, "weight"), stride, padding, dilation, groups);
  const float* source = input(grad, "grad", g.output);
  const float* weights = input(weight, "weight", g.weight);
  const float* biases = optional_input(bias, "bias", {groups});
  const Output target = output(request, "input_grad", g.input);
  py::gil_scoped_release unlocked;
  const FlushSubnormals flushing;
  depthwise_kernels().input_gradient(g.conv, source, weights, biases, target);
}

// The bias gradient alone is that of filters with one tap, whose input is never read.
Geometry describe_bias(py::handle grad, py::handle bias) {
  const Shape channels = shape_of(bias, "bias_grad");
  require(channels.size() == 1, "bias_grad must have one dimension");
  const size_t rank = spatial_of(grad, "grad").size();
  Shape weight(rank + 2, 1);
  weight[0] = channels[0];
  return describe(grad, grad, weight, Shape(rank, 1), Shape(rank, 0), Shape(rank, 1), channels[0]);
}

// `input` is not looked at if the weight's request is None.
void weight_gradient(py::handle grad, py::handle x, py::handle weight_request,
                     py::handle bias_request, const Shape& stride, const Shape& padding,
                     const Shape& dilation, int64_t groups) {
  const py::handle weight = request_of(weight_request, "weight_grad").array;
  const py::handle bias = request_of(bias_request, "bias_grad").array;
  if (!weight && !bias) return;
  const Geometry g =
      weight ? describe(x, grad, shape_of(weight, "weight_grad"), stride, padding, dilation, groups)
             : describe_bias(grad, bias);
  const float* grads = input(grad, "grad", g.output);
  const float* source = weight ? input(x, "input", g.input) : nullptr;
  const Output weights = output(weight_request, "weight_grad", g.weight);
  const Output biases = output(bias_request, "bias_grad", {g.weight[0]});
  py::gil_scoped_release unlocked;
  const FlushSubnormals flushing;
  depthwise_kernels().weight_gradient(g.conv, grads, source, weights, biases);
}

const Submodule depthwise_module("depthwise", [](py::module_& m) {
  m.def("forward", forward);
  m.def("input_gradient", input_gradient);
  m.def("weight_gradient", weight_gradient);
});

}  // namespace
}  // namespace minitorch
