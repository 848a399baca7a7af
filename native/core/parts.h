// How a step's work is cut into parts, so that a chain can take each part through several steps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

namespace minitorch {

// The stretch [begin, end) of a whole that measures `count`.
struct Part {
  // The same share of `rows`, which `count` divides.
  std::pair<int64_t, int64_t> of(int64_t rows) const {
    const int64_t each = rows / count;
    return {begin * each, end * each};
  }

  int64_t begin, end, count;
};

// The first `bytes` of some memory as `count` equal bands: each share of a step's rows touches only
// that share of the bands. This still holds if the place starts up to `slack` bytes further on.
struct Bands {
  // For nested loops, the innermost first, that touch elements up to `reach`.
  template <class Loops, class StrideOf>
  static Bands of(const Loops& loops, const StrideOf& stride_of, int64_t reach, int itemsize) {
    Bands found;
    int64_t outer = 0;
    for (auto loop = loops.rbegin(); loop != loops.rend() && reach > 0; ++loop) {
      if (loop->size == 1) continue;
      const int64_t stride = stride_of(*loop), count = found.count * loop->size;
      reach -= (loop->size - 1) * stride;
      if (stride < reach || (outer && stride * loop->size != outer)) break;
      found = {count, count * stride * itemsize, (stride - reach) * itemsize}, outer = stride;
    }
    return found;
  }

  // The bands that both keep to.
  Bands with(const Bands& other) const {
    if (bytes != other.bytes) return {};
    return {std::gcd(count, other.count), bytes, std::min(slack, other.slack)};
  }

  int64_t count = 1, bytes = 0, slack = 0;
};

// Covers the turns [begin, end) of nested loops, the innermost first, with boxes. It calls
// visit(first turn, top, size): the loops inside `top` run whole, and `top` runs `size` times.
template <class Loops, class Visit>
void for_each_box(const Loops& loops, int64_t begin, int64_t end, const Visit& visit) {
  while (begin < end) {
    size_t top = 0;
    int64_t inner = 1;
    for (; top + 1 < loops.size(); inner *= loops[top++].size) {
      const int64_t whole = inner * loops[top].size;
      if (end - begin < whole || begin % whole) break;
    }
    const int64_t left = loops[top].size - begin / inner % loops[top].size;
    const int64_t size = std::min((end - begin) / inner, left);
    visit(begin, top, size);
    begin += size * inner;
  }
}

// Calls visit(loop, its index) for the loops that have advanced by this turn.
template <class Loops, class Visit>
void for_each_index(const Loops& loops, int64_t turn, const Visit& visit) {
  for (auto loop = loops.begin(); turn; turn /= loop++->size) visit(*loop, turn % loop->size);
}

}  // namespace minitorch
