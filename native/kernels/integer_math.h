// The vocabulary of the table's elementwise formulas, on vectors of integers and of bools.
#pragma once

#include "kernels/vectors.h"

namespace minitorch::MT_ISA {

// Unsigned, so that arithmetic wraps around.
using Longs = VectorOf<uint64_t>;
using Words = VectorOf<uint32_t>;
// Each is 0 or 1.
using Truths = VectorOf<uint8_t>;

template <class V>
concept WholeVector = std::is_same_v<V, Longs> || std::is_same_v<V, Words>;
template <class V>
concept IntegerVector = WholeVector<V> || std::is_same_v<V, Truths>;

// What a comparison looks at.
template <class V>
MT_INLINE auto ordered(V x) {
  if constexpr (WholeVector<V>) {
    return (VectorOf<std::make_signed_t<LaneOf<V>>>)x;
  } else {
    return x;
  }
}

template <IntegerVector V>
MT_INLINE V invert(V x) {
  return WholeVector<V> ? ~x : x ^ 1;
}

template <IntegerVector V>
MT_INLINE V maximum(V a, V b) {
  return ordered(a) > ordered(b) ? a : b;
}

template <IntegerVector V>
MT_INLINE V minimum(V a, V b) {
  return ordered(a) < ordered(b) ? a : b;
}

template <WholeVector V>
MT_INLINE V abs(V x) {
  return ordered(x) < 0 ? -x : x;
}

template <WholeVector V>
MT_INLINE V floor(V x) {
  return x;
}

template <WholeVector V>
MT_INLINE V ceil(V x) {
  return x;
}

template <WholeVector V>
MT_INLINE V trunc(V x) {
  return x;
}

template <WholeVector V>
MT_INLINE V round(V x) {
  return x;
}

// Of the integers, only 1 and -1 have a whole reciprocal.
template <WholeVector V>
inline V pow(V x, V exponent) {
  const auto is_negative = ordered(exponent) < 0;
  V power = (is_negative & (abs(x) != 1)) ? V{} : number<V>(1);
  for (V rest = is_negative ? exponent & 1 : exponent; any_lane(rest != 0); rest >>= 1) {
    power = (rest & 1) != 0 ? power * x : power;
    x *= x;
  }
  return power;
}

// Towards zero. The CPU would trap at 0, which the step has refused but which pads a tail, and at
// the least number over -1.
template <WholeVector V>
inline V quotient(V x, V y) {
  const auto divide = []<class T>(T a, T b) -> T {
    using Signed = std::make_signed_t<T>;
    return b == 0 || Signed(b) == -1 ? -a : Signed(a) / Signed(b);
  };
  return by_lane(divide, x, y);
}

template <WholeVector V>
MT_INLINE V fmod(V x, V y) {
  return x - quotient(x, y) * y;
}

// These two follow Python: the remainder has the divisor's sign.
template <WholeVector V>
MT_INLINE V remainder(V x, V y) {
  const V rest = fmod(x, y);
  return ((rest != 0) & (ordered(rest ^ y) < 0)) ? rest + y : rest;
}

template <WholeVector V>
MT_INLINE V floor_divide(V x, V y) {
  const V whole = quotient(x, y), rest = x - whole * y;
  return ((rest != 0) & (ordered(rest ^ y) < 0)) ? whole - 1 : whole;
}

}  // namespace minitorch::MT_ISA
