// Cuts a product into pieces for the threads, and each piece into blocks for the cache.
#include "kernels/matmul/matmul.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/matmul/blocks.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// Costs count vector multiply-adds.
constexpr double kNanosecondsPerCost = kLanes == 16 ? 0.3 : 0.15;
constexpr double kMoveCost = 6.0 / kLanes;  // of fetching and packing one float
constexpr int64_t kL1Floats = 4096;         // half of the smallest level-1 cache
constexpr int64_t kMostDotVectors = 8;      // of the smaller operand
constexpr int64_t kStripRows = tile_rows(kTileVecs);
constexpr int64_t kCopiedRows = 48;  // whole tiles, and whole squares to transpose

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

// The size of the fewest equal parts of at most `limit`, as a multiple of `unit`.
int64_t even_part(int64_t size, int64_t limit, int64_t unit) {
  return size <= limit ? size : round_up(ceil_div(size, ceil_div(size, limit)), unit);
}

Blocking choose_blocking(const Product& p) {
  const bool few_rows = p.rows <= kMostDotVectors && p.b.row_stride == 1 && p.depth >= 16 * p.rows;
  const bool few_columns = p.columns <= std::min<int64_t>(kMostDotVectors, kLanes / 2) &&
                           p.a.column_stride == 1 && p.depth >= 16 * p.columns;
  if (few_rows || few_columns) return {Method::dots, even_part(p.depth, 2048, kLanes), p.columns};

  if (p.b.column_stride == 1 && p.columns >= kLanes) {
    const int64_t depth_in_l1 = kL1Floats / std::max(std::abs(p.b.row_stride), p.columns);
    // Long rows are streams, of which the prefetcher can follow about 16.
    if (p.depth <= depth_in_l1 || p.rows <= 2 * kStripRows) {
      return {Method::in_place, std::min(p.depth, std::max<int64_t>(depth_in_l1, 16)), p.columns};
    }
  }

  // The packed block takes a quarter of L2. A transposed a needs a cache line for each step in
  // depth, so its blocks are shallower.
  const int64_t depth =
      even_part(p.depth, std::abs(p.a.column_stride) > kBlock ? 128 : 384, kLanes);
  const int64_t panels = l2_cache_bytes() / 4 / sizeof(float) / (depth * kPanelWidth);
  const int64_t widest = std::clamp<int64_t>(panels * kPanelWidth, kPanelWidth, 1024);
  return {Method::packed, depth, even_part(p.columns, widest, kPanelWidth)};
}

// A stride for copied rows, which keeps them out of each other's cache sets.
int64_t copied_stride(int64_t depth) { return round_up(depth, 2 * kBlock) + kBlock; }

int64_t scratch_floats(const Product& p, const Blocking& blocking) {
  const int64_t stride = copied_stride(blocking.depth);
  if (blocking.method == Method::dots) return kMostDotVectors * stride;
  if (blocking.method == Method::in_place) return packed_size(blocking.depth, kLanes);
  return round_up(packed_size(blocking.depth, blocking.columns), kBlock) +
         std::min(p.rows, kCopiedRows) * stride;
}

// A copy of a, with contiguous rows.
Matrix copy_rows(const Matrix& a, int64_t rows, int64_t depth, float* scratch) {
  copy_padded(a, rows, depth, scratch, copied_stride(depth));
  return {scratch, copied_stride(depth)};
}

void multiply_block_by_dots(Product p, float* scratch) {
  if (p.a.column_stride != 1) p.a = copy_rows(p.a, p.rows, p.depth, scratch);
  if (p.b.row_stride != 1) {
    p.b = copy_rows(p.b.transposed(), p.columns, p.depth, scratch).transposed();
  }
  multiply_dots(p);
}

void multiply_block_in_place(const Product& p, float* scratch) {
  const int64_t whole = p.columns / kLanes * kLanes;
  multiply_panels(p.a, p.rows, {p.b.data, p.depth, whole, p.b.row_stride}, p.c);
  if (whole == p.columns) return;
  const Panels rest = pack(p.b.from(0, whole), p.depth, p.columns - whole, scratch);
  multiply_panels(p.a, p.rows, rest, p.c.from(0, whole));
}

void multiply_block_packed(const Product& p, float* scratch) {
  const Panels b = pack(p.b, p.depth, p.columns, scratch);
  // Each step of a tile over a transposed a touches another cache line. A copy pays if a few panels
  // reuse it, or if those lines are pages apart and so crowd each other out of the cache.
  const int64_t panels = ceil_div(p.columns, kPanelWidth), step = std::abs(p.a.column_stride);
  const bool copies = (step > kBlock && panels > 3) || (step >= 1024 && panels > 2);
  if (!copies) return multiply_panels(p.a, p.rows, b, p.c);
  scratch += round_up(packed_size(p.depth, p.columns), kBlock);
  for (int64_t row = 0; row < p.rows; row += kCopiedRows) {
    const int64_t rows = std::min(kCopiedRows, p.rows - row);
    multiply_panels(copy_rows(p.a.from(row, 0), rows, p.depth, scratch), rows, b, p.c.from(row, 0));
  }
}

struct Extent {
  int64_t rows, depth, columns;
};

// The part of p from `start` on, of `size` at most. Parts after the first in depth add to it.
MT_INLINE Product part_of(const Product& p, const Extent& start, const Extent& size) {
  Target c = p.c.from(start.rows, start.columns);
  if (start.depth > 0) c = {c.data, c.row_stride, true};
  return {std::min(size.rows, p.rows - start.rows),
          std::min(size.depth, p.depth - start.depth),
          std::min(size.columns, p.columns - start.columns),
          p.a.from(start.rows, start.depth),
          p.b.from(start.depth, start.columns),
          c};
}

void multiply_piece(const Product& p, const Blocking& blocking, float* scratch) {
  for (int64_t column = 0; column < p.columns; column += blocking.columns) {
    for (int64_t k = 0; k < p.depth; k += blocking.depth) {
      const Product block = part_of(p, {0, k, column}, {p.rows, blocking.depth, blocking.columns});
      if (blocking.method == Method::packed) multiply_block_packed(block, scratch);
      if (blocking.method == Method::in_place) multiply_block_in_place(block, scratch);
      if (blocking.method == Method::dots) multiply_block_by_dots(block, scratch);
    }
  }
}

double cost_of(const Extent& e) {
  const double rows = e.rows, depth = e.depth, columns = e.columns;
  return rows * depth * columns / kLanes + (rows + columns) * depth * kMoveCost +
         rows * columns * kMoveCost / 2;
}

// The cheapest size for at most `pieces` pieces. Thin pieces fetch the same operands many times,
// and cuts in depth leave partial results to be summed.
Extent choose_piece(const Product& p, int64_t pieces) {
  constexpr int64_t kMostPartialFloats = 1 << 20;
  Extent best = {p.rows, p.depth, p.columns};
  double least = cost_of(best);
  for (int64_t across = 1; across <= std::min(pieces, ceil_div(p.columns, kLanes)); ++across) {
    for (int64_t down = pieces / across; down >= 1; down /= 2) {
      const int64_t layers = pieces / (across * down);
      if (layers > 1 && layers * p.rows * p.columns > kMostPartialFloats) break;
      const Extent piece = {std::min(p.rows, round_up(ceil_div(p.rows, down), 2)),
                            std::min(p.depth, round_up(ceil_div(p.depth, layers), kBlock)),
                            std::min(p.columns, round_up(ceil_div(p.columns, across), kBlock))};
      const double summing = 2 * kMoveCost * piece.rows * piece.columns + 4000;
      const double cost = cost_of(piece) + (layers > 1 ? summing : 0);
      if (cost < least) {
        least = cost;
        best = piece;
      }
    }
  }
  return best;
}

// c = the sum of `layers` contiguous matrices, each `layer_stride` after the last.
void sum_layers(const float* partial, int64_t layers, int64_t layer_stride, int64_t rows,
                int64_t columns, const Target& c) {
  parallel_ranges(rows, 1 + 0.1 * layers * columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t column = 0; column < columns; column += kLanes) {
        const int lanes = lanes_within(columns - column);
        const Target to = c.from(row, column);
        Vec sum = to.bias ? load_first(to.bias, lanes) : Vec{};
        for (int64_t layer = 0; layer < layers; ++layer) {
          sum += load_first(partial + layer * layer_stride + row * columns + column, lanes);
        }
        store_first(to.data, to.add ? load_first(to.data, lanes) + sum : sum, lanes);
      }
    }
  });
}

Product item_of(Product p, const Batch& batch, int64_t item) {
  p.c = p.c.from(item * p.rows, 0);
  for (int dim = batch.rank - 1; dim >= 0; item /= batch.sizes[dim--]) {
    p.a.data += item % batch.sizes[dim] * batch.a_strides[dim];
    p.b.data += item % batch.sizes[dim] * batch.b_strides[dim];
  }
  return p;
}

// Restates a product, and what is left of its batch, in the form that runs best.
void simplify(Product& p, Batch& batch) {
  // Products that share b are one taller product.
  for (; batch.rank > 0; --batch.rank) {
    const int64_t size = batch.sizes[batch.rank - 1], a_stride = batch.a_strides[batch.rank - 1];
    if (size == 1) continue;
    if (p.rows == 1) p.a.row_stride = a_stride;
    if (batch.b_strides[batch.rank - 1] != 0 || a_stride != p.rows * p.a.row_stride) break;
    p.rows *= size;
  }
  // A column lies in memory as a row does, and a row fills the lanes.
  if (p.columns == 1 && p.a.row_stride == 1 && p.c.row_stride == 1 && !p.c.bias) {
    p = {1, p.depth, p.rows, p.b.transposed(), p.a.transposed(), {p.c.data, p.rows, p.c.add}};
    std::swap(batch.a_strides, batch.b_strides);
  }
  if (p.columns == 1) p.b.column_stride = 1;
}

void multiply(const Product& product, const Batch& product_batch) {
  Product p = product;
  Batch batch = product_batch;
  simplify(p, batch);
  int64_t items = 1;
  for (int dim = 0; dim < batch.rank; ++dim) items *= batch.sizes[dim];
  if (items == 0 || p.rows == 0 || p.columns == 0) return;
  if (p.depth == 0) return sum_layers(nullptr, 0, 0, items * p.rows, p.columns, p.c);

  // Long work gets more pieces than threads, so that a slow core's share can be taken over.
  const double time = items * (30 + kNanosecondsPerCost * cost_of({p.rows, p.depth, p.columns}));
  const int threads = threads_for(time);
  const int64_t turns = threads == 1 ? 1 : std::clamp<double>(time / threads / 500e3, 1, 8);
  const int64_t wanted = threads * (items % threads == 0 || items == 1 ? turns : 4);
  const Extent size = choose_piece(p, ceil_div(wanted, items));
  const int64_t down = ceil_div(p.rows, size.rows), across = ceil_div(p.columns, size.columns);
  const int64_t layers = ceil_div(p.depth, size.depth);

  const Product first = part_of(p, {}, size);
  const Blocking blocking = choose_blocking(first);
  const int64_t slot_floats = round_up(scratch_floats(first, blocking), kBlock);
  const int64_t layer_floats = layers > 1 ? round_up(items * p.rows * p.columns, kBlock) : 0;
  const Scratch scratch((threads * slot_floats + layers * layer_floats) * sizeof(float));
  float* const partial = scratch.as<float>() + threads * slot_floats;

  const int64_t pieces = layers * down * across;
  const int64_t group = ceil_div(items, 8 * threads);  // many small items go to a task together
  parallel_for(threads, ceil_div(items, group) * pieces, [&](int64_t task, int slot) {
    const int64_t piece = task % pieces, layer = piece / (down * across);
    const Extent start = {piece / across % down * size.rows, layer * size.depth,
                          piece % across * size.columns};
    Product whole = p;
    if (layers > 1) whole.c = {partial + layer * layer_floats, p.columns};
    const int64_t first_item = task / pieces * group;
    for (int64_t item = first_item; item < std::min(items, first_item + group); ++item) {
      Product part = part_of(item_of(whole, batch, item), start, size);
      part.c.add = whole.c.add;
      multiply_piece(part, blocking, scratch.as<float>() + slot * slot_floats);
    }
  });
  if (layers > 1) sum_layers(partial, layers, layer_floats, items * p.rows, p.columns, p.c);
}

// Products of a row of ones with short stretches of rows, and then the sums of those: the rounding
// error of one long running sum would grow with its length.
void column_sums(const Matrix& matrix, int64_t rows, int64_t columns, Output sums) {
  constexpr int64_t kStretch = 32;
  const float one = 1;
  const Matrix ones = {&one, 0, 0};
  if (rows <= 2 * kStretch) {
    return multiply({1, rows, columns, ones, matrix, {sums.data, columns, sums.add}}, {});
  }
  const int64_t stretches = rows / kStretch, rest = rows % kStretch;
  const int64_t ones_stride = 0, matrix_stride = kStretch * matrix.row_stride;
  const Scratch memory(stretches * columns * sizeof(float));
  float* const partial = memory.as<float>();
  multiply({1, kStretch, columns, ones, matrix, {partial, columns}},
           {1, &stretches, &ones_stride, &matrix_stride});
  if (rest) column_sums(matrix.from(rows - rest, 0), rest, columns, {partial, true});
  column_sums({partial, columns}, stretches, columns, sums);
}

}  // namespace

const MatmulKernels matmul = {multiply, column_sums};

}  // namespace minitorch::MT_ISA
