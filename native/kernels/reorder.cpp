#include "kernels/reorder.h"

#include "kernels/simd.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// kLanes channels by up to kLanes pixels, of which `channels` are real.
struct Square {
  int64_t plain, blocked;
  int channels, pixels;
};

template <class Move>
void for_each_square(const Reorder& p, const Move& move) {
  const int64_t blocks = blocks_of(p.channels), columns = ceil_div(p.pixels, kLanes);
  parallel_ranges(p.batch * blocks * columns, kLanes * 3.0, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin / columns; plane * columns < end; ++plane) {
      const int64_t image = plane / blocks, first_channel = plane % blocks * kBlock;
      const int64_t stop = std::min(p.pixels, (end - plane * columns) * kLanes);
      for (int64_t pixel = std::max<int64_t>(begin - plane * columns, 0) * kLanes; pixel < stop;
           pixel += kLanes) {
        for (int lane = 0; lane < kBlock; lane += kLanes) {
          const int64_t channel = first_channel + lane;
          move(Square{image * p.batch_stride + channel * p.channel_stride + pixel * p.pixel_stride,
                      (plane * p.pixels + pixel) * kBlock + lane,
                      static_cast<int>(std::clamp<int64_t>(p.channels - channel, 0, kLanes)),
                      static_cast<int>(std::min<int64_t>(p.pixels - pixel, kLanes))});
        }
      }
    }
  });
}

void to_blocked(const Reorder& p, const float* plain, float* blocked) {
  for_each_square(p, [&](const Square& s) {
    const float* from = plain + s.plain;
    float* to = blocked + s.blocked;
    if (p.channel_stride == 1) {
      for (int i = 0; i < s.pixels; ++i) {
        store(to + i * kBlock, load_first(from + i * p.pixel_stride, s.channels));
      }
    } else if (p.pixel_stride == 1) {
      Vec rows[kLanes];
      unroll<kLanes>([&](int c) {
        rows[c] = c < s.channels ? load_first(from + c * p.channel_stride, s.pixels) : Vec{};
      });
      transpose(rows);
      unroll<kLanes>([&](int i) {
        if (i < s.pixels) store(to + i * kBlock, rows[i]);
      });
    } else {
      for (int i = 0; i < s.pixels; ++i) {
        for (int c = 0; c < kLanes; ++c) {
          to[i * kBlock + c] = c < s.channels ? from[i * p.pixel_stride + c * p.channel_stride] : 0;
        }
      }
    }
  });
}

void to_plain(const Reorder& p, const float* blocked, float* plain) {
  for_each_square(p, [&](const Square& s) {
    const float* from = blocked + s.blocked;
    float* to = plain + s.plain;
    if (p.channel_stride == 1) {
      for (int i = 0; i < s.pixels; ++i) {
        store_first(to + i * p.pixel_stride, load(from + i * kBlock), s.channels);
      }
    } else if (p.pixel_stride == 1) {
      Vec rows[kLanes];
      unroll<kLanes>([&](int i) { rows[i] = i < s.pixels ? load(from + i * kBlock) : Vec{}; });
      transpose(rows);
      unroll<kLanes>([&](int c) {
        if (c < s.channels) store_first(to + c * p.channel_stride, rows[c], s.pixels);
      });
    } else {
      for (int i = 0; i < s.pixels; ++i) {
        for (int c = 0; c < s.channels; ++c) {
          to[i * p.pixel_stride + c * p.channel_stride] = from[i * kBlock + c];
        }
      }
    }
  });
}

}  // namespace

const ReorderKernels reorder = {to_blocked, to_plain};

}  // namespace minitorch::MT_ISA
