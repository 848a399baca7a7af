// The algorithms of convolution behind one interface, so that one binding serves them all.
#pragma once

#include "bindings/binding.h"
#include "kernels/conv/conv.h"
#include "kernels/depthwise.h"
#include "kernels/winograd/winograd.h"

namespace minitorch {

template <class Element, class Sum>
struct DirectPasses {
  static const ConvPasses<Element, Sum>& table() {
    if constexpr (std::is_same_v<Element, float>) {
      return conv_kernels().floats;
    } else if constexpr (std::is_same_v<Sum, float>) {
      return conv_kernels().halves;
    } else {
      return conv_kernels().integers;
    }
  }
  bool forward(const auto&... arguments) const {
    table().forward(arguments...);
    return true;
  }
  bool input_gradient(const auto&... arguments) const {
    table().input_gradient(arguments...);
    return true;
  }
  bool weight_gradient(const auto&... arguments) const {
    table().weight_gradient(arguments...);
    return true;
  }
};

// The bias gradient is that of a direct convolution with no input channels.
inline bool bias_gradient(Convolution conv, const float* grad, Output bias_grad) {
  conv.in_channels = 0, conv.groups = 1;
  if (bias_grad.data)
    conv_kernels().floats.weight_gradient(conv, grad, nullptr, nullptr, {}, bias_grad);
  return true;
}

struct DepthwisePasses {
  static Depthwise problem(const Convolution& conv, const Layout* plain = nullptr) {
    require(!plain && conv.groups == conv.in_channels && conv.out_channels > 0,
            "a depthwise convolution needs a blocked input, and a weight of (K, 1, *kernel)");
    return {conv.batch, conv.groups, conv.out_channels / conv.groups, conv.window};
  }
  bool forward(const Convolution& conv, const float* input, const Layout* plain,
               auto... rest) const {
    depthwise_kernels().forward(problem(conv, plain), input, rest...);
    return true;
  }
  bool input_gradient(const Convolution& conv, auto... rest) const {
    depthwise_kernels().input_gradient(problem(conv), rest...);
    return true;
  }
  bool weight_gradient(const Convolution& conv, const float* grad, const float* input,
                       const Layout* plain, Output weight_grad, Output bias_grad) const {
    if (!weight_grad.data) return bias_gradient(conv, grad, bias_grad);
    depthwise_kernels().weight_gradient(problem(conv, plain), grad, input, weight_grad, bias_grad);
    return true;
  }
};

struct WinogradPasses {
  static Winograd problem(const Convolution& conv, const Layout* plain = nullptr) {
    const Winograd winograd = {conv.batch, conv.in_channels, conv.out_channels, conv.window};
    require(!plain && conv.groups == 1 && winograd_kernels().supports(winograd),
            "Winograd needs a blocked input, one group, and a kernel whose last two axes are 2x2, "
            "3x3, 5x5, 1x3, 1x5 or 1x7, or have stride 2 and fit one of those when halved; use the "
            "direct convolution");
    return winograd;
  }
  bool forward(const Convolution& conv, const float* input, const Layout* plain,
               auto... rest) const {
    return winograd_kernels().forward(problem(conv, plain), input, rest...);
  }
  bool input_gradient(const Convolution& conv, auto... rest) const {
    return winograd_kernels().input_gradient(problem(conv), rest...);
  }
  bool weight_gradient(const Convolution& conv, const float* grad, const float* input,
                       const Layout* plain, Output weight_grad, Output bias_grad) const {
    const bool done = !weight_grad.data || winograd_kernels().weight_gradient(
                                               problem(conv, plain), grad, input, weight_grad);
    return done && bias_gradient(conv, grad, bias_grad);
  }
};

}  // namespace minitorch
