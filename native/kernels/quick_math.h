// Functions for kernels that spend much of their time on them, in half the instructions of
// simd_math.h's. They give up a little accuracy, most of it where the result no longer matters:
// the relative error of quick_exp is about (3 + |x|) * 1e-7. NaN still gives NaN.
#pragma once

#include "kernels/simd_math.h"

namespace minitorch::MT_ISA {

// e^x = whole * (1 + rest), where `whole` is a power of two, or zero from x = -88 down.
struct Exponential {
  Vec whole, rest;

  // For x up to 88.
  MT_INLINE explicit Exponential(Vec x) {
    constexpr float kRounder = 0x1.8p23f + 127;  // leaves a biased exponent in the low bits
    const Vec power = (x < -88.0f ? splat(-88.0f) : x) * 1.44269504f;
    const Vec shifted = power + kRounder, fraction = power - (shifted - kRounder);
    whole = (Vec)((Bits)shifted << 23);
    // A minimax fit to 2^fraction - 1.
    rest = fraction * polynomial(fraction, 0.693147144f, 0.240223513f, 0.0555050021f,
                                 0.00966624542f, 0.00133335385f);
  }
};

// For x up to 88.
MT_INLINE Vec quick_exp(Vec x) {
  const Exponential e(x);
  return e.whole * e.rest + e.whole;
}

MT_INLINE Vec quick_sigmoid(Vec x) {
  return 1.0f / (1.0f + quick_exp(x < -88.0f ? splat(88.0f) : -x));
}

MT_INLINE Vec quick_tanh(Vec x) {
  const Exponential e(-2.0f * abs(x));
  const Vec shortfall = e.whole * e.rest + (e.whole - 1.0f);
  return copysign(shortfall / (shortfall + 2.0f), x);
}

}  // namespace minitorch::MT_ISA
