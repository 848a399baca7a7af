#include "kernels/winograd/products.h"

#include <algorithm>
#include <bit>

#include "kernels/tile.h"

namespace minitorch::MT_ISA {
namespace {

constexpr bool kWideRegisters = kLanes == kBlock;
constexpr int kVecs = std::min(kTileVecs, kVecsPerBlock), kColumns = kVecs * kLanes;
constexpr int kRows = tile_rows(kVecs);

// The lookahead is paced in tiles of this many rows, one register wide if that is a block.
constexpr int kPaceRows = kWideRegisters ? 8 : kRows;
constexpr int paces_of(int rows, int vecs) { return kWideRegisters ? rows * vecs / kPaceRows : 1; }

template <int Value>
using Constant = std::integral_constant<int, Value>;

// Covers `rows`, rounded up to a third of a full tile, with visit(Rows, first_row). A tile of a
// single third is slow, so four thirds go as two and two.
template <int Vecs, int MostThirds = 3, class Visit>
MT_INLINE void for_each_row_tile(int64_t rows, const Visit& visit) {
  constexpr int kThird = tile_rows(Vecs) / 3;
  static_assert(kRowGroup % kThird == 0);
  for (int64_t row = 0; row < rows;) {
    const int64_t thirds = ceil_div(rows - row, kThird);
    if (thirds == 1) {
      visit(Constant<kThird>{}, row);
      row += kThird;
    } else if (thirds == 2 || thirds == 4 || MostThirds == 2) {
      visit(Constant<2 * kThird>{}, row);
      row += 2 * kThird;
    } else {
      visit(Constant<3 * kThird>{}, row);
      row += 3 * kThird;
    }
  }
}

// Covers the columns of `blocks` with visit(Vecs, first_column).
template <class Visit>
MT_INLINE void for_each_column_tile(Range blocks, const Visit& visit) {
  int64_t column = blocks.begin * kBlock;
  const int64_t end = blocks.end * kBlock;
  if constexpr (kWideRegisters) {
    if (tiles_span_blocks()) {
      for (; column + 4 * kColumns <= end; column += 4 * kColumns) visit(Constant<4>{}, column);
      for (; column + 2 * kColumns <= end; column += 2 * kColumns) visit(Constant<2>{}, column);
    }
  }
  for (; column < end; column += kColumns) visit(Constant<kVecs>{}, column);
}

MT_INLINE float* column_of(const Planes& planes, int point, int64_t column) {
  return planes.from(0, column / kBlock).data + point * planes.point_stride + column % kBlock;
}

template <int Rows, int Vecs>
MT_INLINE void store_tile(Tile<Rows, Vecs>& tile, float* to, int64_t vec_stride, bool add) {
  tile.for_each([&](int row, int vec, Vec& sum) __attribute__((always_inline)) {
    store(to + row * kBlock + vec * vec_stride, sum, add);
  });
}

// The sum runs over `runs` runs of `depth` terms. Within a run the left operand has its rows
// RowStride apart and its terms DepthStride apart.
struct Operands {
  int64_t runs, depth, left_run_stride, right_block_stride, result_block_stride;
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
  const int64_t vec_stride = kWideRegisters ? o.result_block_stride : kLanes;
  o.add ? store_tile(tile, result, vec_stride, true) : store_tile(tile, result, vec_stride, false);
}

// With registers as wide as a block, all the filters between two blocks fit into half of them, and
// stay there while the rows pass by.
template <bool Add>
MT_INLINE void multiply_block(const float* left, const float* right, float* result, int64_t rows,
                              Lookahead& ahead) {
  Vec filters[kBlock];
  unroll<kBlock>([&](int k)
                     __attribute__((always_inline)) { filters[k] = load(right + k * kBlock); });
  for_each_row_tile<1, 2>(rows, [&](auto count, int64_t first) __attribute__((always_inline)) {
    ahead.fetch();
    Tile<count, kVecs> tile;
    tile.for_each([&](int row, int, Vec& sum) __attribute__((always_inline)) {
      if (Add) sum = load(result + (first + row) * kBlock);
    });
    const float* from = left + first * kBlock;
    unroll<kBlock>([&](int k) __attribute__((always_inline)) {
      tile.for_each([&](int row, int, Vec& sum) __attribute__((always_inline)) {
        sum += from[row * kBlock + k] * filters[k];
      });
    });
    store_tile(tile, result + first * kBlock, kLanes, false);
  });
}

// A product's blocks that belong to one phase, counted from its first ones.
struct Part {
  Range sources, targets;
  uint64_t used_points;
};

class Parts {
 public:
  explicit Parts(const Product& p) {
    const Layer& layer = p.layer;
    const Range phased = layer.mirrored ? p.targets : p.sources;
    const int64_t each =
        (layer.mirrored ? layer.target_blocks() : layer.source_blocks()) / layer.phases();
    for (int phase = 0; phase < layer.phases(); ++phase) {
      const Range own = {std::max(phase * each, phased.begin),
                         std::min((phase + 1) * each, phased.end)};
      if (own.size() <= 0) continue;
      Part& part = parts_[count_++];
      part = {{0, p.sources.size()}, {0, p.targets.size()}, layer.used_points[phase]};
      (layer.mirrored ? part.targets : part.sources) = own.after(-phased.begin);
      block_products_ +=
          std::popcount(part.used_points) * part.sources.size() * part.targets.size();
    }
  }

  const Part* begin() const { return parts_; }
  const Part* end() const { return parts_ + count_; }
  // Of a source block and a target block, at one point.
  int64_t block_products() const { return block_products_; }

 private:
  Part parts_[kMostPhases];
  int count_ = 0;
  int64_t block_products_ = 0;
};

void clear(Planes planes, int point, Range rows, Range blocks) {
  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    float* first = column_of(planes, point, block * kBlock) + rows.begin * kBlock;
    std::memset(first, 0, rows.size() * kBlock * sizeof(float));
  }
}

}  // namespace

void sum_over_sources(const Product& p, Planes inputs, Planes filters, Planes outputs,
                      Lookahead& ahead) {
  const Parts parts(p);
  ahead.pace(parts.block_products() * kBlock / kColumns * ceil_div(p.tiles, kPaceRows));
  for (int point = 0; point < p.points; ++point) {
    for (const Part& part : parts) {
      const Range sources = part.sources, targets = part.targets;
      const bool add = p.add || sources.begin > 0;
      if (!(part.used_points >> point & 1)) {
        if (!add) clear(outputs, point, {0, p.tiles}, targets);
        continue;
      }
      const Operands operands = {sources.size(),       kBlock,
                                 inputs.block_stride,  filters.block_stride,
                                 outputs.block_stride, add};
      for_each_column_tile(targets, [&](auto vecs, int64_t column) {
        const float* left = column_of(inputs, point, sources.begin * kBlock);
        const float* right = column_of(filters.from(sources.begin * kBlock, 0), point, column);
        float* result = column_of(outputs, point, column);
        if constexpr (vecs == 1) {
          for (int64_t block = 0; block < sources.size(); ++block) {
            add || block > 0 ? multiply_block<true>(left, right, result, p.tiles, ahead)
                             : multiply_block<false>(left, right, result, p.tiles, ahead);
            left += inputs.block_stride;
            right += kBlock * kBlock;
          }
        } else {
          for_each_row_tile<vecs>(p.tiles, [&](auto rows, int64_t row) {
            ahead.fetch(operands.runs * paces_of(rows, vecs));
            multiply_tile<rows, vecs, kBlock, 1>(operands, left + row * kBlock, right,
                                                 result + row * kBlock);
          });
        }
      });
    }
  }
}

void sum_over_tiles(const Product& p, Planes inputs, Planes grads, Planes filters,
                    Lookahead& ahead) {
  const Operands operands = {1, p.tiles, 0, grads.block_stride, filters.block_stride, p.add};
  const Parts parts(p);
  ahead.pace(parts.block_products() * kBlock / kColumns * ceil_div(kBlock, kPaceRows));
  for (int point = 0; point < p.points; ++point) {
    for (const auto& [sources, targets, used_points] : parts) {
      const Range channels = {sources.begin * kBlock, sources.end * kBlock};
      if (!(used_points >> point & 1)) {
        if (!p.add) clear(filters, point, channels, targets);
        continue;
      }
      for_each_column_tile(targets, [&](auto vecs, int64_t column) {
        for (int64_t source = channels.begin; source < channels.end; source += kBlock) {
          for_each_row_tile<vecs>(kBlock, [&](auto rows, int64_t row) {
            ahead.fetch(paces_of(rows, vecs));
            multiply_tile<rows, vecs, 1, kBlock>(
                operands, column_of(inputs, point, source) + row, column_of(grads, point, column),
                column_of(filters, point, column) + (source + row) * kBlock);
          });
        }
      });
    }
  }
}

}  // namespace minitorch::MT_ISA
