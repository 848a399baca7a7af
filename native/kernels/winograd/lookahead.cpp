#include "kernels/winograd/lookahead.h"

#include <algorithm>

namespace minitorch::MT_ISA {

void TransformsAhead::add_tiles(Operand array, Side side, Range tiles) {
  if (tiles.size() <= 0) return;
  const Window& w = layer_.window;
  const Grid grid = layer_.grid(side);
  const int rows = (side == Side::source ? scheme_.rows() : scheme_.tile_height) * grid.row_phases;
  const int columns = side == Side::source ? scheme_.columns() : scheme_.tile_width;
  const int64_t across = tiles_along(w.width, scheme_.tile_width);

  // The first block, a row of tiles at a time. Of the depth taps, only the last reads new pixels.
  const int first_span = count_;
  Cursor tile = Cursor::at(w, scheme_.tile_height, scheme_.tile_width, tiles.begin);
  const int64_t last_x = Stepper(w.width, scheme_.tile_width, (tiles.end - 1) % across).place;
  int64_t first_x = tile.x.place;
  for (int64_t next = tiles.begin - tiles.begin % across; next < tiles.end; tile.next_row()) {
    next += across;
    const int64_t begin =
        std::max<int64_t>(std::exchange(first_x, 0) - grid.left, 0) * grid.column_phases;
    const int64_t last_column =
        next >= tiles.end ? last_x - grid.left + (columns - 1) * w.width.dilation : grid.width;
    const int64_t end = std::min((last_column + 1) * grid.column_phases, grid.width);
    const int64_t z = tile.z.place - grid.front + (grid.depth_taps - 1) * w.depth.dilation;
    if (z < 0 || z >= grid.depth || begin >= end) continue;
    const int together = end - begin == grid.width && w.height.dilation == 1 ? rows : 1;
    for (int row = 0; row < rows; row += together) {
      const int64_t y = (tile.y.place - grid.top) * grid.row_phases + row * w.height.dilation;
      const int64_t first = std::max<int64_t>(y, 0), last = std::min(y + together, grid.height) - 1;
      if (first > last) continue;
      add(array.address(grid.offset(tile.image, 0, z, first, begin)),
          array.address(grid.offset(tile.image, 0, z, last, end)));
    }
  }

  const int last_span = count_;
  for (int64_t block = 1; block < grid.blocks; ++block) {
    const int64_t shift = array.bytes(grid.offset(0, block, 0, 0, 0));
    for (int i = first_span; i < last_span; ++i)
      add(spans_[i].begin + shift, spans_[i].end + shift);
  }
}

void TransformsAhead::add_filters(const float* weight, Range source_blocks, Range target_blocks) {
  const auto channels = [](Range blocks, int64_t count) {
    return Range{blocks.begin * kBlock, std::min(blocks.end * kBlock, count)};
  };
  // Blocks past the first depth tap's lie among its own. They drop out here, as later phases do.
  const Range sources = channels(source_blocks, layer_.sources);
  const Range targets = channels(target_blocks, layer_.targets);
  const Range outer = layer_.mirrored ? sources : targets,
              inner = layer_.mirrored ? targets : sources;
  const int64_t stride = std::max(layer_.source_stride, layer_.target_stride);
  const int64_t taps = taps_of(layer_.window);
  for (int64_t row = outer.begin; row < outer.end && inner.size() > 0; ++row) {
    add(weight + row * stride + inner.begin * taps, weight + row * stride + inner.end * taps);
  }
}

}  // namespace minitorch::MT_ISA
