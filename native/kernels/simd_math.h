// The vocabulary of the table's elementwise formulas, on vectors. Each function is right to a few
// units in the last place, and treats infinities and NaN as the C library does.
#pragma once

#include "kernels/simd.h"

namespace minitorch::MT_ISA {

constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");

// c0 + x * (c1 + x * (c2 + ...))
template <class... Higher>
MT_INLINE Vec polynomial(Vec x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return polynomial(x, higher...) * x + lowest;
  }
}

// For functions too rare in training to deserve a vector form.
template <class... Vecs>
MT_INLINE Vec by_lane(auto function, Vecs... x) {
  Vec result{};
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = function(x[lane]...);
  return result;
}

MT_INLINE Vec abs(Vec x) { return (Vec)((Bits)x & 0x7fffffffu); }
MT_INLINE Vec copysign(Vec x, Vec sign) { return (Vec)((Bits)abs(x) | ((Bits)sign & 0x80000000u)); }

// NaN in either gives NaN.
MT_INLINE Vec maximum(Vec a, Vec b) { return a != a ? a : (a > b ? a : b); }
MT_INLINE Vec minimum(Vec a, Vec b) { return a != a ? a : (a < b ? a : b); }

// Halves go to the even neighbour. Floats from 2^23 on have no fraction.
MT_INLINE Vec round(Vec x) {
  return abs(x) < 0x1p23f ? copysign(abs(x) + 0x1p23f - 0x1p23f, x) : x;
}
MT_INLINE Vec floor(Vec x) { return round(x) > x ? round(x) - 1.0f : round(x); }
MT_INLINE Vec ceil(Vec x) { return -floor(-x); }
MT_INLINE Vec trunc(Vec x) { return copysign(floor(abs(x)), x); }

// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;

// e^r - 1 for |r| <= ln(2) / 2, by Taylor's series.
MT_INLINE Vec expm1_near_zero(Vec r) {
  return r + r * r * polynomial(r, 1 / 2.f, 1 / 6.f, 1 / 24.f, 1 / 120.f, 1 / 720.f, 1 / 5040.f);
}

// x = n ln 2 + r, so e^x = 2^n e^r.
MT_INLINE Vec exp(Vec x) {
  const Ints vanishes = x < -104.0f;  // computed as e^0, for an underflow is slow
  x = vanishes ? Vec{} : (x > 89.0f ? splat(89.0f) : x);
  const Vec shifted = x * 1.44269504f + 0x1.8p23f;  // n lands in the low bits
  const Vec n = shifted - 0x1.8p23f;
  const Vec power = 1.0f + expm1_near_zero(x - n * kLn2High - n * kLn2Low);
#if defined(__AVX512F__) && MT_LANES == 16
  return vanishes ? Vec{} : (Vec)_mm512_maskz_scalef_ps(0xffff, power, n);
#else
  // 2^n in two factors, since n may lie outside the range of an exponent.
  const Ints whole = (Ints)((Bits)shifted - (Bits)splat(0x1.8p23f)), half = whole >> 1;
  const Vec first = (Vec)((Bits)(half + 127) << 23),
            second = (Vec)((Bits)(whole - half + 127) << 23);
  return vanishes ? Vec{} : power * first * second;
#endif
}

MT_INLINE Vec expm1(Vec x) { return abs(x) < 0.34f ? expm1_near_zero(x) : exp(x) - 1.0f; }
MT_INLINE Vec sigmoid(Vec x) { return 1.0f / (1.0f + exp(-x)); }

MT_INLINE Vec tanh(Vec x) {
  const Vec grown = expm1(2.0f * (abs(x) > 10.0f ? splat(10.0f) : abs(x)));
  return copysign(grown / (grown + 2.0f), x);
}

// x = 2^n m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)).
MT_INLINE Vec log(Vec x) {
  const Ints subnormal = x < 0x1p-126f;
  const Bits bits = (Bits)(subnormal ? x * 0x1p23f : x);
  const Ints exponent = (Ints)(bits - (Bits)splat(0.70710678f)) >> 23;
  const Vec f = (Vec)(bits - ((Bits)exponent << 23)) - 1.0f;
  const Vec n = to_floats(exponent + (subnormal & -23));
  const Vec s = f / (f + 2.0f), s2 = s * s;
  const Vec rest = s2 * polynomial(s2, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f);
  const Vec finite = n * kLn2High + (f - (s * (f - rest) - n * kLn2Low));
  return x > 0.0f ? (x < kInfinity ? finite : x) : (x == 0.0f ? splat(-kInfinity) : splat(kNan));
}

// The second factor undoes the rounding of 1 + x.
MT_INLINE Vec log1p(Vec x) {
  const Vec sum = 1.0f + x;
  return ((sum == 1.0f) | (x == kInfinity)) ? x : log(sum) * (x / (sum - 1.0f));
}

// A minimax fit to erf(x) / x up to 3.92, from where on the nearest float is 1.
MT_INLINE Vec erf(Vec x) {
  const Vec x2 = x * x;
  const Vec above = polynomial(x2, 1.1283791f, 0.19040729f, 0.052748837f, 0.003765654f,
                               0.0002848838f, 2.050084e-06f);
  const Vec below =
      polynomial(x2, 1.f, 0.5020768f, 0.11410946f, 0.01496929f, 0.0011625449f, 3.809174e-05f);
  const Vec fit = abs(x) * above / below;
  return copysign(((abs(x) > 3.92f) | (fit > 1.0f)) ? splat(1.0f) : fit, x);
}

// sin(x + quarter_turns * pi / 2), for |x| small enough that three parts of pi / 2 reduce it.
MT_INLINE Vec turned_sine(Vec x, int quarter_turns) {
  const Vec n = round(x * 0.636619772f);
  const Vec r = x - n * 1.5703125f - n * 4.837512969970703125e-4f - n * 7.54978995489188216e-8f;
  const Vec r2 = r * r;
  const Vec sine = r + r * r2 * polynomial(r2, -1 / 6.f, 1 / 120.f, -1 / 5040.f, 1 / 362880.f);
  const Vec cosine =
      polynomial(r2, 1.f, -1 / 2.f, 1 / 24.f, -1 / 720.f, 1 / 40320.f, -1 / 3628800.f);
  const Ints quadrant = to_ints(n) + quarter_turns;
  const Vec magnitude = (quadrant & 1) != 0 ? cosine : sine;
  return (quadrant & 2) != 0 ? -magnitude : magnitude;
}

inline Vec sin(Vec x) {
  if (!any(~(abs(x) < 4096.0f))) return turned_sine(x, 0);
  return by_lane([](float v) { return __builtin_sinf(v); }, x);
}

inline Vec cos(Vec x) {
  if (!any(~(abs(x) < 4096.0f))) return turned_sine(x, 1);
  return by_lane([](float v) { return __builtin_cosf(v); }, x);
}

inline Vec tan(Vec x) {
  return by_lane([](float v) { return __builtin_tanf(v); }, x);
}

inline Vec atan2(Vec y, Vec x) {
  return by_lane([](float a, float b) { return __builtin_atan2f(a, b); }, y, x);
}

inline Vec hypot(Vec x, Vec y) {
  return by_lane([](float a, float b) { return __builtin_hypotf(a, b); }, x, y);
}

inline Vec fmod(Vec x, Vec y) {
  return by_lane([](float a, float b) { return __builtin_fmodf(a, b); }, x, y);
}

// These two follow Python: the remainder has the divisor's sign.
inline Vec remainder(Vec x, Vec y) {
  const Vec rest = fmod(x, y);
  return ((rest != 0.0f) & ((rest < 0.0f) != (y < 0.0f))) ? rest + y : rest;
}

inline Vec floor_divide(Vec x, Vec y) {
  const Vec rest = fmod(x, y), whole = round((x - rest) / y);
  const Vec quotient = ((rest != 0.0f) & ((rest < 0.0f) != (y < 0.0f))) ? whole - 1.0f : whole;
  return y == 0.0f ? x / y : (quotient == 0.0f ? copysign(quotient, x / y) : quotient);
}

// The exponent is nearly always one small constant.
inline Vec pow(Vec x, Vec exponent) {
  if (!any(exponent != 2.0f)) return x * x;
  if (!any(exponent != 1.0f)) return x;
  if (!any(exponent != 3.0f)) return x * x * x;
  if (!any(abs(exponent) != 0.5f)) {
    const Vec root = x == -kInfinity ? -x : abs(sqrt(x));
    return exponent > 0.0f ? root : 1.0f / root;
  }
  if (!any(exponent != -1.0f)) return 1.0f / x;
  return by_lane([](float a, float b) { return __builtin_powf(a, b); }, x, exponent);
}

}  // namespace minitorch::MT_ISA
