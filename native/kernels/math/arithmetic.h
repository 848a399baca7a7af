// Rounding, signs, polynomials and division, on vectors of floats or doubles.
#pragma once

#include "kernels/vectors.h"

namespace minitorch::MT_ISA {

constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");

// ---- How the two types differ ----

template <class V>
constexpr bool kIsSingle = std::is_same_v<V, Vec>;

template <class V>
constexpr LaneOf<V> by_type(double for_floats, double for_doubles) {
  return kIsSingle<V> ? for_floats : for_doubles;
}

template <class V>
using BitsOf = VectorOf<std::conditional_t<kIsSingle<V>, uint32_t, uint64_t>>;
template <class V>
constexpr int kFractionBits = kIsSingle<V> ? 23 : 52;
template <class V>
constexpr int kExponentBias = kIsSingle<V> ? 127 : 1023;
// From here on no number has a fraction.
template <class V>
constexpr LaneOf<V> kFirstWhole = by_type<V>(0x1p23, 0x1p52);
// Adding this rounds a number to a whole one, which lands in the low bits.
template <class V>
constexpr LaneOf<V> kRounderOf = 1.5 * kFirstWhole<V>;

// The C library's function of that name, for the lanes' type.
#define MT_LIBM(name)                           \
  []<class T>(T x, auto... others) -> T {       \
    if constexpr (sizeof(T) == 4)               \
      return __builtin_##name##f(x, others...); \
    else                                        \
      return __builtin_##name(x, others...);    \
  }

// ---- Arithmetic ----

// c0 + x * (c1 + x * (c2 + ...)). A long one goes in pairs, which halves its chain of latencies.
template <int kLeastGroup = 1, FloatVector V, class... Numbers>
MT_INLINE V polynomial(V x, Numbers... coefficients) {
  constexpr int kCount = sizeof...(coefficients), kGroup = kCount > 7 ? 2 : kLeastGroup;
  constexpr int kLast = (kCount - 1) / kGroup;
  const LaneOf<V> c[] = {LaneOf<V>(coefficients)..., 0};
  const auto group = [&](int i) __attribute__((always_inline)) -> V {
    return kGroup == 2 && 2 * i + 1 < kCount ? x * c[2 * i + 1] + c[2 * i] : c[kGroup * i] - V{};
  };
  const V power = kGroup == 2 ? x * x : x;
  V sum = group(kLast);
  unroll<kLast>([&](int i)
                    __attribute__((always_inline)) { sum = sum * power + group(kLast - 1 - i); });
  return sum;
}

template <FloatVector V>
MT_INLINE V abs(V x) {
  return (V)((BitsOf<V>)x & ~(BitsOf<V>)number<V>(-0.0));
}

template <FloatVector V>
MT_INLINE V copysign(V x, V sign) {
  return (V)((BitsOf<V>)abs(x) | ((BitsOf<V>)sign & (BitsOf<V>)number<V>(-0.0)));
}

// NaN in either gives NaN.
template <FloatVector V>
MT_INLINE V maximum(V a, V b) {
  return a != a ? a : (a > b ? a : b);
}

template <FloatVector V>
MT_INLINE V minimum(V a, V b) {
  return a != a ? a : (a < b ? a : b);
}

// These two keep NaN.
template <FloatVector V>
MT_INLINE V at_most(V x, LaneOf<V> limit) {
  return x > limit ? number<V>(limit) : x;
}

template <FloatVector V>
MT_INLINE V at_least(V x, LaneOf<V> limit) {
  return x < limit ? number<V>(limit) : x;
}

// Halves go to the even neighbour.
template <FloatVector V>
MT_INLINE V round(V x) {
  return abs(x) < kFirstWhole<V> ? copysign(abs(x) + kFirstWhole<V> - kFirstWhole<V>, x) : x;
}

template <FloatVector V>
MT_INLINE V floor(V x) {
  return round(x) > x ? round(x) - 1 : round(x);
}

template <FloatVector V>
MT_INLINE V ceil(V x) {
  return -floor(-x);
}

template <FloatVector V>
MT_INLINE V trunc(V x) {
  return copysign(floor(abs(x)), x);
}

template <std::same_as<Doubles> V>
MT_INLINE V sqrt(V x) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_maskz_sqrt_pd(0xff, x);
#elif defined(__AVX2__) && MT_LANES == 8
  return _mm256_sqrt_pd(x);
#else
  return by_lane(MT_LIBM(sqrt), x);
#endif
}

// Half of the digits, so that the product of two such numbers is exact.
template <FloatVector V>
MT_INLINE V leading_bits(V x) {
  return (V)((BitsOf<V>)x & (LaneOf<BitsOf<V>>(-1) << (kIsSingle<V> ? 12 : 27)));
}

// A constant as a sum, whose first part is so short that its products with exponents, and with
// `leading_bits`, are exact.
template <class V>
struct Parts {
  LaneOf<V> high, low;
};

template <class V>
constexpr Parts<V> kLn2 = {by_type<V>(0.693359375, 0x1.62e42feep-1),
                           by_type<V>(-2.12194440e-4, 0x1.a39ef35793c76p-33)};

// ---- Division ----

// While the quotient is short, its products with the divisor's halves are exact.
template <FloatVector V>
[[gnu::noinline, gnu::const]] V fmod(V x, V y) {
  const V size = abs(y), high = leading_bits(size), times = floor(abs(x) / size);
  if (any_lane(
          ~((times < by_type<V>(0x1p12, 0x1p26)) & (abs(x) + size < by_type<V>(1e38, 1e308))))) {
    if constexpr (kIsSingle<V>)
      return in_doubles(fmod<Doubles>, x, y);
    else
      return by_lane(MT_LIBM(fmod), x, y);
  }
  const V rest = abs(x) - times * high - times * (size - high);
  return copysign(rest < 0 ? rest + size : rest, x);
}

// These two follow Python: the remainder has the divisor's sign.
template <FloatVector V>
MT_INLINE V remainder(V x, V y) {
  const V rest = fmod(x, y);
  return ((rest != 0) & ((rest < 0) ^ (y < 0))) ? rest + y : rest;
}

template <FloatVector V>
MT_INLINE V floor_divide(V x, V y) {
  const V rest = fmod(x, y), whole = round((x - rest) / y);
  const V quotient = ((rest != 0) & ((rest < 0) ^ (y < 0))) ? whole - 1 : whole;
  return y == 0 ? x / y : (quotient == 0 ? copysign(quotient, x / y) : quotient);
}

}  // namespace minitorch::MT_ISA
