// How a pass is cut into tiles.
#pragma once

#include "kernels/simd.h"
#include "kernels/window.h"

namespace minitorch::MT_ISA {

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
  Range after(int64_t start) const { return {start + begin, start + end}; }
};

enum class Side { source, target };

// The blocked array on one side of a pass, as its tiles see it.
struct Grid {
  int64_t blocks, depth, height, width;
  int64_t row_phases = 1, column_phases = 1;  // on the input's side, the strides
  int64_t depth_taps = 1;
  int64_t front = 0, top = 0, left = 0;  // padding, in a phase's pixels

  // A side's blocks are numbered in this order.
  struct Place {
    int64_t phase, depth_tap, block;
  };
  Place place_of(int64_t number) const {
    const int64_t set = number / blocks;
    return {set / depth_taps, set % depth_taps, number % blocks};
  }

  int64_t offset(int64_t image, int64_t block, int64_t z, int64_t y, int64_t x) const {
    return ((((image * blocks + block) * depth + z) * height + y) * width + x) * kBlock;
  }
};

constexpr int kMostStride = 2, kMostPhases = kMostStride * kMostStride;

// A pass as a convolution with stride 1 from sources to targets; the input gradient swaps the two
// sides, and may have negative padding. Only the height and the width are transformed. Each tap
// along the depth counts as a further set of source blocks, so that the products sum over it.
struct Layer {
  int64_t batch, sources, targets;       // the latter two count channels
  Window window, given;                  // a phase's, and the forward convolution's own
  bool mirrored;                         // whether the taps are read in reverse
  int64_t source_stride, target_stride;  // between filters in the weights
  uint64_t used_points[kMostPhases];     // a bit for each point where a phase's filters are not 0
  uint32_t used_taps[kMostPhases];       // and for each of their taps that is not padding
  // What padding reads. Were it a constant, the compiler would unfuse products to fold it in.
  alignas(64) float zeros[kBlock] = {};

  int64_t phases() const { return given.height.stride * given.width.stride; }
  int64_t phase_stride() const { return sources * targets * taps_of(window); }  // in the weights
  int64_t weight_size() const { return phases() * phase_stride(); }

  int64_t source_blocks() const {
    return (mirrored ? 1 : phases()) * window.depth.kernel * blocks_of(sources);
  }
  int64_t target_blocks() const { return (mirrored ? phases() : 1) * blocks_of(targets); }

  Grid grid(Side side) const {
    const bool source = side == Side::source;
    const int64_t blocks = blocks_of(source ? sources : targets);
    const auto& [z, y, x] = given;
    Grid grid = source == mirrored ? Grid{blocks, z.output, y.output, x.output}
                                   : Grid{blocks, z.input, y.input, x.input, y.stride, x.stride};
    if (source) {
      grid.depth_taps = window.depth.kernel;
      grid.front = window.depth.padding;
      grid.top = window.height.padding;
      grid.left = window.width.padding;
    }
    return grid;
  }
};

// With dilation, a tile takes every dilation-th output of an axis, and neighbours interleave.
static constexpr int64_t tiles_along(const Axis& axis, int outputs) {
  const int64_t span = outputs * axis.dilation, rest = axis.output % span;
  return axis.output / span * axis.dilation + (rest < axis.dilation ? rest : axis.dilation);
}

// The first output of each tile along one axis, in turn.
struct Stepper {
  int64_t place, phase, dilation, leap, end;

  Stepper(const Axis& axis, int outputs, int64_t tile)
      : place(tile / axis.dilation * axis.dilation * outputs + tile % axis.dilation),
        phase(tile % axis.dilation),
        dilation(axis.dilation),
        leap((outputs - 1) * axis.dilation),
        end(axis.output) {}

  // True if it starts over.
  MT_INLINE bool advance() {
    ++place;
    if (++phase == dilation) {
      phase = 0;
      place += leap;
    }
    if (place < end) return false;
    place = phase = 0;
    return true;
  }
};

// Where a tile starts in the targets. Tiles are numbered [image][depth][row][column].
struct Cursor {
  int64_t image;
  Stepper z, y, x;

  static Cursor at(const Window& w, int height, int width, int64_t tile) {
    const int64_t down = tiles_along(w.height, height), across = tiles_along(w.width, width);
    const int64_t slice = tile / across / down;
    return {slice / w.depth.output, Stepper(w.depth, 1, slice % w.depth.output),
            Stepper(w.height, height, tile / across % down),
            Stepper(w.width, width, tile % across)};
  }

  // For when x has started over, or no longer matters.
  MT_INLINE void next_row() {
    if (y.advance() && z.advance()) ++image;
  }
  MT_INLINE void advance() {
    if (x.advance()) next_row();
  }
};

}  // namespace minitorch::MT_ISA
