// How one thread goes through its piece of a product: by blocks that fit the cache.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "kernels/lookahead.h"
#include "kernels/matmul/blocks.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int64_t kL1Bytes = 16384;     // half of the smallest level-1 cache
constexpr int64_t kMostDotVectors = 8;  // of the smaller operand
constexpr int64_t kLongestDot = 2048;
constexpr int64_t kStripRows = tile_rows(kTileVecs);
constexpr int64_t kBandRows = 96;  // whole tiles, and whole squares to transpose

enum class Method {
  packed,    // tiles, over a packed copy of a block of b
  in_place,  // tiles, over b as it lies: too few rows to pay for a copy
  dots,      // dot products: too few rows or columns to fill a tile
};

// How one thread goes through its piece: by blocks of b, of this size at most.
struct Blocking {
  Method method;
  int64_t depth, columns;
};

template <class T, class F>
constexpr bool kConverts = !std::is_same_v<T, F>;

// The size of the fewest equal parts of at most `limit`, as a multiple of `unit`.
inline int64_t even_part(int64_t size, int64_t limit, int64_t unit) {
  return size <= limit ? size : round_up(ceil_div(size, ceil_div(size, limit)), unit);
}

// Each step of a tile over a transposed a touches another cache line. A copy pays if a few panels
// reuse it, or if those lines are pages apart and so crowd each other out of the cache.
template <class T, class F>
bool copies_left(const ProductOf<T, F>& p) {
  const int64_t panels = ceil_div(p.columns, kPanelWidthOf<T>), step = std::abs(p.a.column_stride);
  return kConverts<T, F> || (step > kBlock && panels > 3) || (step >= 1024 && panels > 2);
}

template <class T, class F>
Blocking choose_blocking(const ProductOf<T, F>& p) {
  using R = Reals<T>;
  const bool few_rows = p.rows <= kMostDotVectors && p.b.row_stride == 1 && p.depth >= 16 * p.rows;
  const bool few_columns = p.columns <= std::min<int64_t>(kMostDotVectors, R::kCount / 2) &&
                           p.a.column_stride == 1 && p.depth >= 16 * p.columns;
  if (!kConverts<T, F> && (few_rows || few_columns))
    return {Method::dots, even_part(p.depth, kLongestDot, R::kCount), p.columns};

  if (!kConverts<T, F> && p.b.column_stride == 1 && p.columns >= R::kCount) {
    const int64_t depth_in_l1 =
        int64_t{kL1Bytes / sizeof(T)} / std::max(std::abs(p.b.row_stride), p.columns);
    // Long rows are streams, of which the prefetcher can follow about 16.
    if (p.depth <= depth_in_l1 || p.rows <= 2 * kStripRows) {
      return {Method::in_place, std::min(p.depth, std::max<int64_t>(depth_in_l1, 16)), p.columns};
    }
  }

  // The packed block takes half of L2. A transposed a that is read as it lies needs a cache line
  // for each step in depth, so its blocks are shallower.
  const int64_t deepest = std::abs(p.a.column_stride) > kBlock && !copies_left(p) ? 128
                          : R::kIsFloat && p.a.column_stride == 1                 ? 384
                                                                                  : 256;
  const int64_t depth = even_part(p.depth, deepest, R::kCount);
  const int64_t panels = l2_cache_bytes() / 2 / sizeof(T) / (depth * kPanelWidthOf<T>);
  const int64_t widest = std::clamp<int64_t>(panels * kPanelWidthOf<T>, kPanelWidthOf<T>, 1024);
  return {Method::packed, depth, even_part(p.columns, widest, kPanelWidthOf<T>)};
}

// A stride for copied rows, which keeps them out of each other's cache sets.
inline int64_t copied_stride(int64_t depth) { return round_up(depth, 2 * kBlock) + kBlock; }

template <class T, class F>
int64_t scratch_size(const ProductOf<T, F>& p, const Blocking& blocking) {
  using R = Reals<T>;
  const int64_t stride = copied_stride(blocking.depth);
  if (blocking.method == Method::dots) return kMostDotVectors * stride;
  if (blocking.method == Method::in_place) return packed_size<T>(blocking.depth, R::kCount);
  return round_up(packed_size<T>(blocking.depth, blocking.columns), kBlock) +
         std::min(round_up(p.rows, kStripRows), kBandRows) * stride;
}

// A copy of a, with contiguous rows.
template <class T>
MatrixOf<T> copy_rows(const MatrixOf<T>& a, int64_t rows, int64_t depth, T* scratch) {
  copy_padded(a, rows, depth, scratch, copied_stride(depth));
  return {scratch, copied_stride(depth)};
}

template <class T>
void multiply_block_by_dots(ProductOf<T> p, T* scratch) {
  if (p.a.column_stride != 1) p.a = copy_rows(p.a, p.rows, p.depth, scratch);
  if (p.b.row_stride != 1) {
    p.b = copy_rows(p.b.transposed(), p.columns, p.depth, scratch).transposed();
  }
  multiply_dots(p);
}

template <class T>
void multiply_block_in_place(const ProductOf<T>& p, T* scratch) {
  using R = Reals<T>;
  const int64_t whole = p.columns / R::kCount * R::kCount;
  multiply_panels(p.a, p.rows, {p.b.data, p.depth, whole, p.b.row_stride}, p.c);
  if (whole == p.columns) return;
  const PanelsOf<T> rest = pack(p.b.from(0, whole), p.depth, p.columns - whole, scratch);
  multiply_panels(p.a, p.rows, rest, p.c.from(0, whole));
}

// The depth of its packed operands.
template <class T, class F>
int64_t words_in(const ProductOf<T, F>& p) {
  return kConverts<T, F> && multiplies_pairs() ? ceil_div(p.depth, 2) : p.depth;
}

template <class T, class F>
PanelsOf<T> pack_block(const ProductOf<T, F>& p, T* to) {
  if constexpr (kConverts<T, F>) {
    return pack_halves(p.b, p.depth, p.columns, multiplies_pairs(), to);
  } else {
    return pack(p.b, p.depth, p.columns, to);
  }
}

// Some rows of a as the tiles read them: in strips of `height` rows, which lie `stride` apart.
template <class T>
struct Strips {
  MatrixOf<T> first;
  int64_t height, stride = 0;
};

// A transposed a needs no shuffles if each strip of its copy stays transposed.
template <class T>
Strips<T> copy_strips(const MatrixOf<T>& a, int64_t rows, int64_t depth, T* scratch) {
  constexpr int64_t kStepsAhead = 8;
  const int64_t whole = rows / kStripRows, stride = depth * kStripRows + kBlock;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t row = 0; row < rows; row += 64 / sizeof(T)) {
      __builtin_prefetch(a.from(row, k + kStepsAhead).data);
    }
    const T* from = a.from(0, k).data;
    T* to = scratch + k * kStripRows;
    for (int64_t strip = 0; strip < whole; ++strip, from += kStripRows, to += stride) {
      std::memcpy(to, from, kStripRows * sizeof(T));
    }
    for (int64_t row = 0; row < rows - whole * kStripRows; ++row) to[row] = from[row];
  }
  return {{scratch, 1, kStripRows}, kStripRows, stride};
}

template <class T, class F>
Strips<T> left_operand(const ProductOf<T, F>& p, T* scratch) {
  if constexpr (kConverts<T, F>) {
    const int64_t stride = copied_stride(p.depth);
    return {copy_halves(p.a, p.rows, p.depth, multiplies_pairs(), scratch, stride), p.rows};
  } else {
    if (!copies_left(p)) return {p.a, p.rows};
    if (p.a.row_stride == 1) return copy_strips(p.a, p.rows, p.depth, scratch);
    return {copy_rows(p.a, p.rows, p.depth, scratch), p.rows};
  }
}

// The product with a packed b, so many columns at a time.
template <class T, class F>
void multiply_packed(const ProductOf<T, F>& p, const PanelsOf<T>& b, int64_t columns, T* scratch) {
  auto multiply = multiply_panels<T>;
  if constexpr (kConverts<T, F>) multiply = multiplies_pairs() ? multiply_pairs : multiply;
  const int64_t band = copies_left(p) ? kBandRows : p.rows;
  for (int64_t top = 0; top < p.rows; top += band) {
    const int64_t rows = std::min(band, p.rows - top);
    const Strips<T> a = left_operand<T, F>({rows, p.depth, p.columns, p.a.from(top, 0)}, scratch);
    for (int64_t first = 0; first < p.columns; first += columns) {
      const PanelsOf<T> block = b.slice(first, std::min(columns, p.columns - first));
      MatrixOf<T> strip = a.first;
      for (int64_t row = 0; row < rows; row += a.height, strip.data += a.stride) {
        multiply(strip, std::min(a.height, rows - row), block, p.c.from(top + row, first));
      }
    }
  }
}

template <class T, class F>
void multiply_block_packed(const ProductOf<T, F>& p, T* scratch) {
  multiply_packed(p, pack_block(p, scratch), p.columns,
                  scratch + round_up(packed_size<T>(p.depth, p.columns), kBlock));
}

struct Extent {
  int64_t rows, depth, columns;
};

// The part of p from `start` on, of `size` at most. Parts after the first in depth add to it.
template <class T, class F>
MT_INLINE ProductOf<T, F> part_of(const ProductOf<T, F>& p, const Extent& start,
                                  const Extent& size) {
  TargetOf<T> c = p.c.from(start.rows, start.columns);
  if (start.depth > 0) c = {c.data, c.row_stride, true, nullptr, c.ahead};
  return {std::min(size.rows, p.rows - start.rows),
          std::min(size.depth, p.depth - start.depth),
          std::min(size.columns, p.columns - start.columns),
          p.a.from(start.rows, start.depth),
          p.b.from(start.depth, start.columns),
          c};
}

// Only contiguous rows are worth fetching.
template <class F>
void add_rows(Lookahead& ahead, const MatrixOf<F>& matrix, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows && matrix.column_stride == 1; ++row) {
    ahead.add(matrix.from(row, 0).data, matrix.from(row, columns).data);
  }
}

template <class T, class F>
void multiply_piece(const ProductOf<T, F>& p, const Blocking& blocking, T* scratch) {
  const Extent size = {p.rows, blocking.depth, blocking.columns};
  for (int64_t column = 0; column < p.columns; column += blocking.columns) {
    for (int64_t k = 0; k < p.depth; k += blocking.depth) {
      ProductOf<T, F> block = part_of(p, {0, k, column}, size);
      Lookahead ahead;
      if (!p.c.ahead && k + size.depth < p.depth) {
        const ProductOf<T, F> next = part_of(p, {0, k + size.depth, column}, size);
        add_rows(ahead, next.b, next.depth, next.columns);
        add_rows(ahead, next.a.transposed(), next.depth, next.rows);
        block.c.ahead = &ahead;
      }
      if (blocking.method == Method::packed) multiply_block_packed(block, scratch);
      if constexpr (!kConverts<T, F>) {
        if (blocking.method == Method::in_place) multiply_block_in_place(block, scratch);
        if (blocking.method == Method::dots) multiply_block_by_dots(block, scratch);
      }
    }
  }
}

}  // namespace
}  // namespace minitorch::MT_ISA
