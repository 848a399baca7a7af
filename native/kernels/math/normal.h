// The normal distribution.
#pragma once

#include "kernels/math/exponentials.h"

namespace minitorch::MT_ISA {

// e^(-x^2 / 2). Rounding x^2 costs more accuracy than this short way to a float's power does.
template <FloatVector V>
MT_INLINE V bell(V x) {
  if constexpr (kIsSingle<V>) {
    // 2^(n + 32) is never subnormal, and the minimax fit to 2^fraction takes the 32 back.
    constexpr float kRounder = kRounderOf<V> + 127 + 32, k = 0x1p-32f;
    const V size = at_most(abs(x), 14.5f), power = size * size * -0.72134752f;
    const V shifted = power + kRounder, fraction = power - (shifted - kRounder);
    return (V)((Bits)shifted << 23) * polynomial(fraction, k, k * 0.69314721, k * 0.24022648,
                                                 k * 0.05550329, k * 0.0096183733, k * 0.0013399848,
                                                 k * 0.00015370705);
  } else {
    return exp(-0.5 * x * x);
  }
}

// A fit to erfc(x) e^(x^2), from 0 to where erfc vanishes.
MT_INLINE Doubles scaled_erfc(Doubles x) {
  x = at_most(x, 27.5);
  return polynomial(x, 1, 2.188857192671685, 2.370342588454082, 1.630746508110759,
                    0.7777659457919154, 0.2655833857706096, 0.06491966702733241,
                    0.010991153601189982, 0.0011783116072914118, 6.181906767990375e-05) /
         polynomial(x, 1, 3.3172363597671892, 5.113442989147592, 4.835665467483209,
                    3.1161873964097047, 1.4350434820567697, 0.4804201689532048, 0.11611136516172503,
                    0.019536098251983814, 0.002088502945858925, 0.00010957144456898697);
}

template <FloatVector V>
MT_INLINE V erfc(V x) {
  const V size = at_most(abs(x), 28), high = leading_bits(size);
  V tail = exp_of_sum(-high * high, (high - size) * (high + size));
  if constexpr (kIsSingle<V>) {
    tail *= in_doubles([](Doubles wide) { return scaled_erfc(wide); }, size);
  } else {
    tail *= scaled_erfc(size);
  }
  return x < 0 ? 2 - tail : tail;
}

// Minimax fits to erf(x) / x: for floats up to 3.92, from where on the nearest is 1.
template <FloatVector V>
MT_INLINE V erf(V x) {
  const V size = abs(x), x2 = x * x;
  if constexpr (kIsSingle<V>) {
    const V above =
        polynomial(x2, 1.1283791, 0.19040729, 0.052748837, 0.003765654, 0.0002848838, 2.050084e-06);
    const V below =
        polynomial(x2, 1, 0.5020768, 0.11410946, 0.01496929, 0.0011625449, 3.809174e-05);
    const V fit = size * above / below;
    return copysign(((size > 3.92f) | (fit > 1)) ? number<V>(1) : fit, x);
  } else {
    const V fit =
        polynomial(x2, 1.1283791670955126, -0.37612638903183515, 0.1128379167094405,
                   -0.026866170643090832, 0.005223977605955977, -0.0008548325921832884,
                   0.00012055293361789941, -1.4924708324571507e-05, 1.6447084274239356e-06,
                   -1.6205964194101388e-07, 1.3709519207384055e-08, -7.77682913736281e-10);
    const Reduced<V> e(-at_most(x2, 40));
    return copysign(size < 1 ? size * fit : 1 - scaled_erfc(size) * e.scaled(1 + e.excess()), x);
  }
}

// The tail is a minimax fit times the bell.
template <FloatVector V>
MT_INLINE V normal_cdf(V x) {
  V tail = bell(x);
  if constexpr (kIsSingle<V>) {
    const V size = at_most(abs(x), 14.5f);
    tail *= polynomial(size, 0.5, 0.43759665, 0.18269138, 0.04044223, 0.004085663) /
            polynomial(size, 1, 1.6730782, 1.200302, 0.46802822, 0.10138021, 0.0102411155);
  } else {
    tail *= 0.5 * scaled_erfc(abs(x) * 0.7071067811865476);
  }
  return x < 0 ? tail : 1 - tail;
}

}  // namespace minitorch::MT_ISA
