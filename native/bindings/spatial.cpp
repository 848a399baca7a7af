// Kernels that move the pixels of blocked arrays. Below, an input is (N, blocks, *input sizes, 16)
// and an output is (N, blocks, *output sizes, 16), with one to three sizes. `kernel`, `stride`,
// `padding` and `dilation` have a value for each size. A gradient has the shape of its array.
// Except in `copy_channels`, they may all be the bits of bfloat16.
#include "bindings/binding.h"
#include "kernels/pooling.h"
#include "kernels/resample.h"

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

  // These two check the arrays of a pass, and call run(passes, source, target) without the GIL.
  template <template <class> class Passes>
  void forward(const auto& table, py::handle x, py::handle y, const auto& run) const {
    with_passes<Passes>(table, x, [&]<class T>(const Passes<T>& passes) {
      unless_empty(run, passes, minitorch::input<T>(x, "input", input),
                   writable<T>(y, "output", output));
    });
  }
  template <template <class> class Passes>
  void backward(const auto& table, py::handle grad, py::handle grad_input, const auto& run) const {
    with_passes<Passes>(table, grad, [&]<class T>(const Passes<T>& passes) {
      unless_empty(run, passes, minitorch::input<T>(grad, "grad", output),
                   minitorch::output<T>(grad_input, "grad_input", input));
    });
  }

  void unless_empty(const auto& run, const auto&... arguments) const {
    if (input[0] == 0 || input[1] == 0) return;
    py::gil_scoped_release unlocked;
    run(arguments...);
  }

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
  const Winners winners =
      indices.is_none() ? Winners{} : winners_of(indices, p, shapes.output, Access::write);
  shapes.forward<PoolingPasses>(pooling_kernels(), x, y,
                                [&](const auto& passes, auto source, auto target) {
                                  passes.max_forward(p, channels, source, target, winners);
                                });
}

// `grad_input` is a write request, here and below.
void max_backward(py::handle grad, py::handle indices, py::handle grad_input, const Shape& kernel,
                  const Shape& stride, const Shape& padding, const Shape& dilation) {
  if (grad_input.is_none()) return;
  const BlockedPair shapes(request_of(grad_input, "grad_input").array, grad);
  const Pooling p = shapes.sliding(kernel, stride, padding, dilation);
  const Winners winners = winners_of(indices, p, shapes.output, Access::read);
  shapes.backward<PoolingPasses>(pooling_kernels(), grad, grad_input,
                                 [&](const auto& passes, auto source, auto target) {
                                   passes.max_backward(p, source, winners, target);
                                 });
}

void run_average(const Pooling& p, const BlockedPair& shapes, py::handle x, py::handle y) {
  shapes.forward<PoolingPasses>(pooling_kernels(), x, y,
                                [&](const auto& passes, auto source, auto target) {
                                  passes.average_forward(p, source, target);
                                });
}

void run_average_backward(const Pooling& p, const BlockedPair& shapes, py::handle grad,
                          py::handle grad_input) {
  shapes.backward<PoolingPasses>(pooling_kernels(), grad, grad_input,
                                 [&](const auto& passes, auto source, auto target) {
                                   passes.average_backward(p, source, target);
                                 });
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

// `tables` has a pair (indices, weights) for each spatial axis. Both are (output size, taps).
// The int64 indices name input positions, or are -1 for the fill value. Weights of None are ones.
Resample describe_resample(const BlockedPair& shapes, const py::tuple& tables) {
  const size_t rank = shapes.input_sizes.size();
  require(tables.size() == rank && shapes.output_sizes.size() == rank,
          "input, output and tables must have the same number of axes");
  ResampleAxis axes[3];
  for (size_t i = 0; i < rank; ++i) {
    const py::handle pair = PyTuple_GET_ITEM(tables.ptr(), i);
    require(PyTuple_Check(pair.ptr()) && py::len(pair) == 2,
            "a table must be the tuple (indices, weights)");
    const py::handle indices = PyTuple_GET_ITEM(pair.ptr(), 0);
    const Shape given = shape_of(indices, "indices");
    require(given.size() == 2 && given[1] > 0, "indices must be (output size, taps)");
    const Shape shape = {shapes.output_sizes[i], given[1]};
    ResampleAxis& axis = axes[3 - rank + i];
    axis = {shapes.input_sizes[i], shape[0], shape[1], input<int64_t>(indices, "indices", shape),
            optional_input(PyTuple_GET_ITEM(pair.ptr(), 1), "weights", shape)};
    for (int64_t j = 0; j < axis.output * axis.taps; ++j) {
      require(axis.indices[j] >= kFillIndex && axis.indices[j] < axis.input,
              "an index lies outside the input");
    }
  }
  return {shapes.input[0], shapes.input[1], axes[0], axes[1], axes[2]};
}

void resample_forward(py::handle x, py::handle y, const py::sequence& tables, int64_t channels,
                      float fill) {
  const BlockedPair shapes(x, y);
  shapes.check_channels(channels);
  const py::tuple held(tables);
  const Resample p = describe_resample(shapes, held);
  shapes.forward<ResamplePasses>(resample_kernels(), x, y,
                                 [&](const auto& passes, auto source, auto target) {
                                   passes.forward(p, channels, fill, source, target);
                                 });
}

// Takes the forward pass's tables.
void resample_backward(py::handle grad, py::handle grad_input, const py::sequence& tables) {
  if (grad_input.is_none()) return;
  const BlockedPair shapes(request_of(grad_input, "grad_input").array, grad);
  const py::tuple held(tables);
  const Resample p = describe_resample(shapes, held);
  shapes.backward<ResamplePasses>(
      resample_kernels(), grad, grad_input,
      [&](const auto& passes, auto source, auto target) { passes.backward(p, source, target); });
}

// The arrays differ only in their blocks, and `target` is a write request. Writing, unlike adding,
// also zeroes the lanes after the last channel in its block. So fill a target in rising order of
// channels, and its padding ends up zero.
void copy_channels(py::handle source, int64_t source_first, py::handle target, int64_t target_first,
                   int64_t count) {
  if (target.is_none()) return;
  const py::handle target_array = request_of(target, "target").array;
  const Shape sizes = spatial_of(source, "source"), source_shape = shape_of(source, "source");
  require(spatial_of(target_array, "target") == sizes, "source and target differ in their sizes");
  const int64_t target_blocks = shape_of(target_array, "target")[1];
  ChannelCopy p = {source_shape[0], 1,           count, source_shape[1], source_first,
                   target_blocks,   target_first};
  for (const int64_t size : sizes) p.pixels *= size;
  const float* from = input(source, "source", source_shape);
  const Output to = output(target, "target", blocked_shape(p.batch, target_blocks * kBlock, sizes));
  require(count >= 0 && source_first >= 0 && source_first <= p.source_blocks * kBlock - count &&
              target_first >= 0 && target_first <= p.target_blocks * kBlock - count,
          "the channels lie outside the source or the target");
  if (count == 0) return;
  py::gil_scoped_release unlocked;
  resample_kernels().copy_channels(p, from, to);
}

const Submodule resample_module("resample", [](py::module_& m) {
  m.def("forward", resample_forward);
  m.def("backward", resample_backward);
  m.def("copy_channels", copy_channels);
});

}  // namespace
}  // namespace minitorch
