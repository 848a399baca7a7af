// The functions of the table's elementwise formulas. The arguments of a call have one type.
#pragma once

#include "numbers.cuh"

namespace minitorch::vocabulary {

using ::atan2, ::copysign, ::cos, ::cosh, ::erf, ::erfc, ::exp, ::expm1, ::hypot, ::log, ::log10,
    ::log1p, ::log2, ::sin, ::sinh, ::sqrt, ::tan, ::tanh;

// e^-x would overflow while the result is still above zero.
template <class T>
MT_DEVICE T sigmoid(T x) {
  const T small = exp(-::fabs(x));
  return (x < 0 ? small : T{1}) / (1 + small);
}

template <class T>
MT_DEVICE T normal_cdf(T x) {
  return erfc(x * T(-0.7071067811865476)) / 2;
}

template <class T>
MT_DEVICE T abs(T x) {
  if constexpr (kIsFloat<T>) return ::fabs(x);
  return x < T{0} ? T(0 - uint64(x)) : x;
}

// NaN in either gives NaN.
template <class T>
MT_DEVICE T maximum(T a, T b) {
  return a != a || a > b ? a : b;
}

template <class T>
MT_DEVICE T minimum(T a, T b) {
  return a != a || a < b ? a : b;
}

// Halves go to the even neighbour.
template <class T>
MT_DEVICE T round(T x) {
  if constexpr (kIsFloat<T>) return ::rint(x);
  return x;
}

template <class T>
MT_DEVICE T floor(T x) {
  if constexpr (kIsFloat<T>) return ::floor(x);
  return x;
}

template <class T>
MT_DEVICE T ceil(T x) {
  if constexpr (kIsFloat<T>) return ::ceil(x);
  return x;
}

template <class T>
MT_DEVICE T trunc(T x) {
  if constexpr (kIsFloat<T>) return ::trunc(x);
  return x;
}

// C++ leaves an integer's division by 0 undefined, and the lowest one's by -1.
template <class T>
MT_DEVICE T fmod(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return ::fmod(x, y);
  } else {
    return y == T{0} || int64{y} == -1 ? T{0} : T(x % y);
  }
}

// These two follow Python: the remainder has the divisor's sign.
template <class T>
MT_DEVICE T remainder(T x, T y) {
  const T rest = fmod(x, y);
  return rest != T{0} && (rest < T{0}) != (y < T{0}) ? T(rest + y) : rest;
}

template <class T>
MT_DEVICE T floor_divide(T x, T y) {
  const T rest = fmod(x, y);
  const bool goes_down = rest != T{0} && (rest < T{0}) != (y < T{0});
  if constexpr (kIsFloat<T>) {
    const T quotient = round((x - rest) / y) - goes_down;
    return y == 0 ? x / y : quotient == 0 ? copysign(quotient, x / y) : quotient;
  } else {
    return y == T{0} ? T{0} : int64{y} == -1 ? T(0 - uint64(x)) : T(x / y - goes_down);
  }
}

template <class T, class Count>
MT_DEVICE T by_squaring(T base, Count count) {
  T power = 1;
  for (; count; count >>= 1, base *= base) {
    if (count & 1) power *= base;
  }
  return power;
}

template <class T>
MT_DEVICE T pow(T x, T exponent) {
  if constexpr (kIsFloat<T>) {
    return ::pow(x, exponent);
  } else {
    // Of the integers, only 1 and -1 have a whole reciprocal.
    if (exponent < T{0}) return abs(x) != T{1} ? T{0} : exponent & 1 ? x : T{1};
    return T(by_squaring(uint64(x), uint64(exponent)));
  }
}

// For an exponent that all elements share. CUDA's pow is slow, and may miss a whole power.
template <class T>
MT_DEVICE T pow_of_number(T x, T exponent) {
  if constexpr (kIsFloat<T>) {
    if (exponent == 2) return x * x;
    if (exponent == T(0.5) && x > 0) return sqrt(x);
    if (abs(exponent) <= 10 && exponent == trunc(exponent)) {
      const T power = by_squaring(x, unsigned(abs(exponent)));
      return exponent < 0 ? 1 / power : power;
    }
  }
  return pow(x, exponent);
}

}  // namespace minitorch::vocabulary
