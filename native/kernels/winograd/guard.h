// Keeps Winograd local. Its rounding errors follow the largest value under a whole tile, where
// those of the direct kernel follow an output's own window. So a tile is left to the direct kernel
// if one of its windows is empty or much weaker than the tile, or if it holds a value that is not
// moderate.
#pragma once

#include "kernels/winograd/plan.h"
#include "runtime/allocator.h"

namespace minitorch::MT_ISA {

// Zeros in a filter make its windows smaller than they look, and whole numbers promise exact sums.
// Masks and filters made by hand have such weights, and learned ones only by chance.
bool are_ordinary_weights(const Layer&, const float* weight);

// One axis of a tile, in the pixels of the arrays.
struct TileAxis {
  struct Pixels {
    int64_t count, scale, shift, step, end;  // `end` is the array's size

    int64_t at(int64_t place, int64_t i) const { return place * scale + shift + i * step; }
    bool exists(int64_t pixel) const { return pixel >= 0 && pixel < end; }
  };

  // Of a tile with this many outputs in each phase. `seen` is the axis as its layer sees it.
  TileAxis(const Axis& given, const Axis& seen, int outputs, bool mirrored);

  // A bit for each source that this target reads.
  uint32_t window(int target) const;

  Axis alone;  // the tile as a convolution of its own
  Pixels sources, targets;
  bool mirrored;
};

class Guard {
 public:
  Guard(const Plan&, Operand input);

  // Between the products and the way back: clears the outputs of the tiles that it refuses.
  void screen(Range tiles, Planes inputs, Planes outputs, int64_t target_blocks);

  // After the pass: adds what the direct kernel makes of those tiles.
  void finish(const float* weight, Result output) const;

 private:
  // Sources, such that each window of an axis holds one.
  struct Probes {
    explicit Probes(const TileAxis&);
    int count = 0, at[16];
  };

  bool is_local(const Cursor&, int32_t largest) const;
  bool is_strong(const Cursor&, int row, int column, int32_t least) const;
  void convolve_directly(const Cursor* tiles, int64_t count, const float* weight,
                         Result output) const;
  template <class Visit>
  void for_each_pixel(const Cursor* tiles, int64_t count, Side, const Visit&) const;

  const Plan& plan_;
  Operand input_;
  Grid sources_;
  TileAxis z_, y_, x_;
  Probes rows_, columns_;
  uint32_t row_windows_[16], column_windows_[16];
  Scratch refused_;  // a bool for each tile
};

}  // namespace minitorch::MT_ISA
