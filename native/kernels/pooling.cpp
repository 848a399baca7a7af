// Along each axis, a table says which inputs each output reads, and its inverse says which outputs
// read each input. So both passes gather: nothing is cleared, and no two threads share a pixel.
#include "kernels/pooling.h"

#include <numeric>

#include "kernels/normalization.h"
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

typedef uint8_t Bytes __attribute__((vector_size(kLanes), aligned(1)));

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

MT_INLINE Ints load_winners(const int32_t* from) {
  Ints taps;
  std::memcpy(&taps, from, sizeof(taps));
  return taps;
}

MT_INLINE Ints load_winners(const uint8_t* from) {
  const Bytes bytes = *reinterpret_cast<const Bytes*>(from);
#if defined(__AVX512F__) && MT_LANES == 16
  return (Ints)_mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)bytes);
#elif defined(__AVX2__) && MT_LANES == 8
  return (Ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
#else
  return __builtin_convertvector(bytes, Ints);
#endif
}

// Neighbouring output pixels whose windows have the same shape, so that one walk serves them all.
template <class T, int Columns>
struct Tile {
  static constexpr int kColumns = Columns, kVecs = Columns * kVecsPerBlock;

  const Window& window;
  const Tables& tables;
  const T* plane;
  const RowPart& row;
  int64_t column;

  // Where the tile's vectors lie in the output, end to end.
  MT_INLINE int64_t offset() const { return row.offset + column * kBlock; }

  // Calls visit(i, what the i-th vector reads, tap) on the taps inside the input, in order.
  template <class Visit>
  MT_INLINE void for_each_tap(const Visit& visit) const {
    const Axis &height = window.height, &width = window.width;
    walk(tables.depth.inputs, row.depth, [&](int64_t d, int64_t depth_tap) {
      walk(tables.height.inputs, row.height, [&](int64_t h, int64_t height_tap) {
        const T* from = plane + (d * height.input + h) * width.input * kBlock;
        const int64_t row_tap = (depth_tap * height.kernel + height_tap) * width.kernel;
        walk(tables.width.inputs, column, [&](int64_t w, int64_t tap) {
          unroll<kVecs>([&](int i) {
            const T* pixel = from + (w + i / kVecsPerBlock * width.stride) * kBlock;
            visit(i, load(pixel + i % kVecsPerBlock * kLanes), static_cast<int32_t>(row_tap + tap));
          });
        });
      });
    });
  }

  MT_INLINE const Span& depth() const { return tables.depth.inputs.of[row.depth]; }
  MT_INLINE const Span& height() const { return tables.height.inputs.of[row.height]; }
  MT_INLINE const Span& width() const { return tables.width.inputs.of[column]; }

  MT_INLINE float divisor() const { return depth().size * height().size * width().size; }
  MT_INLINE bool in_padding() const { return !depth().count || !height().count || !width().count; }
  MT_INLINE int32_t first_tap() const {
    return (depth().tap * window.height.kernel + height().tap) * window.width.kernel + width().tap;
  }
};

// Strided windows read several new rows by turns, which the CPU's own prefetching does not follow.
// This fetches those of the output row after next.
MT_INLINE void fetch_ahead(const Window& w, const Tables& t, const auto* plane,
                           const RowPart& row) {
  const Span& rows = t.height.inputs.of[row.height];
  const int64_t step = std::min(w.height.stride, rows.count), first = rows.first + 2 * step;
  if (step < 2) return;
  const int64_t end = std::min(row.end * w.width.stride, w.width.input);
  walk(t.depth.inputs, row.depth, [&](int64_t d, int64_t) {
    for (int64_t h = first; h < first + step; ++h) {
      const auto* from = plane + (d * w.height.input + h) * w.width.input * kBlock;
      for (int64_t x = row.begin * w.width.stride; x < end; ++x)
        __builtin_prefetch(from + x * kBlock, 0, 2);
    }
  });
}

// Calls reduce(tile) on tiles that cover the output.
template <class T, class Reduce>
void pool_forward(const Pooling& p, const T* input, const Reduce& reduce) {
  using WideTile = Tile<T, 4 / kVecsPerBlock>;
  const Window& w = p.window;
  const Tables t(p, false);
  const auto is_whole = [&](int64_t column) {
    return !p.adaptive && t.width.inputs.of[column].count == w.width.kernel;
  };
  const Planes outputs = {p.batch * p.blocks, w.depth.output, w.height.output, w.width.output};
  const double taps = p.adaptive ? input_pixels(w) / (output_pixels(w) + 1.0) : taps_of(w);
  parallel_row_parts(outputs, 2 + taps, [&](const RowPart row) __attribute__((flatten)) {
    const T* plane = input + row.plane * input_pixels(w) * kBlock;
    fetch_ahead(w, t, plane, row);
    for (int64_t column = row.begin; column < row.end; ++column) {
      const int64_t last = column + WideTile::kColumns - 1;
      if (last > column && last < row.end && is_whole(column) && is_whole(last)) {
        reduce(WideTile{w, t, plane, row, column});
        column = last;
      } else {
        reduce(Tile<T, 1>{w, t, plane, row, column});
      }
    }
  });
}

// What one row of the output gives one row of the input. `source` is the output row's offset.
struct RowPair {
  int64_t source;
  int32_t tap;
  float share;
  Output target;
};

// Kept out of line, so that its few variables have the registers to themselves.
template <class Part>
[[gnu::noinline, gnu::flatten]] void add_row(const AxisTables& width, const RowPart& row,
                                             const RowPair pair, const Part part) {
  const Spans readers = width.readers;
  const Span* windows = width.inputs.of;
  float* target = pair.target.data;
  for (int64_t column = row.begin, end = row.end; column < end; ++column, target += kBlock) {
    prefetch_stream(target);
    Pixel sum = pair.target.add ? load_pixel(target) : Pixel{};
    walk(readers, column, [&](int64_t output, int32_t tap) {
      const float share = pair.share * windows[output].share;
      sum = sum + part(pair.source + output * kBlock, pair.tap + tap, share);
    });
    store(target, sum);
  }
}

// Each input pixel gets the sum of part(output offset, tap, share) over the windows that read it.
template <class T, class Part>
void pool_backward(const Pooling& p, OutputOf<T> grad_input, const Part& part) {
  const Window& w = p.window;
  const Tables t(p, true);
  const Planes inputs = {p.batch * p.blocks, w.depth.input, w.height.input, w.width.input};
  const double readers = taps_of(w) / (input_pixels(w) + 1.0) * output_pixels(w);
  const auto add_rows = [&](const RowPart& row, Output& target) {
    walk(t.depth.readers, row.depth, [&](int64_t d, int64_t depth_tap) {
      walk(t.height.readers, row.height, [&](int64_t h, int64_t height_tap) {
        const int64_t source_row = (row.plane * w.depth.output + d) * w.height.output + h;
        const int32_t tap = (depth_tap * w.height.kernel + height_tap) * w.width.kernel;
        const float share = t.depth.inputs.of[d].share * t.height.inputs.of[h].share;
        add_row(t.width, row, {source_row * w.width.output * kBlock, tap, share, target}, part);
        target.add = true;
      });
    });
  };
  parallel_row_parts(inputs, 2 + readers, [&](const RowPart& row) __attribute__((flatten)) {
    sum_rows(grad_input, row, add_rows);
  });
}

// The first of equal values wins, and so does the last NaN.
template <class T>
void max_forward(const Pooling& p, int64_t channels, const T* input, T* output, Winners winners) {
  constexpr float kLowest = -__builtin_inff();
  pool_forward(p, input, [=, &p]<int Columns>(const Tile<T, Columns>& tile) {
    constexpr int kVecs = Tile<T, Columns>::kVecs;
    Vec best[kVecs];
    Ints taps[kVecs];
    unroll<kVecs>([&](int i) {
      best[i] = splat(kLowest);
      taps[i] = Ints{} + tile.first_tap();
    });
    tile.for_each_tap([&](int i, Vec value, int32_t tap) {
      const Ints wins = (value > best[i]) | (value != value);
      best[i] = wins ? value : best[i];
      taps[i] = wins ? Ints{} + tap : taps[i];
    });
    if (tile.in_padding()) [[unlikely]] {
      const Pixel lowest = filled_pixel(kLowest, channels - tile.row.plane % p.blocks * kBlock);
      unroll<kVecs>([&](int i) { best[i] = lowest.part[i % kVecsPerBlock]; });
    }
    const int64_t offset = tile.offset();
    unroll<kVecs>([&](int i) {
      store(output + offset + i * kLanes, best[i]);
      store_winners(winners, offset + i * kLanes, taps[i]);
    });
  });
}

template <class T>
void max_backward(const Pooling& p, const T* grad, Winners winners, OutputOf<T> grad_input) {
  const auto run = [&](const auto* taps) {
    pool_backward(p, grad_input, [=](int64_t offset, int32_t tap, float) {
      return pixel_of([&](int i) {
        const Vec value = load(grad + offset + i * kLanes);
        return load_winners(taps + offset + i * kLanes) == tap ? value : Vec{};
      });
    });
  };
  winners.narrow ? run(winners.narrow) : run(winners.wide);
}

template <class T>
void average_forward(const Pooling& p, const T* input, T* output) {
  // One running sum over a large plane would lose digits, and would leave threads idle.
  constexpr int64_t kLargePlane = 64;
  const int64_t pixels = input_pixels(p.window), lanes = p.blocks * kBlock;
  if (p.adaptive && output_pixels(p.window) == 1 && pixels > kLargePlane) {
    const Scratch sums(p.batch * lanes * sizeof(float));
    normalization.NormPasses<T>::spatial_sum({p.batch, lanes, pixels}, input, sums.as<float>());
    for (int64_t i = 0; i < p.batch * lanes; i += kLanes) {
      store(output + i, load(sums.as<float>() + i) / static_cast<float>(pixels));
    }
    return;
  }
  pool_forward(p, input, [=]<int Columns>(const Tile<T, Columns>& tile) {
    constexpr int kVecs = Tile<T, Columns>::kVecs;
    Vec sums[kVecs] = {};
    tile.for_each_tap([&](int i, Vec value, int32_t) { sums[i] += value; });
    const float divisor = tile.divisor();
    unroll<kVecs>([&](int i) { store(output + tile.offset() + i * kLanes, sums[i] / divisor); });
  });
}

template <class T>
void average_backward(const Pooling& p, const T* grad, OutputOf<T> grad_input) {
  pool_backward(p, grad_input, [=](int64_t offset, int32_t, float share) {
    return load_pixel(grad + offset) * share;
  });
}

template <class T>
constexpr PoolingPasses<T> kPasses = {max_forward, max_backward, average_forward, average_backward};

}  // namespace

const PoolingKernels pooling = {kPasses<float>, kPasses<uint16_t>};

}  // namespace minitorch::MT_ISA
