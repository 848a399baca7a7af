// From core.windows.Window to the kernels' Window.
#pragma once

#include <array>

#include "core/spec.h"
#include "kernels/window.h"

namespace minitorch {

// The input, the output, the kernel, the stride, the padding and the dilation.
using WindowSizes = std::array<Shape, 6>;

inline Window make_window(const WindowSizes& sizes) {
  const auto& [input, output, kernel, stride, padding, dilation] = sizes;
  const size_t rank = input.size();
  expect(rank >= 1 && rank <= 3, "a window has one to three axes");
  for (const Shape& values : sizes) {
    expect(values.size() == rank, "a window has one value for each axis");
  }
  Axis axes[3];
  for (size_t i = 0; i < rank; ++i) {
    if (std::min({kernel[i], stride[i], dilation[i]}) < 1 ||
        std::min({input[i], output[i], padding[i]}) < 0 ||
        std::max({kernel[i], stride[i], dilation[i], padding[i]}) > INT32_MAX) {
      throw py::value_error("a window's kernel, stride, padding or dilation is out of range");
    }
    axes[3 - rank + i] = {input[i], output[i], kernel[i], stride[i], padding[i], dilation[i]};
  }
  return {axes[0], axes[1], axes[2]};
}

}  // namespace minitorch
