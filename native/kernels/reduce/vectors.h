// Whole and partial vectors along a strip.
#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/simd_math.h"

namespace minitorch::MT_ISA::reduce {

template <class T>
using Vector = VectorOf<T>;
template <class T>
constexpr int kCount = sizeof(Vec) / sizeof(T);

template <class T>
MT_INLINE Vector<T> repeated(T value) {
  return number<Vector<T>>(value);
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

// e^x for x <= 0, which is quicker than `exp`. x = n ln 2 + r, so e^x = 2^n e^r. The power of two
// is made too large by a constant factor, so that subnormal results come out too.
template <FloatVector V>
MT_INLINE V decay(V x) {
  const auto vanishes = x < kLeastPower<V>;  // computed as e^0, for an underflow is slow
  const Reduced<V> e(vanishes ? V{} : x);
  const V scale = (V)(e.whole(kExponentBias<V> + 64) << kFractionBits<V>);
  return vanishes ? V{} : (e.excess() * scale + scale) * 0x1p-64f;
}

}  // namespace minitorch::MT_ISA::reduce
