// The geometry that convolution and pooling share.
#pragma once

#include <cstdint>

namespace minitorch {

// A window sliding along one axis: tap t of output o reads o * stride + t * dilation - padding.
// `output` is given rather than derived, so the far side may be padded more or less.
struct Axis {
  int64_t input = 1, output = 1, kernel = 1, stride = 1, padding = 0, dilation = 1;
};

// Always three axes: 1-D and 2-D problems leave the first ones trivial.
struct Window {
  Axis depth, height, width;
};

static constexpr int64_t input_pixels(const Window& w) {
  return w.depth.input * w.height.input * w.width.input;
}
static constexpr int64_t output_pixels(const Window& w) {
  return w.depth.output * w.height.output * w.width.output;
}
static constexpr int64_t taps_of(const Window& w) {
  return w.depth.kernel * w.height.kernel * w.width.kernel;
}

}  // namespace minitorch
