// Cuts a convolution into regions: boxes of pixels, over the whole batch, that all use the same
// taps. Within a region an address is a pixel's offset plus a term's, so the tile checks no bounds
// and never multiplies padding. With 3x3 taps on 4x4 maps that saves three tenths of the work.
#pragma once

#include <algorithm>

#include "kernels/conv/conv.h"
#include "runtime/allocator.h"

namespace minitorch::MT_ISA::direct {

// The indices [begin, end).
struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  Range within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // One of the pieces of this length, of which the last may be shorter.
  Range piece(int64_t index, int64_t length) const {
    return within({begin + index * length, begin + (index + 1) * length});
  }
};

enum class Cut {
  outputs,  // each output pixel is in one region
  inputs,   // each input pixel is in one region
  taps,     // each tap is in one region, with all the output pixels that use it
};

// The input or the output, or a gradient of the same shape.
struct Side {
  int64_t channels;  // in a group
  int64_t area;      // pixels in an image
  Layout layout;
};

// A pass visits each pixel of the target, and finds through the window the pixels of the source
// that go with it. The target is the output, except with Cut::inputs.
struct Sweep {
  int64_t batch, groups;
  Window window;
  Cut cut;
  Side source, target;
  bool has_halves = false;  // whether a float word of an operand is a pair of bfloat16

  int64_t pixels() const { return batch * target.area; }
  int64_t taps() const { return taps_of(window); }
};

// A pixel's offsets in the source and the target, or a term's in the source and a weight panel.
struct Offsets {
  int64_t source, other;
};

struct List {
  const Offsets* entries;
  int64_t size;
};

// A region along one axis. Its pixel i is `target + i * target_step`, and its tap j is the
// kernel's `tap + j * tap_step`. Together they read `source + i * source_step + j * spacing`.
struct Run {
  int64_t pixels, target, target_step, source, source_step;
  int64_t taps, tap, tap_step, spacing;
};

// Some of a region's pixels, numbered image by image and row by row.
struct Share {
  const Run &depth, &height, &width;
  Range pixels;
};

class Regions {
 public:
  explicit Regions(const Sweep& sweep);

  // Visits the share of each region that falls to this step of the work: a whole number of
  // `grain` pixels. The shares of one step lie in about the same part of the arrays.
  template <class Visit>
  void for_each_share(int64_t step, int64_t steps, int64_t grain, const Visit& visit) const {
    int64_t turn = 0;  // spreads the regions that have fewer grains than there are steps
    for (const Run* depth = bounds_[0]; depth < bounds_[1]; ++depth) {
      for (const Run* height = bounds_[1]; height < bounds_[2]; ++height) {
        for (const Run* width = bounds_[2]; width < bounds_[3]; ++width) {
          const int64_t pixels = batch_ * depth->pixels * height->pixels * width->pixels;
          const int64_t grains = ceil_div(pixels, grain);
          const int64_t begin = (grains * step + turn) / steps * grain;
          const int64_t end = std::min(pixels, (grains * (step + 1) + turn) / steps * grain);
          if (begin < end) visit(Share{*depth, *height, *width, {begin, end}});
          if (++turn == steps) turn = 0;
        }
      }
    }
  }

 private:
  int64_t batch_;
  Scratch runs_;
  Run* bounds_[4];  // of the runs of the three axes
};

// A bound on a share, when the steps have at most this many pixels on average.
static constexpr int64_t largest_share(int64_t step_pixels, int64_t grain) {
  return step_pixels + 2 * grain;
}

// These write their list to `entries`.
List list_pixels(const Sweep& sweep, const Share& share, Offsets* entries);
// The panel holds these channels as [channel][tap][pitch].
List list_terms(const Sweep& sweep, const Share& share, Range channels, int64_t pitch,
                Offsets* entries);

}  // namespace minitorch::MT_ISA::direct
