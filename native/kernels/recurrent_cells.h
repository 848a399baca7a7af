// The equations of each recurrent cell, on one vector of hidden units.
//
// forward takes the gates' two halves, x = w_ih input + b_ih and h = w_hh state[0] + b_hh,
// advances `state` and fills `saved`.
// backward takes `saved` and the state before the step, and writes the gradients of x and h.
// It turns `grad`, of the new state, into that of the old one, leaving out the way through w_hh.
// Where the halves are only ever summed (kSumsHalves), their gradients are one and the same.
#pragma once

#include "kernels/quick_math.h"
#include "kernels/recurrent.h"

namespace minitorch::MT_ISA {

template <class V>
MT_INLINE V sigmoid_slope(V result) {
  return result * (1 - result);
}
template <class V>
MT_INLINE V tanh_slope(V result) {
  return 1 - result * result;
}

struct Lstm {
  static constexpr CellSizes kSizes = sizes_of(CellKind::lstm);
  static constexpr bool kSumsHalves = true;

  template <class V>
  MT_INLINE static void forward(const V* x, const V* h, V* state, V* saved) {
    const V input = saved[0] = quick_sigmoid(x[0] + h[0]);
    const V forget = saved[1] = quick_sigmoid(x[1] + h[1]);
    const V candidate = saved[2] = quick_tanh(x[2] + h[2]);
    const V output = saved[3] = quick_sigmoid(x[3] + h[3]);
    state[1] = forget * state[1] + input * candidate;
    state[0] = output * quick_tanh(state[1]);
  }

  template <class V>
  MT_INLINE static void backward(const V* saved, const V* state, V* grad, V* x, V*) {
    const V input = saved[0], forget = saved[1], candidate = saved[2], output = saved[3];
    const V squashed = quick_tanh(forget * state[1] + input * candidate);
    const V grad_c = grad[1] + grad[0] * output * tanh_slope(squashed);
    x[0] = grad_c * candidate * sigmoid_slope(input);
    x[1] = grad_c * state[1] * sigmoid_slope(forget);
    x[2] = grad_c * input * tanh_slope(candidate);
    x[3] = grad[0] * squashed * sigmoid_slope(output);
    grad[0] = V{};
    grad[1] = grad_c * forget;
  }
};

struct Gru {
  static constexpr CellSizes kSizes = sizes_of(CellKind::gru);
  static constexpr bool kSumsHalves = false;

  template <class V>
  MT_INLINE static void forward(const V* x, const V* h, V* state, V* saved) {
    const V reset = saved[0] = quick_sigmoid(x[0] + h[0]);
    const V update = saved[1] = quick_sigmoid(x[1] + h[1]);
    const V candidate = saved[2] = quick_tanh(x[2] + reset * h[2]);
    saved[3] = h[2];
    state[0] = candidate + update * (state[0] - candidate);
  }

  template <class V>
  MT_INLINE static void backward(const V* saved, const V* state, V* grad, V* x, V* h) {
    const V reset = saved[0], update = saved[1], candidate = saved[2];
    x[2] = grad[0] * (1 - update) * tanh_slope(candidate);
    h[2] = x[2] * reset;
    h[1] = x[1] = grad[0] * (state[0] - candidate) * sigmoid_slope(update);
    h[0] = x[0] = x[2] * saved[3] * sigmoid_slope(reset);
    grad[0] *= update;
  }
};

template <CellKind Kind>
struct Elman {
  static constexpr CellSizes kSizes = sizes_of(Kind);
  static constexpr bool kSumsHalves = true;
  static constexpr bool kTanh = Kind == CellKind::rnn_tanh;

  template <class V>
  MT_INLINE static void forward(const V* x, const V* h, V* state, V* saved) {
    state[0] = saved[0] = kTanh ? quick_tanh(x[0] + h[0]) : (x[0] + h[0] <= 0 ? V{} : x[0] + h[0]);
  }

  template <class V>
  MT_INLINE static void backward(const V* saved, const V*, V* grad, V* x, V*) {
    x[0] = kTanh ? grad[0] * tanh_slope(saved[0]) : (saved[0] <= 0 ? V{} : grad[0]);
    grad[0] = V{};
  }
};

}  // namespace minitorch::MT_ISA
