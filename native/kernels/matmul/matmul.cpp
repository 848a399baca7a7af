// Cuts a product into pieces for the threads, and each piece into blocks for the cache.
#include "kernels/matmul/matmul.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/lookahead.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/zero_rows.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// Costs count vector multiply-adds.
constexpr double kNanosecondsPerCost = kLanes == 16 ? 0.3 : 0.15;
constexpr double kMoveCost = 6;         // of fetching and packing one vector
constexpr int64_t kL1Bytes = 16384;     // half of the smallest level-1 cache
constexpr int64_t kMostDotVectors = 8;  // of the smaller operand
constexpr int64_t kLongestDot = 2048;
constexpr int64_t kStripRows = tile_rows(kTileVecs);
constexpr int64_t kBandRows = 96;               // whole tiles, and whole squares to transpose
constexpr int64_t kMostSharedBytes = 16 << 20;  // of a packed b that all threads read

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
int64_t even_part(int64_t size, int64_t limit, int64_t unit) {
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
int64_t copied_stride(int64_t depth) { return round_up(depth, 2 * kBlock) + kBlock; }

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

template <class T>
double cost_of(const Extent& e) {
  const double rows = e.rows, depth = e.depth, columns = e.columns;
  const double moved = (rows + columns) * depth + rows * columns / 2;
  return (rows * depth * columns + moved * kMoveCost) / Reals<T>::kCount;
}

// The cheapest size for at most `pieces` pieces. Thin pieces fetch the same operands many times,
// and cuts in depth leave partial results to be summed.
template <class T, class F>
Extent choose_piece(const ProductOf<T, F>& p, int64_t pieces) {
  using R = Reals<T>;
  constexpr int64_t kMostPartialSums = 1 << 20;
  Extent best = {p.rows, p.depth, p.columns};
  double least = cost_of<T>(best);
  for (int64_t across = 1; across <= std::min(pieces, ceil_div(p.columns, R::kCount)); ++across) {
    for (int64_t down = pieces / across; down >= 1; down /= 2) {
      const int64_t layers = pieces / (across * down);
      if (layers > 1 && layers * p.rows * p.columns > kMostPartialSums) break;
      const Extent piece = {std::min(p.rows, round_up(ceil_div(p.rows, down), 2)),
                            std::min(p.depth, round_up(ceil_div(p.depth, layers), kBlock)),
                            std::min(p.columns, round_up(ceil_div(p.columns, across), kBlock))};
      const double summing = 2 * kMoveCost * piece.rows * piece.columns / R::kCount + 4000;
      const double cost = cost_of<T>(piece) + (layers > 1 ? summing : 0);
      if (cost < least) {
        least = cost;
        best = piece;
      }
    }
  }
  return best;
}

// c = the sum of `layers` contiguous matrices, each `layer_stride` after the last.
template <class T>
void sum_layers(const T* partial, int64_t layers, int64_t layer_stride, int64_t rows,
                int64_t columns, const TargetOf<T>& c) {
  using R = Reals<T>;
  using Vector = typename R::Vector;
  parallel_ranges(rows, 1 + 0.1 * layers * columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t column = 0; column < columns; column += R::kCount) {
        const int lanes = R::within(columns - column);
        const TargetOf<T> to = c.from(row, column);
        Vector sum = to.bias ? R::load_first(to.bias, lanes) : Vector{};
        for (int64_t layer = 0; layer < layers; ++layer) {
          sum += R::load_first(partial + layer * layer_stride + row * columns + column, lanes);
        }
        R::store_first(to.data, to.add ? R::load_first(to.data, lanes) + sum : sum, lanes);
      }
    }
  });
}

template <class T, class F>
ProductOf<T, F> item_of(ProductOf<T, F> p, const Batch& batch, int64_t item) {
  p.c = p.c.from(item * p.rows, 0);
  for (int dim = batch.rank - 1; dim >= 0; item /= batch.sizes[dim--]) {
    p.a.data += item % batch.sizes[dim] * batch.a_strides[dim];
    p.b.data += item % batch.sizes[dim] * batch.b_strides[dim];
  }
  return p;
}

// Products that share b are one taller product.
template <class T, class F>
void stack(ProductOf<T, F>& p, Batch& batch) {
  for (; batch.rank > 0; --batch.rank) {
    const int64_t size = batch.sizes[batch.rank - 1], a_stride = batch.a_strides[batch.rank - 1];
    if (size == 1) continue;
    if (p.rows == 1) p.a.row_stride = a_stride;
    if (batch.b_strides[batch.rank - 1] != 0 || a_stride != p.rows * p.a.row_stride) break;
    p.rows *= size;
  }
}

template <class T, class F>
void orient(ProductOf<T, F>& p, Batch& batch) {
  // A column lies in memory as a row does, and a row fills the lanes.
  if (p.columns == 1 && p.a.row_stride == 1 && p.c.row_stride == 1 && !p.c.bias) {
    p = {1, p.depth, p.rows, p.b.transposed(), p.a.transposed(), {p.c.data, p.rows, p.c.add}};
    std::swap(batch.a_strides, batch.b_strides);
  }
  if (p.columns == 1) p.b.column_stride = 1;
  if (p.depth == 1) p.a.column_stride = 1;
}

// Calls visit(product) for the items in [first, end).
template <class T, class F, class Visit>
MT_INLINE void for_each_item(const ProductOf<T, F>& p, const Batch& batch, int64_t first,
                             int64_t end, const Visit& visit) {
  if (batch.rank == 0) return visit(p);
  const int64_t size = batch.sizes[batch.rank - 1];
  const int64_t a_stride = batch.a_strides[batch.rank - 1],
                b_stride = batch.b_strides[batch.rank - 1];
  while (first < end) {
    ProductOf<T, F> item = item_of(p, batch, first);
    for (const int64_t stop = std::min(end, first - first % size + size); first < stop; ++first) {
      visit(item);
      item.a.data += a_stride, item.b.data += b_stride, item.c.data += p.rows * p.c.row_stride;
    }
  }
}

// Small products ask the allocator for nothing.
template <class T>
MT_INLINE void with_scratch(int64_t size, const auto& body) {
  alignas(64) T local[kL1Bytes / sizeof(T)];
  const size_t bytes = size * sizeof(T);
  bytes <= sizeof(local) ? body(local) : body(Scratch(bytes).as<T>());
}

// Whole items, on this thread.
template <class T, class F>
void multiply_items(const ProductOf<T, F>& p, const Batch& batch, int64_t first, int64_t end) {
  if constexpr (!kConverts<T, F>) {
    if (p.depth <= kMostHeldRows && p.columns <= Reals<T>::kCount) {
      return for_each_item(p, batch, first, end, multiply_held<T>);
    }
    const bool has_vector = p.rows == 1 || p.columns == 1;
    const bool fills_lanes = p.columns == 1 || p.depth >= Reals<T>::kCount;
    if (has_vector && fills_lanes && p.a.column_stride == 1 && p.b.row_stride == 1 &&
        p.depth <= kLongestDot) {
      return for_each_item(p, batch, first, end, multiply_dots<T>);
    }
  }
  const Blocking blocking = choose_blocking(p);
  with_scratch<T>(scratch_size(p, blocking), [&](T* scratch) {
    for_each_item(p, batch, first, end,
                  [&](const ProductOf<T, F>& item) { multiply_piece(item, blocking, scratch); });
  });
}

template <class T, class F>
void multiply_some_items(const ProductOf<T, F>& product, const Batch& all, int64_t first,
                         int64_t end) {
  ProductOf<T, F> p = product;
  Batch batch = all;
  orient(p, batch);
  multiply_items(p, batch, first, end);
}

// Each block in depth is packed at its whole width, after the one before.
template <class T, class F>
void pack_whole(const ProductOf<T, F>& p, T* packed) {
  const Blocking blocking = choose_blocking(p);
  if (blocking.method != Method::packed) return;
  const int64_t width = packed_size<T>(1, p.columns), depth = blocking.depth;
  const int64_t panels = ceil_div(p.columns, kPanelWidthOf<T>);
  for (int64_t k = 0; k < p.depth; k += depth) {
    const ProductOf<T, F> block = part_of(p, {0, k, 0}, {p.rows, depth, p.columns});
    // A task packs two panels or more, for a b of less than one would lie differently.
    const int64_t tasks = std::max<int64_t>(panels / 2, 1);
    const double each = 2 * kNanosecondsPerCost * kMoveCost * kTileVecs * depth;
    parallel_ranges(tasks, each, [&](int64_t begin, int64_t end) {
      const int64_t first = 2 * begin * kPanelWidthOf<T>;
      const int64_t stop = end == tasks ? p.columns : 2 * end * kPanelWidthOf<T>;
      pack_block(part_of(block, {0, 0, first}, {p.rows, depth, stop - first}),
                 packed + k * width + first * words_in(block));
    });
  }
}

template <class T, class F>
void multiply_rows(const ProductOf<T, F>& whole, const T* packed, int64_t first, int64_t end) {
  const Blocking blocking = choose_blocking(whole);
  const ProductOf<T, F> p =
      part_of(whole, {first, 0, 0}, {end - first, whole.depth, whole.columns});
  if (blocking.method != Method::packed) {
    return with_scratch<T>(scratch_size(p, blocking),
                           [&](T* scratch) { multiply_piece(p, blocking, scratch); });
  }
  with_scratch<T>(copies_left(p) ? kBandRows * copied_stride(blocking.depth) : 0, [&](T* scratch) {
    for (int64_t k = 0; k < p.depth; k += blocking.depth) {
      const ProductOf<T, F> block = part_of(p, {0, k, 0}, {p.rows, blocking.depth, p.columns});
      const int64_t words = words_in(block);
      const PanelsOf<T> b = {packed + k * packed_size<T>(1, p.columns), words, p.columns,
                             packed_stride<T>(p.columns), words * kPanelWidthOf<T>};
      multiply_packed(block, b, blocking.columns, scratch);
    }
  });
}

// If b is several blocks wide, pieces would copy both operands again and again. So the threads pack
// it together, and then take bands of rows. False if the product has no such shape.
template <class T, class F>
bool multiply_by_bands(const ProductOf<T, F>& whole, int threads) {
  if (whole.rows < 2 * kBandRows * threads) return false;
  const int64_t widest = kMostSharedBytes / sizeof(T) / whole.depth;
  const Blocking blocking = choose_blocking(whole);
  if (blocking.method != Method::packed || std::min(whole.columns, widest) <= blocking.columns) {
    return false;
  }
  const int64_t width = even_part(whole.columns, widest, kPanelWidthOf<T>);
  const Scratch packed(packed_size<T>(whole.depth, width) * sizeof(T));
  const int64_t bands = round_up(ceil_div(whole.rows, kBandRows), threads);
  const auto edge = [&](int64_t band) {
    return std::min(whole.rows, round_up(band * whole.rows / bands, kStripRows));
  };
  for (int64_t column = 0; column < whole.columns; column += width) {
    const ProductOf<T, F> p = part_of(whole, {0, 0, column}, {whole.rows, whole.depth, width});
    pack_whole(p, packed.as<T>());
    parallel_for(threads, bands, [&](int64_t band, int) {
      multiply_rows(p, packed.as<T>(), edge(band), edge(band + 1));
    });
  }
  return true;
}

template <class T, class F>
void multiply(const ProductOf<T, F>& product, const Batch& product_batch) {
  ProductOf<T, F> p = product;
  Batch batch = product_batch;
  stack(p, batch), orient(p, batch);
  int64_t items = 1;
  for (int dim = 0; dim < batch.rank; ++dim) items *= batch.sizes[dim];
  if (items == 0 || p.rows == 0 || p.columns == 0) return;
  if (p.depth == 0) return sum_layers<T>(nullptr, 0, 0, items * p.rows, p.columns, p.c);

  const double item_time = 15 + kNanosecondsPerCost * cost_of<T>({p.rows, p.depth, p.columns});
  const double time = items * item_time;
  const int threads = threads_for(time);
  if (items == 1 && multiply_by_bands(p, threads)) return;
  if (threads == 1) return multiply_items(p, batch, 0, items);
  if (items >= 4 * threads) {
    return parallel_ranges(items, item_time, [&](int64_t first, int64_t end) {
      multiply_items(p, batch, first, end);
    });
  }

  // Long work gets more pieces than threads, so that a slow core's share can be taken over.
  const int64_t turns = std::clamp<double>(time / threads / 500e3, 1, 8);
  const int64_t wanted = threads * (items % threads == 0 || items == 1 ? turns : 4);
  const Extent size = choose_piece(p, ceil_div(wanted, items));
  const int64_t down = ceil_div(p.rows, size.rows), across = ceil_div(p.columns, size.columns);
  const int64_t layers = ceil_div(p.depth, size.depth);

  const ProductOf<T, F> first = part_of(p, {}, size);
  const Blocking blocking = choose_blocking(first);
  const int64_t slot_size = round_up(scratch_size(first, blocking), kBlock);
  const int64_t layer_size = layers > 1 ? round_up(items * p.rows * p.columns, kBlock) : 0;
  const Scratch scratch((threads * slot_size + layers * layer_size) * sizeof(T));
  T* const partial = scratch.as<T>() + threads * slot_size;

  const int64_t pieces = layers * down * across;
  parallel_for(threads, items * pieces, [&](int64_t task, int slot) {
    const int64_t piece = task % pieces, layer = piece / (down * across);
    const Extent start = {piece / across % down * size.rows, layer * size.depth,
                          piece % across * size.columns};
    ProductOf<T, F> whole = p;
    if (layers > 1) whole.c = {partial + layer * layer_size, p.columns};
    ProductOf<T, F> part = part_of(item_of(whole, batch, task / pieces), start, size);
    part.c.add = whole.c.add;
    multiply_piece(part, blocking, scratch.as<T>() + slot * slot_size);
  });
  if (layers > 1) sum_layers(partial, layers, layer_size, items * p.rows, p.columns, p.c);
}

template <class T, class F>
void multiply_sparing_zeros(const ProductOf<T, F>& p, const Batch& batch) {
  void (*const whole)(const ProductOf<T, F>&) = [](const ProductOf<T, F>& q) { multiply(q, {}); };
  const bool is_single = batch.rank == 0 && p.rows && p.depth && p.columns;
  if (is_single && (multiply_distinct_rows(p, whole) || multiply_nonzero_terms(p, whole))) return;
  multiply(p, batch);
}

template <class T, class F = T>
constexpr ProductKernels<T, F> kKernels = {multiply_sparing_zeros, multiply_some_items,
                                           multiply_rows, pack_whole};

}  // namespace

template <class T>
void multiply_alone(const ProductOf<T>& product) {
  ProductOf<T> p = product;
  Batch none;
  orient(p, none);
  if (p.depth == 0) return multiply(p, none);
  if (p.rows > 0 && p.columns > 0) multiply_items(p, none, 0, 1);
}
template void multiply_alone(const ProductOf<float>&);
template void multiply_alone(const ProductOf<double>&);

template <class T>
void multiply_batch(const ProductOf<T>& product, const Batch& batch) {
  multiply(product, batch);
}
template void multiply_batch(const ProductOf<float>&, const Batch&);
template void multiply_batch(const ProductOf<double>&, const Batch&);

const MatmulKernels matmul = {kKernels<float>, kKernels<double>, kKernels<float, BFloat16>,
                              multiply_alone<double>};

}  // namespace minitorch::MT_ISA
