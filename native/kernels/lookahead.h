// Most passes wait for memory, and products do not. So a product fetches, a few cache lines at a
// time, what will be read or written after it.
#pragma once

#include "kernels/common.h"

namespace minitorch {

class Lookahead {
 public:
  [[gnu::always_inline]] void add(const void* first, const void* stop) {
    const char *begin = static_cast<const char*>(first), *end = static_cast<const char*>(stop);
    Span* last = count_ > next_ ? &spans_[count_ - 1] : nullptr;
    if (last && last->begin <= begin && begin <= last->end) {
      if (end <= last->end) return;
      lines_ += ceil_div(end - last->end, kLineBytes);
      last->end = end;
    } else if (begin < end && count_ < kMostSpans) {
      lines_ += ceil_div(end - begin, kLineBytes);
      spans_[count_++] = {begin, end};
    }
  }

  // Spreads what has been added over this many steps.
  [[gnu::always_inline]] void pace(int64_t steps) {
    lines_per_step_ = ceil_div(lines_, steps > 0 ? steps : 1);
  }

  [[gnu::always_inline]] void fetch(int64_t steps = 1) {
    for (int64_t left = steps * lines_per_step_; left > 0 && next_ < count_;) {
      Span& span = spans_[next_];
      for (; left > 0 && span.begin < span.end; --left, span.begin += kLineBytes) {
        __builtin_prefetch(span.begin, 0, 2);
      }
      if (span.begin >= span.end) ++next_;
    }
  }

 protected:
  struct Span {
    const char *begin, *end;
  };
  static constexpr int kLineBytes = 64;
  static constexpr int kMostSpans = 512;  // any more are left to the CPU

  Span spans_[kMostSpans];
  int count_ = 0, next_ = 0;
  int64_t lines_ = 0, lines_per_step_ = 1;
};

}  // namespace minitorch
