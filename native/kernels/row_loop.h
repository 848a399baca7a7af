// Loops along a plain row of floats, in which one body serves the whole vectors and the tail.
// Mark the function around them `flatten`, or the compiler may leave the body out of line.
#pragma once

#include <algorithm>

#include "kernels/simd.h"

namespace minitorch::MT_ISA {

// The place of one vector in a row. The tail has only `count` lanes; the others load as zero.
template <bool Tail>
struct RowPlace {
  int64_t column;
  int count;

  MT_INLINE Vec load(const float* row) const {
    return Tail ? load_first(row + column, count) : MT_ISA::load(row + column);
  }

  MT_INLINE Vec load_or(const float* row, float absent) const {
    return row ? load(row) : splat(absent);
  }

  MT_INLINE void store(float* row, Vec value, bool add = false) const {
    if (add) value += load(row);
    Tail ? store_first(row + column, value, count) : MT_ISA::store(row + column, value);
  }

  // `value`, with `filler` in the lanes past the row's end.
  MT_INLINE Vec padded(Vec value, float filler) const {
    return Tail ? (lane_numbers() < count ? value : splat(filler)) : value;
  }
};

// Calls body(place) on vectors that cover columns [begin, end).
template <class Body>
MT_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) body(RowPlace<false>{begin, kLanes});
  if (begin < end) body(RowPlace<true>{begin, static_cast<int>(end - begin)});
}

// The sum of term(place) along a row, in stretches so that rounding errors grow slowly.
template <class Term>
MT_INLINE float sum_along(int64_t columns, const Term& term) {
  constexpr int64_t kStretch = 64 * kLanes;
  Vec total{};
  for (int64_t begin = 0; begin < columns; begin += kStretch) {
    Vec sum{};
    for_each_vector(begin, std::min(begin + kStretch, columns),
                    [&](auto at) { sum += at.padded(term(at), 0); });
    total += sum;
  }
  return sum_lanes(total);
}

}  // namespace minitorch::MT_ISA
