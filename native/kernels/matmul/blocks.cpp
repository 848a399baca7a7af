#include "kernels/matmul/blocks.h"

#include <algorithm>

namespace minitorch::MT_ISA {
namespace {

// One square of a matrix whose columns are contiguous.
MT_INLINE void copy_square(const Matrix& from, int rows, int columns, float* to, int64_t stride) {
  Vec square[kLanes];
  const float* column = from.data;
  unroll<kLanes>([&](int i) __attribute__((always_inline)) {
    square[i] = i >= columns ? Vec{} : rows == kLanes ? load(column) : load_first(column, rows);
    column += from.column_stride;
  });
  transpose(square);
  unroll<kLanes>([&](int i) __attribute__((always_inline)) {
    if (i < rows) store(to, square[i]);
    to += stride;
  });
}

// Rows of a, which stay in L1, times every panel of b. Each panel is Vecs vectors wide.
template <int Rows, int Vecs>
[[gnu::noinline]] void multiply_strip(const Matrix& a, const Panels& b, const Target& c) {
  const float* panel = b.data;
  for (int64_t column = 0; column < b.columns; column += kPanelWidth, panel += b.panel_stride) {
    Tile<Rows, Vecs> tile;
    tile.multiply(a.data, a.row_stride, a.column_stride, {panel, b.row_stride}, b.depth);

    const Target to = c.from(0, column);
    const int last_lanes = lanes_within(b.columns - column - (Vecs - 1) * kLanes);
    const auto read = [&](const float* row, int vec) __attribute__((always_inline)) {
      return vec < Vecs - 1 ? load(row + vec * kLanes) : load_first(row + vec * kLanes, last_lanes);
    };
    if (to.bias) {
      tile.for_each([&](int, int vec, Vec& sum)
                        __attribute__((always_inline)) { sum += read(to.bias, vec); });
    }
    if (to.add) {
      tile.for_each([&](int row, int vec, Vec& sum) __attribute__((always_inline)) {
        sum += read(to.data + row * to.row_stride, vec);
      });
    }
    tile.for_each([&](int row, int vec, Vec& sum) __attribute__((always_inline)) {
      float* place = to.data + row * to.row_stride + vec * kLanes;
      vec < Vecs - 1 ? store(place, sum) : store_first(place, sum, last_lanes);
    });
  }
}

// Covers the rows with the tallest tile, and what is left with tiles of 4, 2 and 1. Eight rows at
// most: more would evict each other from L1 when their stride is a power of two.
template <int Vecs, int Rows = std::min(tile_rows(Vecs), 8)>
void multiply_strips(const Matrix& a, int64_t rows, const Panels& b, const Target& c) {
  int64_t row = 0;
  for (; row + Rows <= rows; row += Rows) {
    multiply_strip<Rows, Vecs>(a.from(row, 0), b, c.from(row, 0));
  }
  if constexpr (Rows > 1) {
    constexpr int kShorter = Rows > 4 ? 4 : Rows / 2;
    if (row < rows) multiply_strips<Vecs, kShorter>(a.from(row, 0), rows - row, b, c.from(row, 0));
  }
}

// One panel, with the narrowest tile that covers it.
template <int Vecs = 1>
void multiply_narrow(const Matrix& a, int64_t rows, const Panels& b, const Target& c) {
  if constexpr (Vecs < kTileVecs) {
    if (b.columns > Vecs * kLanes) return multiply_narrow<Vecs + 1>(a, rows, b, c);
  }
  multiply_strips<Vecs>(a, rows, b, c);
}

constexpr int kDotRows = 4;

// The dot products of up to kDotRows rows of `many` with Few rows of `few`.
template <int Few>
[[gnu::noinline]] void dot_tile(const Matrix& many, int64_t count, const Matrix& few, int64_t depth,
                                float (*dots)[kDotRows]) {
  const float* rows[kDotRows];
  unroll<kDotRows>([&](int64_t i) { rows[i] = many.from(std::min(i, count - 1), 0).data; });
  Tile<kDotRows, Few> tile;
  const auto step = [&](int64_t k, auto read) __attribute__((always_inline)) {
    tile.for_each([&](int i, int j, Vec& sum) __attribute__((always_inline)) {
      sum += read(rows[i] + k) * read(few.data + j * few.row_stride + k);
    });
  };
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) step(k, [](const float* from) { return load(from); });
  if (k < depth) step(k, [&](const float* from) { return load_first(from, depth - k); });
  tile.for_each([&](int i, int j, Vec& sum)
                    __attribute__((always_inline)) { dots[j][i] = sum_lanes(sum); });
}

}  // namespace

void copy_padded(const Matrix& source, int64_t rows, int64_t columns, float* to,
                 int64_t to_stride) {
  const Matrix from = source;
  if (from.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row, to += to_stride) {
      const float* values = from.from(row, 0).data;
      int64_t column = 0;
      for (; column + kLanes <= columns; column += kLanes)
        store(to + column, load(values + column));
      if (column < columns) store(to + column, load_first(values + column, columns - column));
    }
  } else if (from.row_stride == 1) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      for (int64_t row = 0; row < rows; row += kLanes) {
        const int height = lanes_within(rows - row), width = lanes_within(columns - column);
        float* corner = to + row * to_stride + column;
        if (height == kLanes && width == kLanes) {
          copy_square(from.from(row, column), kLanes, kLanes, corner, to_stride);
        } else {
          copy_square(from.from(row, column), height, width, corner, to_stride);
        }
      }
    }
  } else {
    for (int64_t row = 0; row < rows; ++row, to += to_stride) {
      if (columns % kLanes != 0) store(to + columns / kLanes * kLanes, Vec{});
      for (int64_t column = 0; column < columns; ++column)
        to[column] = *from.from(row, column).data;
    }
  }
}

Panels pack(const Matrix& b, int64_t depth, int64_t columns, float* to) {
  const int64_t width = packed_stride(columns);
  // A row-major b is read a few rows at a time, in the order in which it lies.
  const int64_t band = b.column_stride == 1 ? 8 : depth;
  for (int64_t k = 0; k < depth; k += band) {
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      copy_padded(b.from(k, column), std::min(band, depth - k), std::min(width, columns - column),
                  to + column * depth + k * width, width);
    }
  }
  return {to, depth, columns, width, depth * kPanelWidth};
}

void multiply_panels(const Matrix& a, int64_t rows, const Panels& b, const Target& c) {
  const int64_t whole = b.columns / kPanelWidth * kPanelWidth;
  if (whole > 0) multiply_strips<kTileVecs>(a, rows, b.slice(0, whole), c);
  if (whole < b.columns) {
    multiply_narrow(a, rows, b.slice(whole, b.columns - whole), c.from(0, whole));
  }
}

void multiply_dots(const Product& p) {
  // The larger operand is read once, and the other again and again.
  const bool tall = p.rows >= p.columns;
  const Matrix many = tall ? p.a : p.b.transposed(), few = tall ? p.b.transposed() : p.a;
  const int64_t many_count = std::max(p.rows, p.columns), few_count = std::min(p.rows, p.columns);
  for (int64_t first = 0; first < many_count; first += kDotRows) {
    const int64_t count = std::min<int64_t>(kDotRows, many_count - first);
    for (int64_t pair = 0; pair < few_count; pair += 2) {
      const int width = pair + 1 < few_count ? 2 : 1;
      const auto multiply_tile = width == 2 ? dot_tile<2> : dot_tile<1>;
      float dots[2][kDotRows];
      multiply_tile(many.from(first, 0), count, few.from(pair, 0), p.depth, dots);
      for (int j = 0; j < width; ++j) {
        for (int i = 0; i < count; ++i) {
          const Target to = tall ? p.c.from(first + i, pair + j) : p.c.from(pair + j, first + i);
          *to.data = dots[j][i] + (to.bias ? *to.bias : 0) + (to.add ? *to.data : 0);
        }
      }
    }
  }
}

}  // namespace minitorch::MT_ISA
