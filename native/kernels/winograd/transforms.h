// Carrying tiles and filters to the points and back.
#pragma once

#include "kernels/winograd/arrays.h"
#include "kernels/winograd/tiles.h"

namespace minitorch::MT_ISA {

// Magnitudes are the bits of floats, as integers. These have the same order, with NaN on top.
MT_INLINE Ints magnitude(Vec x) { return (Ints)x & 0x7fffffff; }
MT_INLINE Ints larger(Ints a, Ints b) { return a > b ? a : b; }
MT_INLINE int32_t largest_lane(Ints x) {
  return ((Ints)fold_lanes((Vec)x, [](Vec a, Vec b) { return (Vec)larger((Ints)a, (Ints)b); }))[0];
}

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
// or two of blocks, which start at the planes' first row and first block. `transform_input` fills
// one plane past the points, with each tile's largest magnitudes. `restore_filters` returns false
// if its results are not finite, or so much smaller than their terms that rounding has spoilt them.
struct Scheme {
  int tile_height, tile_width, kernel_height, kernel_width;

  void (*transform_input)(const Layer&, Operand input, Range tiles, Range blocks, Planes);
  void (*transform_grad)(const Layer&, Operand grad, Range tiles, Range blocks, Planes);
  void (*transform_filters)(const Layer&, const float* weight, Range source_blocks,
                            Range target_blocks, Planes);
  void (*restore_output)(const Layer&, Planes, Range tiles, Range blocks, const float* bias,
                         Result);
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
