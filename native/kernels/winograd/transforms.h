// Carrying tiles and filters to the points and back.
#pragma once

#include "kernels/winograd/tiles.h"

namespace minitorch::MT_ISA {

// One matrix for each point, stored [point][block of 16 columns][row][16]. Columns are channels;
// rows are tiles, or the channels on a filter's other side.
struct Planes {
  float* data;
  int64_t point_stride, block_stride;

  Planes from(int64_t row, int64_t block) const {
    return {data + row * kBlock + block * block_stride, point_stride, block_stride};
  }
};

// The transforms for one size of tile and filter. Each handles a range of tiles and one of blocks,
// or two of blocks, which start at the planes' first row and first block. Those that lead back from
// the points return whether all that they computed is finite.
struct Scheme {
  int tile_height, tile_width, kernel_height, kernel_width;

  void (*transform_input)(const Layer&, const float* input, Range tiles, Range blocks, Planes);
  void (*transform_grad)(const Layer&, const float* grad, Range tiles, Range blocks, Planes);
  void (*transform_filters)(const Layer&, const float* weight, Range source_blocks,
                            Range target_blocks, Planes);
  bool (*restore_output)(const Layer&, Planes, Range tiles, Range blocks, const float* bias,
                         Output);
  bool (*restore_filters)(const Layer&, Planes, Range source_blocks, Range target_blocks, Output);

  // Points are numbered column by column.
  int rows() const { return tile_height + kernel_height - 1; }
  int columns() const { return tile_width + kernel_width - 1; }
  int points() const { return rows() * columns(); }
  int64_t tiles(const Layer& layer) const {
    const Window& w = layer.window;
    return layer.batch * w.depth.output * tiles_along(w.height, tile_height) *
           tiles_along(w.width, tile_width);
  }
};

constexpr int kSchemeCount = 7;
extern const Scheme kSchemes[kSchemeCount];

}  // namespace minitorch::MT_ISA
