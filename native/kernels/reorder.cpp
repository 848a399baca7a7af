#include "kernels/reorder.h"

#include <algorithm>

#include "kernels/convert.h"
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

// Up to kLanes elements of 2 or 4 bytes, each in a lane. The other lanes are zero.
MT_INLINE Vec load_some(const float* from, int count) { return load_first(from, count); }
MT_INLINE Vec load_some(const uint16_t* from, int count) {
  if (count == kLanes) return (Vec)load_halves(from);
  uint16_t padded[kLanes] = {};
  std::copy_n(from, count, padded);
  return (Vec)load_halves(padded);
}

MT_INLINE void store_some(float* to, Vec lanes, int count) { store_first(to, lanes, count); }
MT_INLINE void store_some(uint16_t* to, Vec lanes, int count) {
  uint16_t all[2 * kLanes];
  store_halves(all, (Bits)lanes, (Bits)lanes);
  count == kLanes ? std::copy_n(all, kLanes, to) : std::copy_n(all, count, to);
}

template <class T>
constexpr bool kFitsLanes = sizeof(T) == 2 || sizeof(T) == 4;

template <class T>
void to_blocked(const Reorder& p, const T* plain, T* blocked) {
  for_each_square(p, [&](const Square& s) {
    const T* from = plain + s.plain;
    T* to = blocked + s.blocked;
    if constexpr (kFitsLanes<T>) {
      if (p.channel_stride == 1) {
        for (int i = 0; i < s.pixels; ++i) {
          store_some(to + i * kBlock, load_some(from + i * p.pixel_stride, s.channels), kLanes);
        }
        return;
      }
      if (p.pixel_stride == 1) {
        Vec rows[kLanes];
        unroll<kLanes>([&](int c) {
          rows[c] = c < s.channels ? load_some(from + c * p.channel_stride, s.pixels) : Vec{};
        });
        transpose(rows);
        return unroll<kLanes>([&](int i) {
          if (i < s.pixels) store_some(to + i * kBlock, rows[i], kLanes);
        });
      }
    }
    const int64_t pixel_stride = p.pixel_stride, channel_stride = p.channel_stride;
    for (int i = 0, pixels = s.pixels, channels = s.channels; i < pixels; ++i) {
      for (int c = 0; c < kLanes; ++c) {
        to[i * kBlock + c] = c < channels ? from[i * pixel_stride + c * channel_stride] : 0;
      }
    }
  });
}

template <class T>
void to_plain(const Reorder& p, const T* blocked, T* plain) {
  for_each_square(p, [&](const Square& s) {
    const T* from = blocked + s.blocked;
    T* to = plain + s.plain;
    if constexpr (kFitsLanes<T>) {
      if (p.channel_stride == 1) {
        for (int i = 0; i < s.pixels; ++i) {
          store_some(to + i * p.pixel_stride, load_some(from + i * kBlock, kLanes), s.channels);
        }
        return;
      }
      if (p.pixel_stride == 1) {
        Vec rows[kLanes];
        unroll<kLanes>(
            [&](int i) { rows[i] = i < s.pixels ? load_some(from + i * kBlock, kLanes) : Vec{}; });
        transpose(rows);
        return unroll<kLanes>([&](int c) {
          if (c < s.channels) store_some(to + c * p.channel_stride, rows[c], s.pixels);
        });
      }
    }
    const int64_t pixel_stride = p.pixel_stride, channel_stride = p.channel_stride;
    for (int c = 0, pixels = s.pixels, channels = s.channels; c < channels; ++c) {
      for (int i = 0; i < pixels; ++i)
        to[i * pixel_stride + c * channel_stride] = from[i * kBlock + c];
    }
  });
}

template <class T>
constexpr ReorderPasses<T> kPasses = {to_blocked, to_plain};

}  // namespace

const ReorderKernels reorder = {kPasses<uint8_t>, kPasses<uint16_t>, kPasses<float>,
                                kPasses<uint64_t>};

}  // namespace minitorch::MT_ISA
