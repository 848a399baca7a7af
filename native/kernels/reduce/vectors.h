// A register of any element type.
#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/simd_math.h"

namespace minitorch::MT_ISA::reduce {

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(Vec))));
};
template <class T>
using Vector = typename VectorOf<T>::type;
template <class T>
constexpr int kCount = sizeof(Vec) / sizeof(T);

template <class T>
MT_INLINE Vector<T> repeated(T value) {
  return value - Vector<T>{};
}

// Stands for the count of a vector that has all its lanes.
struct Whole {};

template <class T>
MT_INLINE Vector<T> read(const T* from, Whole = {}) {
  Vector<T> value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
MT_INLINE Vector<T> read(const T* from, int count) {
  if constexpr (sizeof(T) == 1) {
    Vector<T> value{};
    std::memcpy(&value, from, count);
    return value;
  } else {
#if defined(__AVX2__)
    return (Vector<T>)load_first(reinterpret_cast<const float*>(from), count * (sizeof(T) / 4));
#else
    if (count == kCount<T>) return read(from);
    Vector<T> value{};
    for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
    return value;
#endif
  }
}

template <class T>
MT_INLINE void write(T* to, Vector<T> value, Whole = {}) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
MT_INLINE void write(T* to, Vector<T> value, int count) {
  unroll<kCount<T> - 1>([&](auto lane) {
    if (lane < count) to[lane] = value[int(lane)];
  });
}

// Calls body(first, count) on vectors that cover [0, size). Only the last may not be whole.
template <class T, class Body>
MT_INLINE void for_each_vector(int size, const Body& body) {
  int first = 0;
  for (; first + kCount<T> <= size; first += kCount<T>) body(first, Whole{});
  if (first < size) body(first, size - first);
}

// `value` in the first `count` lanes, and `filler` in the others.
template <class T>
MT_INLINE Vector<T> padded(Vector<T> value, int count, Vector<T> filler) {
  using Lane = std::conditional_t<sizeof(T) == 1, int8_t,
                                  std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Vector<Lane>{I...} < Lane(count) ? value : filler;
  }(std::make_integer_sequence<int, kCount<T>>{});
}

// Merges the lanes pairwise.
template <class T, class Merge, int Span = sizeof(Vec) / 2>
MT_INLINE T merge_lanes(Vector<T> x) {
  if constexpr (Span < sizeof(T)) {
    return x[0];
  } else if constexpr (Span < 4) {
    return merge_lanes<T, Merge, Span / 2>(Merge::of(x, (Vector<T>)((Bits)x >> 8 * Span)));
  } else {
    const Vec partners = shuffle<partner_lane<Span / 4>>((Vec)x, (Vec)x);
    return merge_lanes<T, Merge, Span / 2>(Merge::of(x, (Vector<T>)partners));
  }
}

MT_INLINE Vec magnitude(Vec x) { return abs(x); }
MT_INLINE Vector<double> magnitude(Vector<double> x) {
  return (Vector<double>)((Vector<int64_t>)x & INT64_MAX);
}

// e^x for x <= 0, which is quicker than `exp`. x = n ln 2 + r, so e^x = 2^n e^r. The power of two
// is made too large by a constant factor, so that subnormal results come out too.
MT_INLINE Vec decay(Vec x) {
  constexpr float kRounder = 0x1.8p23f + 127 + 64;  // leaves that exponent in the low bits
  const Ints vanishes = x < -104.0f;                // computed as e^0, for an underflow is slow
  x = vanishes ? Vec{} : x;
  const Vec shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
  const Vec scale = (Vec)((Bits)shifted << 23), r = x - n * kLn2High - n * kLn2Low;
  return vanishes ? Vec{} : (expm1_near_zero(r) * scale + scale) * 0x1p-64f;
}

MT_INLINE Vector<double> decay(Vector<double> x) {
  using Doubles = Vector<double>;
  constexpr double kRounder = 0x1.8p52 + 1023 + 64;
  const auto vanishes = x < -746.0;
  x = vanishes ? Doubles{} : x;
  const Doubles shifted = x * 1.4426950408889634 + kRounder, n = shifted - kRounder;
  const Doubles scale = (Doubles)((Vector<uint64_t>)shifted << 52);
  const Doubles r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33, r2 = r * r;
  Doubles even = repeated(1 / 479001600.), odd = repeated(1 / 6227020800.);  // Taylor's terms
  unroll<5>([&](auto i) {
    constexpr double kFactorials[] = {3628800, 39916800, 40320, 362880, 720, 5040, 24, 120, 2, 6};
    even = even * r2 + 1 / kFactorials[2 * i], odd = odd * r2 + 1 / kFactorials[2 * i + 1];
  });
  return vanishes ? Doubles{} : ((r + r2 * (even + r * odd)) * scale + scale) * 0x1p-64;
}

}  // namespace minitorch::MT_ISA::reduce
