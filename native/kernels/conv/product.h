// The matrix product behind every pass, for one panel of columns.
#pragma once

#include "kernels/conv/pairs.h"
#include "kernels/conv/regions.h"

namespace minitorch::MT_ISA::direct {

constexpr int kPanelColumns = kTileVecs * kLanes;

// A tile's rows may be one pixel of several images, which tend to fall into the same set of the
// level-1 cache. A set has eight ways.
static constexpr int rows_for(int vecs) { return std::min(tile_rows(vecs), 8); }

// The channels that one tile computes at a time: whole vectors, from channel `first` on, whose
// `own` lanes are wanted. The others are padding or belong to another group.
struct Panel {
  int64_t index, first;
  int vecs;
  Range own;
};

// Covers the channels with panels. A first vector that is shared with another group gets a panel
// to itself, and a panel that starts inside a block ends there.
template <class Visit>
void for_each_panel(Range channels, const Visit& visit) {
  int64_t first = channels.begin / kLanes * kLanes;
  for (int64_t index = 0; first < channels.end; ++index) {
    int64_t width = std::min<int64_t>(kPanelColumns, round_up(channels.end - first, kLanes));
    if (first % kBlock != 0) width = std::min(width, kBlock - first % kBlock);
    if (first < channels.begin) width = kLanes;
    const Range own = Range{channels.begin - first, channels.end - first}.within({0, width});
    visit(Panel{index, first, static_cast<int>(width / kLanes), own});
    first += width;
  }
}

// Bounds on the number of panels that cover this many channels, and on their width.
static constexpr int64_t most_panels(int64_t channels, int64_t groups) {
  return ceil_div(channels, kPanelColumns) + (groups > 1 ? 2 : 0);
}
static constexpr int64_t pitch_for(int64_t channels) {
  return std::min<int64_t>(kPanelColumns, round_up(channels, kLanes));
}

// The offset of a channel in a pixel of a blocked array.
static constexpr int64_t channel_offset(int64_t channel, const Layout& layout) {
  return channel / kBlock * layout.block_stride + channel % kBlock;
}

// For each entry r of `rows`, and in each of the panel's own lanes:
//   c[r.other] = bias + the sum over entries k of `depth` of a[r.source + k.source] * b[k.other]
// The other lanes get zero, even if a is infinite. With `add`, all this is added to c.
template <class Word>
struct Product {
  List rows, depth;
  Panel panel;
  const Word *a, *b;
  Word* c;
  int64_t b_block_stride = kBlock, c_block_stride = kBlock;
  const Word* bias = nullptr;  // by channel
  bool add = false;
  bool c_is_cold = false;   // if so, each tile fetches the next one's part
  bool has_halves = false;  // as in Sweep
};

void multiply(const Product<float>& product);
void multiply(const Product<int32_t>& product);

}  // namespace minitorch::MT_ISA::direct
