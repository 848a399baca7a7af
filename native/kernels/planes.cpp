#include "kernels/planes.h"

#include "kernels/copy.h"
#include "kernels/simd.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// One output of the map, for Count numbers or vectors that lie side by side.
template <class V, int Count, class T>
MT_INLINE void combine(const AxisMap& map, const AxisMap::Row& row, const T* from, int64_t stride,
                       T* to) {
  constexpr int64_t kStretch = 256, kWidth = sizeof(V) / sizeof(T);
  const V nothing = -V{};  // -0 + x is x, even for x = -0
  V total[Count], sums[Count];
  unroll<Count>([&](int i) { total[i] = row.begin < row.end ? nothing : V{}; });
  for (int64_t k = row.begin; k < row.end;) {  // one running sum would lose digits
    unroll<Count>([&](int i) { sums[i] = nothing; });
    for (const int64_t stop = std::min(row.end, k + kStretch); k < stop; ++k) {
      const T* const source = from + (map.sources ? map.sources[k] : k) * stride;
      const T weight = map.weights ? map.weights[k] : 1;
      unroll<Count>([&](int i) {
        V value;
        std::memcpy(&value, source + i * kWidth, sizeof(V));
        sums[i] += value * weight;
      });
    }
    unroll<Count>([&](int i) { total[i] += sums[i]; });
  }
  if (row.divisor != 1) unroll<Count>([&](int i) { total[i] /= T(row.divisor); });
  unroll<Count>([&](int i) {
    const V value = total[i];
    std::memcpy(to + i * kWidth, &value, sizeof(V));
  });
}

// Outputs [begin, end) of one (input, inner) matrix. The last vector overlaps the one before it.
template <class T>
[[gnu::noinline, gnu::flatten]] void map_rows(const AxisMap map, int64_t begin, int64_t end,
                                              int64_t inner, const T* from, T* to) {
  typedef T V __attribute__((vector_size(sizeof(Vec))));
  constexpr int64_t kWidth = sizeof(V) / sizeof(T);
  for (int64_t output = begin; output < end; ++output) {
    const AxisMap::Row row = map.rows[output];
    T* const target = to + output * inner;
    int64_t i = 0;
    for (; i + 4 * kWidth <= inner; i += 4 * kWidth)
      combine<V, 4>(map, row, from + i, inner, target + i);
    for (; i < inner && inner >= kWidth; i += kWidth) {
      i = std::min(i, inner - kWidth);
      combine<V, 1>(map, row, from + i, inner, target + i);
    }
    for (; i < inner; ++i) combine<T, 1>(map, row, from + i, inner, target + i);
  }
}

// Where `inner` cannot fill a vector, several matrices are laid side by side.
template <class T>
void map_bundles(const AxisMap& map, int64_t outer, int64_t inner, const T* from, T* to) {
  constexpr Element kElement = sizeof(T) == 4 ? Element::float32 : Element::float64;
  const int64_t bundle = std::min(outer, ceil_div(4 * sizeof(Vec) / sizeof(T), inner));
  const double each = 0.2 * bundle * inner * (map.input + map.output + map.links);
  parallel_ranges(ceil_div(outer, bundle), each, [&](int64_t begin, int64_t end) {
    const Scratch memory((map.input + map.output) * bundle * inner * sizeof(T));
    T *const inputs = memory.as<T>(), *const outputs = inputs + map.input * bundle * inner;
    for (int64_t first = begin * bundle; first < end * bundle; first += bundle) {
      const int64_t count = std::min(bundle, outer - first), lanes = count * inner;
      const CopyDim cell = {inner, 1, 1};
      CopyDim in[] = {cell, {count, inner, map.input * inner}, {map.input, lanes, inner}, cell};
      CopyDim out[] = {cell, {map.output, inner, lanes}, {count, map.output * inner, inner}, cell};
      copy.block(in + (inner == 1), kElement, inputs, kElement, from + first * map.input * inner);
      map_rows(map, 0, map.output, lanes, inputs, outputs);
      copy.block(out + (inner == 1), kElement, to + first * map.output * inner, kElement, outputs);
    }
  });
}

template <class T>
void map_axis(const AxisMap& map, int64_t outer, int64_t inner, const T* from, T* to) {
  constexpr int64_t kWidth = sizeof(Vec) / sizeof(T);
  if (inner < kWidth && outer * inner >= kWidth) return map_bundles(map, outer, inner, from, to);
  const double each = (2 + 0.1 * inner) * (1.0 + map.links / map.output);
  parallel_ranges(outer * map.output, each, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin / map.output; i * map.output < end; ++i) {
      map_rows(map, std::max<int64_t>(begin - i * map.output, 0),
               std::min(end - i * map.output, map.output), inner, from + i * map.input * inner,
               to + i * map.output * inner);
    }
  });
}

// The i in [0, count) for which start + i * step lies in [0, size).
struct Inside {
  MT_INLINE Inside(int64_t start, int64_t step, int64_t count, int64_t size)
      : begin(start >= 0 ? 0 : ceil_div(-start, step)),
        end(start + (count - 1) * step < size ? count : ceil_div(size - start, step)) {}
  int64_t begin, end;
};

// The first of equal values wins, and so does the last NaN. A negative tap stands for none yet.
template <class T>
MT_INLINE void contest(T value, int32_t tap, T& best, int32_t& winner) {
  const int32_t wins = (value > best) | (value != value) | (winner < 0);
  winner = wins ? tap : winner;
  best = wins ? value : best;
}

template <class T>
MT_INLINE void contest_columns(const T* __restrict row, int64_t start, auto stride, Inside columns,
                               int32_t tap, T* __restrict best, int32_t* __restrict winners) {
  for (int64_t i = columns.begin; i < columns.end; ++i) {
    T value = best[i];
    int32_t winner = winners[i];
    contest(row[start + i * stride], tap, value, winner);
    best[i] = value, winners[i] = winner;
  }
}

// One row of the input, for `count` outputs from `first`. The longer loop goes inside.
template <class T>
[[gnu::noinline]] void contest_row(const Axis a, const T* row, int32_t first_tap, int64_t first,
                                   int64_t count, T* best, int32_t* winners) {
  for (int64_t i = 0; count < a.kernel && i < count; ++i) {
    const int64_t start = (first + i) * a.stride - a.padding;
    const Inside taps(start, a.dilation, a.kernel, a.input);
    T value = best[i];
    int32_t winner = winners[i];
    for (int64_t t = taps.begin; t < taps.end; ++t) {
      contest(row[start + t * a.dilation], int32_t(first_tap + t), value, winner);
    }
    best[i] = value, winners[i] = winner;
  }
  for (int32_t t = 0; count >= a.kernel && t < a.kernel; ++t) {
    const int64_t start = first * a.stride + t * a.dilation - a.padding;
    const Inside columns(start, a.stride, count, a.input);
    const auto with = [&](auto stride) {
      contest_columns(row, start, stride, columns, first_tap + t, best, winners);
    };
    a.stride == 1   ? with(std::integral_constant<int, 1>{})
    : a.stride == 2 ? with(std::integral_constant<int, 2>{})
                    : with(a.stride);
  }
}

template <class T>
void max_forward(const Window& w, int64_t planes, const T* input, T* output, int32_t* taps) {
  constexpr int64_t kColumns = 1024;
  const Axis &depth = w.depth, &height = w.height, &width = w.width;
  const int64_t parts = ceil_div(width.output, kColumns);
  const double each = taps_of(w) * (5 + 0.3 * std::min(width.output, kColumns));
  parallel_ranges(
      planes * depth.output * height.output * parts, each, [&](int64_t begin, int64_t end) {
        for (int64_t part = begin; part < end; ++part) {
          const int64_t row = part / parts, first = part % parts * kColumns,
                        slice = row / height.output;
          const int64_t count = std::min(kColumns, width.output - first);
          T* const best = output + row * width.output + first;
          int32_t* const winners = taps + row * width.output + first;
          for (int64_t i = 0; i < count; ++i) best[i] = -__builtin_inff(), winners[i] = -1;
          const int64_t front = slice % depth.output * depth.stride - depth.padding;
          const int64_t top = row % height.output * height.stride - height.padding;
          const Inside layers(front, depth.dilation, depth.kernel, depth.input);
          const Inside lines(top, height.dilation, height.kernel, height.input);
          for (int64_t d = layers.begin; d < layers.end; ++d) {
            const int64_t layer = slice / depth.output * depth.input + front + d * depth.dilation;
            for (int64_t h = lines.begin; h < lines.end; ++h) {
              const T* line =
                  input + (layer * height.input + top + h * height.dilation) * width.input;
              contest_row(width, line, (d * height.kernel + h) * width.kernel, first, count, best,
                          winners);
            }
          }
          for (int64_t i = 0; i < count; ++i) winners[i] = winners[i] < 0 ? 0 : winners[i];
        }
      });
}

template <class T>
void max_backward(const Window& w, int64_t planes, const T* grad, const int32_t* taps,
                  T* grad_input) {
  const Axis depth = w.depth, height = w.height, width = w.width;
  const uint32_t wide = width.kernel, high = height.kernel;
  parallel_ranges(
      planes, 0.2 * input_pixels(w) + 3 * output_pixels(w), [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin, i = begin * output_pixels(w); plane < end; ++plane) {
          T* const target = grad_input + plane * input_pixels(w);
          std::memset(target, 0, input_pixels(w) * sizeof(T));
          const auto position = [](const Axis& a, int64_t output, int64_t tap) -> uint64_t {
            return output * a.stride + tap * a.dilation - a.padding;
          };
          for (int64_t d = 0; d < depth.output; ++d) {
            for (int64_t h = 0; h < height.output; ++h) {
              for (int64_t column = 0; column < width.output; ++column, ++i) {
                const uint32_t tap = taps[i], line = tap / wide,
                               layer = depth.kernel > 1 ? line / high : 0;
                const uint64_t z = position(depth, d, layer),
                               y = position(height, h, line - layer * high);
                const uint64_t x = position(width, column, tap % wide);
                if (z < uint64_t(depth.input) && y < uint64_t(height.input) &&
                    x < uint64_t(width.input)) {
                  target[(z * height.input + y) * width.input + x] += grad[i];
                }
              }
            }
          }
        }
      });
}

template <class T>
constexpr PlaneKernelsOf<T> kKernels = {map_axis<T>, max_forward<T>, max_backward<T>};

}  // namespace

const PlaneKernels planes = {kKernels<float>, kKernels<double>};

}  // namespace minitorch::MT_ISA
