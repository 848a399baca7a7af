// Transforms wait for memory and products do not. So the products fetch, a few cache lines at a
// time, what the transforms after them will read or write.
#pragma once

#include "kernels/winograd/transforms.h"

namespace minitorch::MT_ISA {

class Lookahead {
 public:
  Lookahead(const Layer& layer, const Scheme& scheme) : layer_(layer), scheme_(scheme) {}

  // All the blocks of these tiles.
  void add_tiles(const float* array, Side, Range tiles);
  void add_filters(const float* weight, Range source_blocks, Range target_blocks);

  // Spreads what has been added over this many steps.
  void pace(int64_t steps) { lines_per_step_ = ceil_div(lines_, steps > 0 ? steps : 1); }

  MT_INLINE void fetch(int64_t steps = 1) {
    for (int64_t left = steps * lines_per_step_; left > 0 && next_ < count_;) {
      Span& span = spans_[next_];
      for (; left > 0 && span.begin < span.end; --left, span.begin += kBlock) {
        __builtin_prefetch(span.begin, 0, 2);
      }
      if (span.begin >= span.end) ++next_;
    }
  }

 private:
  struct Span {
    const float *begin, *end;
  };
  static constexpr int kMostSpans = 512;  // any more are left to the CPU

  void add(const float* begin, const float* end);

  const Layer& layer_;
  const Scheme& scheme_;
  Span spans_[kMostSpans];
  int count_ = 0, next_ = 0;
  int64_t lines_ = 0, lines_per_step_ = 0;
};

}  // namespace minitorch::MT_ISA
