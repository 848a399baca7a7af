// The algorithms of convolution behind one interface, so that one binding serves them all.
// T is the element of the activations.
#pragma once

#include "bindings/binding.h"
#include "kernels/conv/conv.h"
#include "kernels/depthwise.h"
#include "kernels/winograd/winograd.h"

namespace minitorch {

template <class T>
struct Directly {
  static constexpr bool kTakesIntegers = true;
  static const auto& table() {
    if constexpr (std::is_same_v<T, float>) {
      return conv_kernels().floats;
    } else if constexpr (std::is_same_v<T, uint16_t>) {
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
template <class T>
bool bias_gradient(Convolution conv, const T* grad, Output bias_grad) {
  conv.in_channels = 0, conv.groups = 1;
  if (bias_grad.data)
    Directly<T>::table().weight_gradient(conv, grad, nullptr, nullptr, {}, bias_grad);
  return true;
}

template <class T>
struct ByChannel {
  static constexpr bool kTakesIntegers = false;
  const DepthwisePasses<T>& table = depthwise_kernels();

  static Depthwise problem(const Convolution& conv, const Layout* plain = nullptr) {
    require(!plain && conv.groups == conv.in_channels && conv.out_channels > 0,
            "a depthwise convolution needs a blocked input, and a weight of (K, 1, *kernel)");
    return {conv.batch, conv.groups, conv.out_channels / conv.groups, conv.window};
  }
  bool forward(const Convolution& conv, const T* input, const Layout* plain, auto... rest) const {
    table.forward(problem(conv, plain), input, rest...);
    return true;
  }
  bool input_gradient(const Convolution& conv, auto... rest) const {
    table.input_gradient(problem(conv), rest...);
    return true;
  }
  bool weight_gradient(const Convolution& conv, const T* grad, const T* input, const Layout* plain,
                       Output weight_grad, Output bias_grad) const {
    if (!weight_grad.data) return bias_gradient(conv, grad, bias_grad);
    table.weight_gradient(problem(conv, plain), grad, input, weight_grad, bias_grad);
    return true;
  }
};

template <class T>
struct ByWinograd {
  static constexpr bool kTakesIntegers = false;
  const WinogradPasses<T>& table = winograd_kernels();

  static Winograd problem(const Convolution& conv, const Layout* plain = nullptr) {
    const Winograd winograd = {conv.batch, conv.in_channels, conv.out_channels, conv.window};
    require(!plain && conv.groups == 1 && winograd_kernels().supports(winograd),
            "Winograd needs a blocked input, one group, and a kernel whose last two axes are 2x2, "
            "3x3, 5x5, 1x3, 1x5 or 1x7, or have stride 2 and fit one of those when halved; use the "
            "direct convolution");
    return winograd;
  }
  bool forward(const Convolution& conv, const T* input, const Layout* plain, auto... rest) const {
    return table.forward(problem(conv, plain), input, rest...);
  }
  bool input_gradient(const Convolution& conv, auto... rest) const {
    return table.input_gradient(problem(conv), rest...);
  }
  bool weight_gradient(const Convolution& conv, const T* grad, const T* input, const Layout* plain,
                       Output weight_grad, Output bias_grad) const {
    const bool done =
        !weight_grad.data || table.weight_gradient(problem(conv, plain), grad, input, weight_grad);
    return done && bias_gradient(conv, grad, bias_grad);
  }
};

}  // namespace minitorch
