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

// e^x, or half of it. x = n ln 2 + r, so e^x = 2^n e^r.
template <bool kHalved = false>
MT_INLINE Vec exp(Vec x) {
  const Ints vanishes = x < -104.0f;  // computed as e^0, for an underflow is slow
  x = vanishes ? Vec{} : (x > 90.0f ? splat(90.0f) : x);
  const Vec shifted = x * 1.44269504f + 0x1.8p23f;  // n lands in the low bits
  const Vec n = shifted - 0x1.8p23f;
  const Vec power =
      (1.0f + expm1_near_zero(x - n * kLn2High - n * kLn2Low)) * (kHalved ? 0.5f : 1.0f);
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

MT_INLINE Vec expm1(Vec x) {
  return copysign(abs(x) < 0.34f ? expm1_near_zero(x) : exp(x) - 1.0f, x);
}

// e^-x would overflow while the result is still above zero.
MT_INLINE Vec sigmoid(Vec x) {
  const Vec small = exp(-abs(x));
  return (x < 0.0f ? small : splat(1.0f)) / (1.0f + small);
}

// Near zero, a minimax fit.
MT_INLINE Vec tanh(Vec x) {
  const Vec size = abs(x), x2 = x * x;
  const Vec fit =
      polynomial(x2, -0.33333284f, 0.13331491f, -0.053743463f, 0.020650467f, -0.005716903f);
  const Vec far = 1.0f - 2.0f / (exp(2.0f * (size > 10.0f ? splat(10.0f) : size)) + 1.0f);
  return copysign(size < 0.625f ? size + size * x2 * fit : far, x);
}

// Both are finite a little beyond where e^x overflows.
MT_INLINE Vec cosh(Vec x) {
  const Vec half = exp<true>(abs(x));
  return half + 0.25f / half;
}

MT_INLINE Vec sinh(Vec x) {
  const Vec half = exp<true>(abs(x)), x2 = x * x;
  const Vec series = polynomial(x2, 1 / 6.f, 1 / 120.f, 1 / 5040.f, 1 / 362880.f, 1 / 39916800.f);
  return copysign(x2 < 1.0f ? x + x * x2 * series : half - 0.25f / half, x);
}

// A constant as the sum of two floats, the first so short that its products with exponents, and
// with `leading_bits`, are exact.
struct Parts {
  float high, low;
};

MT_INLINE Vec leading_bits(Vec x) { return (Vec)((Bits)x & 0xfffff000u); }

// x = 2^n (1 + f) with f near 0, and ln(1 + f) = 2 atanh(f / (f + 2)) = f - shortfall.
class Logarithm {
 public:
  MT_INLINE explicit Logarithm(Vec x) : x_(x) {
    const Ints subnormal = x < 0x1p-126f;
    const Bits bits = (Bits)(subnormal ? x * 0x1p23f : x);
    const Ints exponent = (Ints)(bits - (Bits)splat(0.70710678f)) >> 23;
    f_ = (Vec)(bits - ((Bits)exponent << 23)) - 1.0f;
    n_ = to_floats(exponent + (subnormal & -23));
    const Vec s = f_ / (f_ + 2.0f), s2 = s * s;
    shortfall_ = s * (f_ - s2 * polynomial(s2, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f));
  }

  MT_INLINE Vec natural() const {
    return within_domain(n_ * kLn2High + (f_ - (shortfall_ - n_ * kLn2Low)));
  }

  // To the base in which 2 and e have these logarithms. A power of that base gives a whole number.
  MT_INLINE Vec to_base(Parts of_two, Parts of_e) const {
    const Vec high = leading_bits(f_), low = f_ - high - shortfall_;
    const Vec small = n_ * of_two.low + (high + low) * of_e.low + low * of_e.high;
    return within_domain(small + high * of_e.high + n_ * of_two.high);
  }

 private:
  MT_INLINE Vec within_domain(Vec finite) const {
    const Vec outside = x_ == 0.0f ? splat(-kInfinity) : splat(kNan);
    return x_ > 0.0f ? (x_ < kInfinity ? finite : x_) : outside;
  }

  Vec x_, n_, f_, shortfall_;
};

MT_INLINE Vec log(Vec x) { return Logarithm(x).natural(); }

MT_INLINE Vec log2(Vec x) {
  return Logarithm(x).to_base({1.0f, 0.0f}, {1.44287109375f, -1.7605285e-4f});
}

MT_INLINE Vec log10(Vec x) {
  return Logarithm(x).to_base({0.301025390625f, 4.605039e-6f}, {0.434326171875f, -3.168997e-5f});
}

// The second term undoes the rounding of 1 + x.
MT_INLINE Vec log1p(Vec x) {
  const Vec sum = 1.0f + x;
  const Vec lost = ((sum > 0.0f) & (sum < kInfinity)) ? (x - (sum - 1.0f)) / sum : Vec{};
  return sum == 1.0f ? x : log(sum) + lost;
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

inline Vec erfc(Vec x) {
  return by_lane([](float v) { return __builtin_erfcf(v); }, x);
}

// A minimax fit to the tail over e^(-x^2 / 2), up to where the tail vanishes.
MT_INLINE Vec normal_cdf(Vec x) {
  const Vec size = abs(x) < 14.5f ? abs(x) : splat(14.5f);
  const Vec above = polynomial(size, 0.5f, 0.43759665f, 0.18269138f, 0.04044223f, 0.004085663f);
  const Vec below =
      polynomial(size, 1.f, 1.6730782f, 1.200302f, 0.46802822f, 0.10138021f, 0.0102411155f);
  const Vec tail = above / below * exp(-0.5f * x * x);
  return x < 0.0f ? tail : 1.0f - tail;
}

// sin(x + quarter_turns * pi / 2), for |x| small enough that four parts of pi / 2 reduce it.
MT_INLINE Vec turned_sine(Vec x, int quarter_turns) {
  const Vec n = round(x * 0.636619772f);
  const Vec r = x - n * 0x1.92p0f - n * 0x1.fb4p-12f - n * 0x1.444p-24f - n * 0x1.68c234p-39f;
  const Vec r2 = r * r;
  const Vec sine = r + r * r2 * polynomial(r2, -1 / 6.f, 1 / 120.f, -1 / 5040.f, 1 / 362880.f);
  const Vec cosine =
      polynomial(r2, 1.f, -1 / 2.f, 1 / 24.f, -1 / 720.f, 1 / 40320.f, -1 / 3628800.f);
  const Ints quadrant = to_ints(n) + quarter_turns;
  const Vec magnitude = (quadrant & 1) != 0 ? cosine : sine;
  return (quadrant & 2) != 0 ? -magnitude : magnitude;
}

inline Vec sin(Vec x) {
  if (!any(~(abs(x) < 4096.0f))) return x == 0.0f ? x : turned_sine(x, 0);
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
