// Cuts a product into pieces for the threads.
#include "kernels/matmul/matmul.h"

#include <algorithm>

#include "kernels/matmul/pieces.h"
#include "kernels/matmul/zero_rows.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// Costs count vector multiply-adds.
constexpr double kNanosecondsPerCost = kLanes == 16 ? 0.3 : 0.15;
constexpr double kMoveCost = 6;                 // of fetching and packing one vector
constexpr int64_t kMostSharedBytes = 16 << 20;  // of a packed b that all threads read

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
