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

// The same in float64, where only results below 1e-307 are given up.
struct DoubleExponential {
  Doubles whole, rest;

  // For x up to 709. x = n ln 2 + r, so e^x = 2^n e^r, with Taylor's series for the latter.
  MT_INLINE explicit DoubleExponential(Doubles x) {
    constexpr double kRounder = kRounderOf<Doubles> + kExponentBias<Doubles>;
    const auto vanishes = x < -708.0;
    x = vanishes ? Doubles{} : x;
    const Doubles shifted = x * 0x1.71547652b82fep0 + kRounder, n = shifted - kRounder;
    const Doubles r = x - n * kLn2<Doubles>.high - n * kLn2<Doubles>.low;
    double coefficient = 1 / 6227020800.0;  // of the 13th power
    Doubles series = number<Doubles>(coefficient);
    unroll<11>([&](int i) __attribute__((always_inline)) {
      series = series * r + (coefficient *= 13 - i);
    });
    whole = vanishes ? Doubles{} : (Doubles)((BitsOf<Doubles>)shifted << 52);
    rest = series * r * r + r;
  }
};

MT_INLINE Doubles quick_exp(Doubles x) {
  const DoubleExponential e(x);
  return e.whole * e.rest + e.whole;
}

MT_INLINE Doubles quick_sigmoid(Doubles x) {
  const Doubles small = quick_exp(-abs(x));
  return (x < 0.0 ? small : number<Doubles>(1)) / (1.0 + small);
}

MT_INLINE Doubles quick_tanh(Doubles x) {
  const DoubleExponential e(-2.0 * abs(x));
  const Doubles shortfall = e.whole * e.rest + (e.whole - 1.0),
                size = -shortfall / (shortfall + 2.0);
  return x > 0.0 ? size : x < 0.0 ? -size : x;
}

}  // namespace minitorch::MT_ISA
