// Copies of bfloat16 operands, in the forms that the tile reads.
#include <algorithm>

#include "kernels/convert.h"
#include "kernels/matmul/blocks.h"
#include "kernels/row_loop.h"

namespace minitorch::MT_ISA {
namespace {

// The first `count` values, up to two vectors' worth, as pairs. The rest is zeros.
MT_INLINE Bits first_pairs(const BFloat16* from, int64_t count) {
  if (count >= 2 * kLanes) return load_as<Bits>(from);
#if defined(__AVX512BW__) && MT_LANES == 16
  return (Bits)_mm512_maskz_loadu_epi16((1u << count) - 1, from);
#elif defined(__AVX2__) && MT_LANES == 8
  const int whole = count / 2;
  const Bits pairs =
      (Bits)_mm256_maskload_epi32((const int*)from, (__m256i)(lane_numbers() < whole));
  return count % 2 ? (lane_numbers() == whole ? Bits{} + from[count - 1].bits : pairs) : pairs;
#else
  Bits pairs{};
  std::memcpy(&pairs, from, count * sizeof(BFloat16));
  return pairs;
#endif
}

MT_INLINE Bits first_halves(const BFloat16* from, int64_t count) {
  if (count >= kLanes) return load_halves(from);
  const Bits pairs = first_pairs(from, count);
  return load_halves(&pairs);
}

// Lines of `depth` values, read as words. A vector lies along a line, or across the lines.
template <bool kPairs>
struct Words {
  static constexpr int kValues = kPairs ? 2 : 1;

  MT_INLINE Vec along(int64_t line, int64_t word) const {
    const BFloat16* const first = from.from(line, word * kValues).data;
    const int64_t left = depth - word * kValues;
    return (Vec)(kPairs ? first_pairs(first, left) : first_halves(first, left) << 16);
  }

  MT_INLINE Vec across(int64_t line, int64_t word) const {
    const auto values = [&](int64_t k) {
      return first_halves(from.from(line, k).data, lines - line);
    };
    if (!kPairs) return (Vec)(values(word) << 16);
    return (Vec)(values(2 * word) | (2 * word + 1 < depth ? values(2 * word + 1) << 16 : Bits{}));
  }

  MatrixOf<BFloat16> from;
  int64_t lines, depth;
};

// Writes vector(row, column) for each row, at every kLanes columns.
MT_INLINE void copy_rows(int64_t rows, int64_t columns, const auto& place, const auto& vector) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      store(place(row, column), vector(row, column));
    }
  }
}

// The same, where vector(row, column) lies down a column.
MT_INLINE void copy_columns(int64_t rows, int64_t columns, const auto& place, const auto& vector) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    for (int64_t row = 0; row < rows; row += kLanes) {
      Vec square[kLanes];
      for (int i = 0; i < kLanes; ++i) {
        square[i] = column + i < columns ? vector(row, column + i) : Vec{};
      }
      transpose(square);
      unroll<kLanes>([&](int i) __attribute__((always_inline)) {
        if (row + i < rows) store(place(row + i, column), square[i]);
      });
    }
  }
}

template <bool kPairs>
[[gnu::flatten]] void copy_left(const Words<kPairs> a, float* to, int64_t stride) {
  const int64_t words = ceil_div(a.depth, a.kValues);
  const auto place = [=](int64_t line, int64_t word) { return to + line * stride + word; };
  if (a.from.column_stride == 1) {
    copy_rows(a.lines, words, place, [=](int64_t line, int64_t k) { return a.along(line, k); });
  } else {
    copy_columns(a.lines, words, place, [=](int64_t line, int64_t k) { return a.across(line, k); });
  }
}

template <bool kPairs>
[[gnu::flatten]] PanelsOf<float> pack_right(const Words<kPairs> b, float* to) {
  constexpr uint64_t kWidth = kPanelWidthOf<float>;
  const int64_t words = ceil_div(b.depth, b.kValues), stride = packed_stride(b.lines);
  const auto place = [=](int64_t word, uint64_t line) {
    return to + line / kWidth * kWidth * words + word * stride + line % kWidth;
  };
  if (b.from.row_stride == 1) {
    copy_rows(words, b.lines, place, [=](int64_t k, int64_t line) { return b.across(line, k); });
  } else {
    copy_columns(words, b.lines, place, [=](int64_t k, int64_t line) { return b.along(line, k); });
  }
  return {to, words, b.lines, stride, words * int64_t{kWidth}};
}

// Each two of `depth` contiguous lines become one line of pairs.
void pair_lines(const float* from, int64_t stride, int64_t depth, int64_t width, float* to,
                int64_t to_stride) {
  for (int64_t k = 0; k < depth; k += 2, from += 2 * stride, to += to_stride) {
    for_each_vector(0, width, [&](auto at) __attribute__((always_inline)) {
      const Bits high = k + 1 < depth ? rounded_to_halves(at.load(from + stride)) << 16 : Bits{};
      store(to + at.column, (Vec)(rounded_to_halves(at.load(from)) | high));
    });
  }
}

// Each two neighbours in a row become a pair.
void pair_neighbours(const float* from, int64_t depth, float* to) {
  const auto rounded = [&](int64_t k) __attribute__((always_inline)) {
    if (k + kLanes <= depth) return rounded_to_halves(load(from + k));
    return k < depth ? rounded_to_halves(load_first(from + k, depth - k)) : Bits{};
  };
  for (int64_t k = 0; k < depth; k += 2 * kLanes) {
    store_halves(to + k / 2, rounded(k), rounded(k + kLanes));
  }
}

}  // namespace

void multiply_rounded(const Matrix& a, int64_t rows, const PanelsOf<float>& b, const Target& c,
                      float* scratch) {
  const int64_t words = ceil_div(b.depth, 2), width = round_up(b.columns, kLanes);
  for (int64_t first = 0; first < b.columns; first += kPanelWidthOf<float>) {
    const int64_t count = std::min<int64_t>(kPanelWidthOf<float>, width - first);
    pair_lines(b.slice(first, count).data, b.row_stride, b.depth, count, scratch + first, width);
  }
  float* const left = scratch + words * width;
  const bool by_rows = a.column_stride == 1;
  const int64_t stride = round_up(by_rows ? words : rows, kLanes);
  for (int64_t row = 0; by_rows && row < rows; ++row) {
    pair_neighbours(a.from(row, 0).data, b.depth, left + row * stride);
  }
  if (!by_rows) pair_lines(a.data, a.column_stride, b.depth, rows, left, stride);
  multiply_pairs(by_rows ? Matrix{left, stride} : Matrix{left, 1, stride}, rows,
                 {scratch, words, b.columns, width}, c);
}

Matrix copy_halves(const MatrixOf<BFloat16>& a, int64_t rows, int64_t depth, bool pairs, float* to,
                   int64_t to_stride) {
  pairs ? copy_left<true>({a, rows, depth}, to, to_stride)
        : copy_left<false>({a, rows, depth}, to, to_stride);
  return {to, to_stride};
}

PanelsOf<float> pack_halves(const MatrixOf<BFloat16>& b, int64_t depth, int64_t columns, bool pairs,
                            float* to) {
  return pairs ? pack_right<true>({b.transposed(), columns, depth}, to)
               : pack_right<false>({b.transposed(), columns, depth}, to);
}

}  // namespace minitorch::MT_ISA
