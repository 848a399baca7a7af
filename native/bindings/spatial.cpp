// Kernels that move the pixels of blocked arrays. Below, an input is (N, blocks, *input sizes, 16)
// and an output is (N, blocks, *output sizes, 16), with one to three sizes. `kernel`, `stride`,
// `padding` and `dilation` have a value for each size. A gradient has the shape of its array.
#include "bindings/binding.h"
#include "kernels/pooling.h"

namespace minitorch {
namespace {

// The shapes of two blocked arrays that differ only in their spatial sizes.
struct BlockedPair {
  BlockedPair(py::handle input_like, py::handle output_like)
      : input_sizes(spatial_of(input_like, "input")),
        output_sizes(spatial_of(output_like, "output")),
        input(shape_of(input_like, "input")),
        output(blocked_shape(input[0], input[1] * kBlock, output_sizes)) {}

  Pooling sliding(const Shape& kernel, const Shape& stride, const Shape& padding,
                  const Shape& dilation) const {
    const Window window = make_window(input_sizes, output_sizes, kernel, stride, padding, dilation);
    double taps = 1;
    for (const int64_t size : kernel) taps *= size;
    require(taps <= INT32_MAX, "the window has too many taps");
    return {input[0], input[1], window};
  }

  Pooling average(const Shape& kernel, const Shape& stride, const Shape& padding,
                  bool count_padding, int64_t divisor) const {
    Pooling p = sliding(kernel, stride, padding, Shape(kernel.size(), 1));
    p.count_padding = count_padding;
    p.divisor = divisor;
    return p;
  }

  Pooling adaptive() const {
    for (const int64_t size : input_sizes) require(size > 0, "input has a spatial size of zero");
    const Shape ones(input_sizes.size(), 1);
    Pooling p = sliding(ones, ones, Shape(ones.size(), 0), ones);
    p.adaptive = true;
    return p;
  }

  void check_channels(int64_t channels) const {
    require(blocked_shape(input[0], channels, input_sizes) == input,
            "channels does not match the input's blocks");
  }

  bool empty() const { return input[0] == 0 || input[1] == 0; }

  Shape input_sizes, output_sizes, input, output;
};

Winners winners_of(py::handle indices, const Pooling& p, const Shape& shape, Access access) {
  const bool narrow = taps_of(p.window) <= kMostNarrowTaps;
  const py::dtype dtype = narrow ? py::dtype::of<uint8_t>() : py::dtype::of<int32_t>();
  void* data = dense_data(indices, "indices", dtype, shape, access);
  return narrow ? Winners{static_cast<uint8_t*>(data)}
                : Winners{nullptr, static_cast<int32_t*>(data)};
}

// `indices` is None, or has the output's shape and gets the winning taps, numbered row by row
// through the window: uint8 for windows of up to 256 taps, and int32 beyond.
void max_forward(py::handle x, py::handle y, py::handle indices, int64_t channels,
                 const Shape& kernel, const Shape& stride, const Shape& padding,
                 const Shape& dilation) {
  const BlockedPair shapes(x, y);
  shapes.check_channels(channels);
  const Pooling p = shapes.sliding(kernel, stride, padding, dilation);
  const float* source = input(x, "input", shapes.input);
  float* target = writable(y, "output", shapes.output);
  const Winners winners =
      indices.is_none() ? Winners{} : winners_of(indices, p, shapes.output, Access::write);
  if (shapes.empty()) return;
  py::gil_scoped_release unlocked;
  pooling_kernels().max_forward(p, channels, source, target, winners);
}

// `grad_input` is a write request, here and below.
void max_backward(py::handle grad, py::handle indices, py::handle grad_input, const Shape& kernel,
                  const Shape& stride, const Shape& padding, const Shape& dilation) {
  if (grad_input.is_none()) return;
  const BlockedPair shapes(request_of(grad_input, "grad_input").array, grad);
  const Pooling p = shapes.sliding(kernel, stride, padding, dilation);
  const float* source = input(grad, "grad", shapes.output);
  const Winners winners = winners_of(indices, p, shapes.output, Access::read);
  const Output target = output(grad_input, "grad_input", shapes.input);
  if (shapes.empty()) return;
  py::gil_scoped_release unlocked;
  pooling_kernels().max_backward(p, source, winners, target);
}

void run_average(const Pooling& p, const BlockedPair& shapes, py::handle x, py::handle y) {
  const float* source = input(x, "input", shapes.input);
  float* target = writable(y, "output", shapes.output);
  if (shapes.empty()) return;
  py::gil_scoped_release unlocked;
  pooling_kernels().average_forward(p, source, target);
}

void run_average_backward(const Pooling& p, const BlockedPair& shapes, py::handle grad,
                          py::handle grad_input) {
  const float* source = input(grad, "grad", shapes.output);
  const Output target = output(grad_input, "grad_input", shapes.input);
  if (shapes.empty()) return;
  py::gil_scoped_release unlocked;
  const FlushSubnormals flush;
  pooling_kernels().average_backward(p, source, target);
}

// `divisor` is PyTorch's divisor_override, or 0 for none.
void average_forward(py::handle x, py::handle y, const Shape& kernel, const Shape& stride,
                     const Shape& padding, bool count_include_pad, int64_t divisor) {
  const BlockedPair shapes(x, y);
  run_average(shapes.average(kernel, stride, padding, count_include_pad, divisor), shapes, x, y);
}

void average_backward(py::handle grad, py::handle grad_input, const Shape& kernel,
                      const Shape& stride, const Shape& padding, bool count_include_pad,
                      int64_t divisor) {
  if (grad_input.is_none()) return;
  const BlockedPair shapes(request_of(grad_input, "grad_input").array, grad);
  const Pooling p = shapes.average(kernel, stride, padding, count_include_pad, divisor);
  run_average_backward(p, shapes, grad, grad_input);
}

void adaptive_forward(py::handle x, py::handle y) {
  const BlockedPair shapes(x, y);
  run_average(shapes.adaptive(), shapes, x, y);
}

void adaptive_backward(py::handle grad, py::handle grad_input) {
  if (grad_input.is_none()) return;
  const BlockedPair shapes(request_of(grad_input, "grad_input").array, grad);
  run_average_backward(shapes.adaptive(), shapes, grad, grad_input);
}

const Submodule pooling_module("pooling", [](py::module_& m) {
  m.def("max_forward", max_forward);
  m.def("max_backward", max_backward);
  m.def("average_forward", average_forward);
  m.def("average_backward", average_backward);
  m.def("adaptive_forward", adaptive_forward);
  m.def("adaptive_backward", adaptive_backward);
});

}  // namespace
}  // namespace minitorch
