// The algorithms of convolution behind one interface, so that one step serves them all. T is the
// element of the activations. A pass returns false if it has left the work to the direct kernel.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/depthwise.h"
#include "kernels/winograd/winograd.h"

namespace minitorch {

template <class T>
struct Directly {
  static const auto& table() {
    if constexpr (std::is_same_v<T, float>) {
      return conv_kernels().floats;
    } else if constexpr (std::is_same_v<T, uint16_t>) {
      return conv_kernels().halves;
    } else {
      return conv_kernels().integers;
    }
  }
  bool forward(auto... arguments) const { return table().forward(arguments...), true; }
  bool input_gradient(auto... arguments) const {
    return table().input_gradient(arguments...), true;
  }
  bool weight_gradient(auto... arguments) const {
    return table().weight_gradient(arguments...), true;
  }
};

// The bias gradient is that of a direct convolution with no input channels.
template <class T>
void bias_gradient(Convolution conv, const T* grad, auto bias_grad) {
  conv.in_channels = 0, conv.groups = 1;
  if (!bias_grad.data) return;
  Directly<T>::table().weight_gradient(conv, grad, nullptr, nullptr, {}, bias_grad);
}

template <class T>
struct ByChannel {
  const DepthwisePasses<T>& table = depthwise_kernels();

  static Depthwise problem(const Convolution& conv) {
    return {conv.batch, conv.groups, conv.out_channels / conv.groups, conv.window};
  }
  bool forward(const Convolution& conv, const T* input, const Layout*, auto... rest) const {
    return table.forward(problem(conv), input, rest...), true;
  }
  bool input_gradient(const Convolution& conv, auto... rest) const {
    return table.input_gradient(problem(conv), rest...), true;
  }
  bool weight_gradient(const Convolution& conv, const T* grad, const T* input, const Layout*,
                       auto... rest) const {
    return table.weight_gradient(problem(conv), grad, input, rest...), true;
  }
};

template <class T>
struct ByWinograd {
  const WinogradPasses<T>& table = winograd_kernels();

  static Winograd problem(const Convolution& conv) {
    return {conv.batch, conv.in_channels, conv.out_channels, conv.window};
  }
  bool forward(const Convolution& conv, const T* input, const Layout*, auto... rest) const {
    return table.forward(problem(conv), input, rest...);
  }
  bool input_gradient(const Convolution& conv, auto... rest) const {
    return table.input_gradient(problem(conv), rest...);
  }
  bool weight_gradient(const Convolution& conv, const T* grad, const T* input, const Layout*,
                       Output weight_grad, Output bias_grad) const {
    if (!table.weight_gradient(problem(conv), grad, input, weight_grad)) return false;
    return bias_gradient(conv, grad, bias_grad), true;
  }
};

}  // namespace minitorch
