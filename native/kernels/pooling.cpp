// Along each axis, a table says which inputs each output reads, and its inverse says which outputs
// read each input. So both passes gather: nothing is cleared, and no two threads share a pixel.
#include "kernels/pooling.h"

#include <numeric>

#include "kernels/pixel.h"
#include "runtime/allocator.h"

namespace minitorch::MT_ISA {
namespace {

// Evenly spaced positions on the other side of the pooling, without the padding.
struct Span {
  int64_t first, count;
  int32_t tap;        // of the first position
  float size, share;  // an output's factor of the average's divisor, and its reciprocal
};

struct Spans {
  Span* of;
  int64_t step;  // from one position of a span to the next
  int32_t tap_step;
};

Span sliding_span(const Axis& a, int64_t output, bool count_padding) {
  const int64_t start = output * a.stride - a.padding;
  const auto taps_before = [&](int64_t limit) {
    return std::clamp<int64_t>(ceil_div(limit - start, a.dilation), 0, a.kernel);
  };
  const int64_t skipped = taps_before(0), count = taps_before(a.input) - skipped;
  const int64_t size = count_padding ? taps_before(a.input + a.padding) : count;
  return {start + skipped * a.dilation, count, static_cast<int32_t>(skipped),
          static_cast<float>(std::max<int64_t>(size, 1))};
}

Span adaptive_span(const Axis& a, int64_t output) {
  const int64_t first = output * a.input / a.output;
  const int64_t count = ceil_div((output + 1) * a.input, a.output) - first;
  return {first, count, 0, static_cast<float>(count)};
}

class AxisTables {
 public:
  AxisTables(const Pooling& p, const Axis& a, bool backward)
      : memory_((a.output + (backward ? a.input : 0)) * sizeof(Span)) {
    inputs = {memory_.as<Span>(), a.dilation, 1};
    for (int64_t output = 0; output < a.output; ++output) {
      Span& span = inputs.of[output];
      span = p.adaptive ? adaptive_span(a, output) : sliding_span(a, output, p.count_padding);
      if (p.divisor) span.size = &a == &p.window.width ? p.divisor : 1;
      span.share = 1 / span.size;
    }
    if (backward) invert(a);
  }

  Spans inputs{};   // of each output
  Spans readers{};  // of each input; for the backward pass only

 private:
  void invert(const Axis& a) {
    const int64_t common = std::gcd(a.stride, a.dilation);
    readers = {inputs.of + a.output, a.dilation / common, static_cast<int32_t>(-a.stride / common)};
    std::fill_n(readers.of, a.input, Span{});
    for (int64_t output = 0; output < a.output; ++output) {
      const Span& window = inputs.of[output];
      for (int64_t i = 0; i < window.count; ++i) {
        Span& span = readers.of[window.first + i * a.dilation];
        if (span.count++ > 0) continue;
        span.first = output;
        span.tap = window.tap + i;
      }
    }
  }

  Scratch memory_;
};

struct Tables {
  Tables(const Pooling& p, bool backward)
      : depth(p, p.window.depth, backward),
        height(p, p.window.height, backward),
        width(p, p.window.width, backward) {}
  AxisTables depth, height, width;
};

// Calls visit(position, tap) along the span of `index`.
template <class Visit>
MT_INLINE void walk(const Spans& spans, int64_t index, const Visit& visit) {
  const Span& span = spans.of[index];
  int64_t position = span.first, tap = span.tap;
  for (int64_t left = span.count; left > 0; --left) {
    visit(position, tap);
    position += spans.step;
    tap += spans.tap_step;
  }
}

using Bytes = uint8_t __attribute__((vector_size(kLanes), aligned(1)));

// Compilers convert between bytes and words lane by lane, hence the intrinsics.
MT_INLINE void store_winners(Winners winners, int64_t offset, Ints taps) {
  if (winners.narrow) {
#if defined(__AVX512F__) && MT_LANES == 16
    const Bytes bytes = (Bytes)_mm512_maskz_cvtepi32_epi8(0xffff, (__m512i)taps);
#elif defined(__AVX2__) && MT_LANES == 8
    const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)taps),
                                           _mm256_extracti128_si256((__m256i)taps, 1));
    const Bytes bytes = (Bytes)_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
#else
    const Bytes bytes = __builtin_convertvector(taps, Bytes);
#endif
    *reinterpret_cast<Bytes*>(winners.narrow + offset) = bytes;
  } else if (winners.wide) {
    std::memcpy(winners.wide + offset, &taps, sizeof(taps));
  }
}

MT_INLINE Ints load_winners(Winners winners, int64_t offset) {
  if (winners.wide) {
    Ints taps;
    std::memcpy(&taps, winners.wide + offset, sizeof(taps));
    return taps;
  }
  const Bytes bytes = *reinterpret_cast<const Bytes*>(winners.narrow + offset);
#if defined(__AVX512F__) && MT_LANES == 16
  return (Ints)_mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)bytes);
#elif defined(__AVX2__) && MT_LANES == 8
  return (Ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
#else
  return __builtin_convertvector(bytes, Ints);
#endif
}

// One output pixel's window.
struct View {
  const Window& window;
  Spans depth, height, width;
  const float* plane;
  RowPart row;
  int64_t column;

  // Calls visit(pixel, tap) on the taps inside the input, in order.
  template <class Visit>
  MT_INLINE void for_each_tap(const Visit& visit) const {
    walk(depth, row.depth, [&](int64_t d, int64_t depth_tap) {
      walk(height, row.height, [&](int64_t h, int64_t height_tap) {
        const float* from = plane + (d * window.height.input + h) * window.width.input * kBlock;
        const int64_t row_tap =
            (depth_tap * window.height.kernel + height_tap) * window.width.kernel;
        walk(width, column, [&](int64_t w, int64_t tap) {
          visit(load_pixel(from + w * kBlock), static_cast<int32_t>(row_tap + tap));
        });
      });
    });
  }

  MT_INLINE float divisor() const {
    return depth.of[row.depth].size * height.of[row.height].size * width.of[column].size;
  }

  // Negative if the window lies wholly in the padding.
  MT_INLINE int32_t first_tap() const {
    const Span &d = depth.of[row.depth], &h = height.of[row.height], &w = width.of[column];
    if (d.count == 0 || h.count == 0 || w.count == 0) return -1;
    return (d.tap * window.height.kernel + h.tap) * window.width.kernel + w.tap;
  }
};

// Calls reduce(view, offset) for each output pixel.
template <class Reduce>
void pool_forward(const Pooling& p, const float* input, const Reduce& reduce) {
  const Window& w = p.window;
  const Tables t(p, false);
  const Planes outputs = {p.batch * p.blocks, w.depth.output, w.height.output, w.width.output};
  const double taps = p.adaptive ? input_pixels(w) / (output_pixels(w) + 1e-9) : taps_of(w);
  parallel_row_parts(outputs, 2 + taps, [&](const RowPart& row) __attribute__((flatten)) {
    const float* plane = input + row.plane * input_pixels(w) * kBlock;
    View view = {w, t.depth.inputs, t.height.inputs, t.width.inputs, plane, row, row.begin};
    for (; view.column < row.end; ++view.column) reduce(view, row.offset + view.column * kBlock);
  });
}

// Each input pixel gets the sum of part(output offset, tap, share) over the windows that read it.
template <class Part>
void pool_backward(const Pooling& p, Output grad_input, const Part& part) {
  const Window& w = p.window;
  const Tables t(p, true);
  const Planes inputs = {p.batch * p.blocks, w.depth.input, w.height.input, w.width.input};
  const double readers = taps_of(w) * output_pixels(w) / (input_pixels(w) + 1.0);
  parallel_row_parts(inputs, 2 + readers, [&](const RowPart row) __attribute__((flatten)) {
    float* target = grad_input.data + row.offset;
    bool add = grad_input.add;
    walk(t.depth.readers, row.depth, [&](int64_t d, int64_t depth_tap) {
      walk(t.height.readers, row.height, [&](int64_t h, int64_t height_tap) {
        const int64_t first =
            ((row.plane * w.depth.output + d) * w.height.output + h) * w.width.output;
        const int64_t row_tap = (depth_tap * w.height.kernel + height_tap) * w.width.kernel;
        const float row_share = t.depth.inputs.of[d].share * t.height.inputs.of[h].share;
        for (int64_t column = row.begin; column < row.end; ++column) {
          Pixel sum{};
          walk(t.width.readers, column, [&](int64_t output, int64_t tap) {
            sum = sum + part((first + output) * kBlock, static_cast<int32_t>(row_tap + tap),
                             row_share * t.width.inputs.of[output].share);
          });
          store(target + column * kBlock, sum, add);
        }
        add = true;
      });
    });
    if (!add) std::fill(target + row.begin * kBlock, target + row.end * kBlock, 0.0f);  // unread
  });
}

// The first of equal values wins, and so does the last NaN.
void max_forward(const Pooling& p, int64_t channels, const float* input, float* output,
                 Winners winners) {
  pool_forward(p, input, [=, &p](const View& view, int64_t offset) {
    const int32_t first_tap = view.first_tap();
    Pixel best = filled_pixel(-__builtin_inff());
    Ints taps[kVecsPerBlock];
    unroll<kVecsPerBlock>([&](int i) { taps[i] = Ints{} + std::max(first_tap, 0); });
    view.for_each_tap([&](const Pixel& pixel, int32_t tap) {
      unroll<kVecsPerBlock>([&](int i) {
        const Vec value = pixel.part[i];
        const Ints wins = (value > best.part[i]) | (value != value);
        best.part[i] = wins ? value : best.part[i];
        taps[i] = wins ? Ints{} + tap : taps[i];
      });
    });
    if (first_tap < 0) [[unlikely]] {
      best = filled_pixel(-__builtin_inff(), channels - view.row.plane % p.blocks * kBlock);
    }
    store(output + offset, best);
    unroll<kVecsPerBlock>([&](int i) { store_winners(winners, offset + i * kLanes, taps[i]); });
  });
}

void max_backward(const Pooling& p, const float* grad, Winners winners, Output grad_input) {
  pool_backward(p, grad_input, [=](int64_t offset, int32_t tap, float) {
    return pixel_of([&](int i) {
      const Vec value = load(grad + offset + i * kLanes);
      return load_winners(winners, offset + i * kLanes) == tap ? value : Vec{};
    });
  });
}

void average_forward(const Pooling& p, const float* input, float* output) {
  pool_forward(p, input, [=](const View& view, int64_t offset) {
    Pixel sum{};
    view.for_each_tap([&](const Pixel& pixel, int32_t) { sum = sum + pixel; });
    store(output + offset, sum / view.divisor());
  });
}

void average_backward(const Pooling& p, const float* grad, Output grad_input) {
  pool_backward(p, grad_input, [=](int64_t offset, int32_t, float share) {
    return load_pixel(grad + offset) * share;
  });
}

}  // namespace

const PoolingKernels pooling = {max_forward, max_backward, average_forward, average_backward};

}  // namespace minitorch::MT_ISA
