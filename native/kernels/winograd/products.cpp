#include "kernels/winograd/products.h"

#include "kernels/tile.h"

namespace minitorch::MT_ISA {
namespace {

template <int Value>
using Constant = std::integral_constant<int, Value>;

// Covers `rows`, rounded up to a third of a full tile, with visit(Rows, first_row). A tile of a
// single third is slow, so four thirds go as two and two.
template <int Vecs, class Visit>
MT_INLINE void for_each_row_tile(int64_t rows, const Visit& visit) {
  constexpr int kThird = tile_rows(Vecs) / 3;
  static_assert(kRowGroup % kThird == 0);
  for (int64_t row = 0; row < rows;) {
    const int64_t thirds = ceil_div(rows - row, kThird);
    if (thirds == 1) {
      visit(Constant<kThird>{}, row);
      row += kThird;
    } else if (thirds == 2 || thirds == 4) {
      visit(Constant<2 * kThird>{}, row);
      row += 2 * kThird;
    } else {
      visit(Constant<3 * kThird>{}, row);
      row += 3 * kThird;
    }
  }
}

// Covers the columns with visit(Vecs, first_column), in tiles as wide as possible.
template <int Vecs = kTileVecs, class Visit>
MT_INLINE void for_each_column_tile(int64_t column, int64_t end, const Visit& visit) {
  for (; column + Vecs * kLanes <= end; column += Vecs * kLanes) visit(Constant<Vecs>{}, column);
  if constexpr (Vecs > kVecsPerBlock) for_each_column_tile<Vecs / 2>(column, end, visit);
}

int64_t tile_count(int64_t rows, int64_t blocks) {
  int64_t count = 0;
  for_each_column_tile(0, blocks * kBlock,
                       [&](int vecs, int64_t) { count += ceil_div(rows, tile_rows(vecs)); });
  return count;
}

MT_INLINE float* column_of(const Planes& planes, int point, int64_t column) {
  return planes.from(0, column / kBlock).data + point * planes.point_stride + column % kBlock;
}

// The sum runs over `runs` runs of `depth` terms. Within a run the left operand has its rows
// RowStride apart and its terms DepthStride apart.
struct Operands {
  int64_t runs, depth;
  int64_t left_run_stride, right_block_stride, result_block_stride;
  bool add;
};

// Not inlined, or the compiler precomputes every address of every size of tile, and spills them.
template <int Rows, int Vecs, int RowStride, int DepthStride>
[[gnu::noinline]] void multiply_tile(const Operands& o, const float* left, const float* right,
                                     float* result) {
  Tile<Rows, Vecs> tile;
  for (int64_t run = 0; run < o.runs; ++run) {
    tile.multiply(left, RowStride, DepthStride, {right, kBlock, o.right_block_stride}, o.depth);
    left += o.left_run_stride;
    right += o.depth * kBlock;
  }
  float* columns[Vecs];
  unroll<Vecs>([&](int vec) {
    columns[vec] =
        result + vec / kVecsPerBlock * o.result_block_stride + vec % kVecsPerBlock * kLanes;
  });
  if (o.add) {
    tile.for_each([&](int row, int vec, Vec& sum) __attribute__((always_inline)) {
      store(columns[vec] + row * kBlock, sum, true);
    });
  } else {
    tile.for_each([&](int row, int vec, Vec& sum)
                      __attribute__((always_inline)) { store(columns[vec] + row * kBlock, sum); });
  }
}

}  // namespace

void sum_over_sources(const Product& p, Planes inputs, Planes filters, Planes outputs,
                      Lookahead& ahead) {
  const Operands operands = {p.source_blocks,      kBlock,
                             inputs.block_stride,  filters.block_stride,
                             outputs.block_stride, p.add};
  ahead.pace(p.points * tile_count(p.tiles, p.target_blocks));
  for (int point = 0; point < p.points; ++point) {
    for_each_column_tile(0, p.target_blocks * kBlock, [&](auto vecs, int64_t column) {
      for_each_row_tile<vecs>(p.tiles, [&](auto rows, int64_t row) {
        ahead.fetch();
        multiply_tile<rows, vecs, kBlock, 1>(operands, column_of(inputs, point, 0) + row * kBlock,
                                             column_of(filters, point, column),
                                             column_of(outputs, point, column) + row * kBlock);
      });
    });
  }
}

void sum_over_tiles(const Product& p, Planes inputs, Planes grads, Planes filters,
                    Lookahead& ahead) {
  const Operands operands = {1, p.tiles, 0, grads.block_stride, filters.block_stride, p.add};
  ahead.pace(p.points * p.source_blocks * tile_count(kBlock, p.target_blocks));
  for (int point = 0; point < p.points; ++point) {
    for_each_column_tile(0, p.target_blocks * kBlock, [&](auto vecs, int64_t column) {
      for (int64_t source = 0; source < p.source_blocks * kBlock; source += kBlock) {
        for_each_row_tile<vecs>(kBlock, [&](auto rows, int64_t row) {
          ahead.fetch();
          multiply_tile<rows, vecs, 1, kBlock>(
              operands, column_of(inputs, point, source) + row, column_of(grads, point, column),
              column_of(filters, point, column) + (source + row) * kBlock);
        });
      }
    });
  }
}

}  // namespace minitorch::MT_ISA
