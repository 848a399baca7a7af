#include "kernels/matmul/blocks.h"

#include <algorithm>

#include "kernels/half_pairs.h"
#include "kernels/lookahead.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int64_t kMostFetched = 24;  // cache lines for each tile: more would wait for each other
constexpr int64_t kLeastDepthToFetch = 64;  // for a tile's target to arrive in time

// One square of a matrix whose columns are contiguous.
template <class T>
MT_INLINE void copy_square(const MatrixOf<T>& from, int rows, int columns, T* to, int64_t stride) {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  Vector square[R::kCount];
  const T* column = from.data;
  unroll<R::kCount>([&](int i) __attribute__((always_inline)) {
    square[i] = i >= columns        ? Vector{}
                : rows == R::kCount ? R::load(column)
                                    : R::load_first(column, rows);
    column += from.column_stride;
  });
  R::transpose(square);
  unroll<R::kCount>([&](int i) __attribute__((always_inline)) {
    if (i < rows) R::store(to, square[i]);
    to += stride;
  });
}

// Rows of a, which stay in L1, times every panel of b. Each panel is Vecs vectors wide.
template <class R, int Rows, int Vecs, class T>
[[gnu::noinline]] void multiply_strip(const MatrixOf<T>& a, const PanelsOf<T>& b,
                                      const TargetOf<T>& c) {
  using Vector = typename R::Vector;
  constexpr int kLine = 64 / sizeof(T);
  const T* panel = b.data;
  // The CPU does not foresee the next strip if its rows lie far apart. Each panel fetches a share.
  int next_row = a.column_stride == 1 && a.row_stride >= 32 * kLine ? 0 : Rows;
  for (int64_t column = 0; column < b.columns;
       column += kPanelWidthOf<T>, panel += b.panel_stride) {
    if (c.ahead) c.ahead->fetch(std::min(b.depth / 4, kMostFetched));
    for (; next_row < Rows && next_row * b.columns < Rows * (column + kPanelWidthOf<T>);
         ++next_row) {
      const T* const values = a.from(Rows + next_row, 0).data;
      for (int64_t k = 0; k < b.depth; k += kLine) __builtin_prefetch(values + k, 0, 2);
    }
    const TargetOf<T> to = c.from(0, column);
    for (int row = 0; row < Rows && b.depth >= kLeastDepthToFetch; ++row) {
      for (int i = 0; i < Vecs * R::kCount; i += kLine) __builtin_prefetch(to.from(row, i).data, 1);
    }

    Tile<Rows, Vecs, R> tile;
    tile.multiply(a.data, a.row_stride, a.column_stride, {panel, b.row_stride}, b.depth);
    const int last_lanes = R::within(b.columns - column - (Vecs - 1) * R::kCount);
    const auto read = [&](const T* row, int vec) __attribute__((always_inline)) {
      return vec < Vecs - 1 ? R::load(row + vec * R::kCount)
                            : R::load_first(row + vec * R::kCount, last_lanes);
    };
    if (to.bias) {
      tile.for_each([&](int, int vec, Vector& sum)
                        __attribute__((always_inline)) { sum += read(to.bias, vec); });
    }
    if (to.add) {
      tile.for_each([&](int row, int vec, Vector& sum) __attribute__((always_inline)) {
        sum += read(to.data + row * to.row_stride, vec);
      });
    }
    tile.for_each([&](int row, int vec, Vector& sum) __attribute__((always_inline)) {
      T* place = to.data + row * to.row_stride + vec * R::kCount;
      vec < Vecs - 1 ? R::store(place, sum) : R::store_first(place, sum, last_lanes);
    });
  }
}

// Covers the rows with the tallest tile, and what is left with tiles of 4, 2 and 1. Eight rows at
// most: more would evict each other from L1 when their stride is a power of two.
template <class R, int Vecs, int Rows = std::min(tile_rows(Vecs), 8), class T>
void multiply_strips(const MatrixOf<T>& a, int64_t rows, const PanelsOf<T>& b,
                     const TargetOf<T>& c) {
  int64_t row = 0;
  for (; row + Rows <= rows; row += Rows) {
    multiply_strip<R, Rows, Vecs>(a.from(row, 0), b, c.from(row, 0));
  }
  if constexpr (Rows > 1) {
    constexpr int kShorter = Rows > 4 ? 4 : Rows / 2;
    if (row < rows)
      multiply_strips<R, Vecs, kShorter>(a.from(row, 0), rows - row, b, c.from(row, 0));
  }
}

// One panel, with the narrowest tile that covers it.
template <class R, int Vecs = 1, class T>
void multiply_narrow(const MatrixOf<T>& a, int64_t rows, const PanelsOf<T>& b,
                     const TargetOf<T>& c) {
  if constexpr (Vecs < kTileVecs) {
    if (b.columns > Vecs * R::kCount) return multiply_narrow<R, Vecs + 1>(a, rows, b, c);
  }
  multiply_strips<R, Vecs>(a, rows, b, c);
}

template <class R, class T>
MT_INLINE void multiply_with(const MatrixOf<T>& a, int64_t rows, const PanelsOf<T>& b,
                             const TargetOf<T>& c) {
  const int64_t whole = b.columns / kPanelWidthOf<T> * kPanelWidthOf<T>;
  if (whole > 0) multiply_strips<R, kTileVecs>(a, rows, b.slice(0, whole), c);
  if (whole < b.columns) {
    multiply_narrow<R>(a, rows, b.slice(whole, b.columns - whole), c.from(0, whole));
  }
}

constexpr int kDotRows = 4;

// The dot products of up to kDotRows rows of `many` with Few rows of `few`.
template <int Few, class T>
[[gnu::noinline]] void dot_tile(const MatrixOf<T>& many, int64_t count, const MatrixOf<T>& few,
                                int64_t depth, T (*dots)[kDotRows]) {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  const T* rows[kDotRows];
  unroll<kDotRows>([&](int64_t i) { rows[i] = many.from(std::min(i, count - 1), 0).data; });
  Tile<kDotRows, Few, R> tile;
  const auto step = [&](int64_t k, auto read) __attribute__((always_inline)) {
    tile.for_each([&](int i, int j, Vector& sum) __attribute__((always_inline)) {
      sum += read(rows[i] + k) * read(few.data + j * few.row_stride + k);
    });
  };
  int64_t k = 0;
  for (; k + R::kCount <= depth; k += R::kCount)
    step(k, [](const T* from) { return R::load(from); });
  if (k < depth) step(k, [&](const T* from) { return R::load_first(from, depth - k); });
  tile.for_each([&](int i, int j, Vector& sum)
                    __attribute__((always_inline)) { dots[j][i] = R::sum(sum); });
}

// One dot product, in four chains of sums if it is long.
template <class T>
MT_INLINE T dot(const T* a, const T* b, int64_t depth) {
  using R = Reals<T>;
  typename R::Vector sums[4] = {};
  int64_t k = 0;
  for (; k + 4 * R::kCount <= depth; k += 4 * R::kCount) {
    unroll<4>([&](int i) __attribute__((always_inline)) {
      sums[i] += R::load(a + k + i * R::kCount) * R::load(b + k + i * R::kCount);
    });
  }
  auto sum = k ? (sums[0] + sums[1]) + (sums[2] + sums[3]) : sums[0];
  for (; k + R::kCount <= depth; k += R::kCount) sum += R::load(a + k) * R::load(b + k);
  if (k < depth) sum += R::load_first(a + k, depth - k) * R::load_first(b + k, depth - k);
  return R::sum(sum);
}

template <int Depth, class T>
MT_INLINE void multiply_held_rows(const ProductOf<T>& p) {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  if constexpr (Depth < kMostHeldRows) {
    if (p.depth > Depth) return multiply_held_rows<Depth + 1>(p);
  }
  const int columns = p.columns;
  Vector b[Depth] = {};
  if (p.b.column_stride == 1) {
    unroll<Depth>([&](int k) __attribute__((always_inline)) {
      b[k] = R::load_first(p.b.from(k, 0).data, columns);
    });
  } else {
    for (typename R::Integer column = 0; column < columns; ++column) {
      unroll<Depth>([&](int k) __attribute__((always_inline)) {
        b[k] = R::lane_numbers() == column ? R::broadcast(p.b.from(k, column).data) : b[k];
      });
    }
  }
  const MatrixOf<T> a = p.a;
  const TargetOf<T> c = p.c;
  const Vector bias = c.bias ? R::load_first(c.bias, columns) : Vector{};
  for (int64_t row = 0, rows = p.rows; row < rows; ++row) {
    Vector sum = {};
    unroll<Depth>([&](int k) __attribute__((always_inline)) {
      sum += R::broadcast(a.from(row, k).data) * b[k];
    });
    T* const to = c.data + row * c.row_stride;
    sum += bias;
    R::store_first(to, c.add ? sum + R::load_first(to, columns) : sum, columns);
  }
}

}  // namespace

template <class T>
void copy_padded(const MatrixOf<T>& source, int64_t rows, int64_t columns, T* to,
                 int64_t to_stride) {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  const MatrixOf<T> from = source;
  if (from.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row, to += to_stride) {
      const T* values = from.from(row, 0).data;
      int64_t column = 0;
      for (; column + R::kCount <= columns; column += R::kCount)
        R::store(to + column, R::load(values + column));
      if (column < columns) R::store(to + column, R::load_first(values + column, columns - column));
    }
  } else if (from.row_stride == 1) {
    for (int64_t column = 0; column < columns; column += R::kCount) {
      for (int64_t row = 0; row < rows; row += R::kCount) {
        const int height = R::within(rows - row), width = R::within(columns - column);
        T* corner = to + row * to_stride + column;
        if (height == R::kCount && width == R::kCount) {
          copy_square(from.from(row, column), R::kCount, R::kCount, corner, to_stride);
        } else {
          copy_square(from.from(row, column), height, width, corner, to_stride);
        }
      }
    }
  } else {
    for (int64_t row = 0; row < rows; ++row, to += to_stride) {
      if (columns % R::kCount != 0) R::store(to + columns / R::kCount * R::kCount, Vector{});
      for (int64_t column = 0; column < columns; ++column)
        to[column] = *from.from(row, column).data;
    }
  }
}

template <class T>
PanelsOf<T> pack(const MatrixOf<T>& b, int64_t depth, int64_t columns, T* to) {
  const int64_t width = packed_stride<T>(columns);
  // A row-major b is read a few rows at a time, in the order in which it lies.
  const int64_t band = b.column_stride == 1 ? 8 : depth;
  for (int64_t k = 0; k < depth; k += band) {
    for (int64_t column = 0; column < columns; column += kPanelWidthOf<T>) {
      copy_padded(b.from(k, column), std::min(band, depth - k), std::min(width, columns - column),
                  to + column * depth + k * width, width);
    }
  }
  return {to, depth, columns, width, depth * kPanelWidthOf<T>};
}

template <class T>
void multiply_panels(const MatrixOf<T>& a, int64_t rows, const PanelsOf<T>& b,
                     const TargetOf<T>& c) {
  multiply_with<Reals<T>>(a, rows, b, c);
}

void multiply_pairs(const Matrix& a, int64_t rows, const PanelsOf<float>& b, const Target& c) {
  multiply_with<HalfPairs>(a, rows, b, c);
}

template <class T>
void multiply_dots(const ProductOf<T>& p) {
  if (p.rows * p.columns < kDotRows || p.depth <= 2 * Reals<T>::kCount) {  // no tile would pay
    for (int64_t column = 0; column < p.columns; ++column) {
      const T *const b = p.b.from(0, column).data, bias = p.c.bias ? p.c.bias[column] : 0;
      for (int64_t row = 0; row < p.rows; ++row) {
        T& to = p.c.data[row * p.c.row_stride + column];
        to = dot(p.a.from(row, 0).data, b, p.depth) + bias + (p.c.add ? to : 0);
      }
    }
    return;
  }
  // The larger operand is read once, and the other again and again.
  const bool tall = p.rows >= p.columns;
  const MatrixOf<T> many = tall ? p.a : p.b.transposed(), few = tall ? p.b.transposed() : p.a;
  const int64_t many_count = std::max(p.rows, p.columns), few_count = std::min(p.rows, p.columns);
  for (int64_t first = 0; first < many_count; first += kDotRows) {
    const int64_t count = std::min<int64_t>(kDotRows, many_count - first);
    for (int64_t pair = 0; pair < few_count; pair += 2) {
      const int width = pair + 1 < few_count ? 2 : 1;
      const auto multiply_tile = width == 2 ? dot_tile<2, T> : dot_tile<1, T>;
      T dots[2][kDotRows];
      multiply_tile(many.from(first, 0), count, few.from(pair, 0), p.depth, dots);
      for (int j = 0; j < width; ++j) {
        for (int i = 0; i < count; ++i) {
          const TargetOf<T> to =
              tall ? p.c.from(first + i, pair + j) : p.c.from(pair + j, first + i);
          *to.data = dots[j][i] + (to.bias ? *to.bias : 0) + (to.add ? *to.data : 0);
        }
      }
    }
  }
}

template <class T>
void multiply_held(const ProductOf<T>& p) {
  multiply_held_rows<1>(p);
}

#define MT_INSTANTIATE(T)                                                        \
  template void copy_padded(const MatrixOf<T>&, int64_t, int64_t, T*, int64_t);  \
  template PanelsOf<T> pack(const MatrixOf<T>&, int64_t, int64_t, T*);           \
  template void multiply_panels(const MatrixOf<T>&, int64_t, const PanelsOf<T>&, \
                                const TargetOf<T>&);                             \
  template void multiply_dots(const ProductOf<T>&);                              \
  template void multiply_held(const ProductOf<T>&);
MT_INSTANTIATE(float)
MT_INSTANTIATE(double)

}  // namespace minitorch::MT_ISA
