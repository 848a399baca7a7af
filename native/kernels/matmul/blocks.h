// Products of blocks that fit in cache, on the calling thread. Matmul, attention and the
// recurrent layers are all built from these.
#pragma once

#include "kernels/matmul/matmul.h"
#include "kernels/tile.h"

namespace minitorch::MT_ISA {

constexpr int kPanelWidth = kTileVecs * kLanes;

// How many of the next `count` floats one vector holds.
MT_INLINE int lanes_within(int64_t count) { return count < kLanes ? count : kLanes; }

// A right operand as the tile reads it: in panels of kPanelWidth columns, whose rows are readable
// up to a whole vector. With the default stride this is an ordinary row-major matrix.
struct Panels {
  const float* data;
  int64_t depth, columns;
  int64_t row_stride, panel_stride = kPanelWidth;

  // `count` columns, from the start of a panel on.
  MT_INLINE Panels slice(int64_t first, int64_t count) const {
    return {data + first / kPanelWidth * panel_stride, depth, count, row_stride, panel_stride};
  }
};

// Copies into row-major order, and pads each row with zeros to a whole vector.
void copy_padded(const Matrix& from, int64_t rows, int64_t columns, float* to, int64_t to_stride);

// The row stride that `pack` gives, and the floats that it needs.
static constexpr int64_t packed_stride(int64_t columns) {
  return columns < kPanelWidth ? round_up(columns, kLanes) : kPanelWidth;
}
static constexpr int64_t packed_size(int64_t depth, int64_t columns) {
  return depth * round_up(columns, columns < kPanelWidth ? kLanes : kPanelWidth);
}

// Copies b so that each panel is contiguous.
Panels pack(const Matrix& b, int64_t depth, int64_t columns, float* to);

// c = a b, by register tiles.
void multiply_panels(const Matrix& a, int64_t rows, const Panels& b, const Target& c);

// The same by dot products, for a's rows and b's columns contiguous. It needs no packing and
// wastes no lanes, so it wins when there are only a few of either.
void multiply_dots(const Product&);

}  // namespace minitorch::MT_ISA
