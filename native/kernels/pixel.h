// One pixel of a blocked array as a value, and the threaded walk over a blocked array.
#pragma once

#include "kernels/convert.h"
#include "kernels/simd.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {

// Sixteen channels, in as many registers as that takes.
struct Pixel {
  Vec part[kVecsPerBlock];
};

// The pixel whose i-th register is part(i).
template <class Part>
MT_INLINE Pixel pixel_of(const Part& part) {
  Pixel pixel;
#pragma GCC unroll 4
  for (int i = 0; i < kVecsPerBlock; ++i) pixel.part[i] = part(i);
  return pixel;
}

MT_INLINE Pixel operator+(const Pixel& a, const Pixel& b) {
  return pixel_of([&](int i) { return a.part[i] + b.part[i]; });
}
MT_INLINE Pixel operator-(const Pixel& a, const Pixel& b) {
  return pixel_of([&](int i) { return a.part[i] - b.part[i]; });
}
MT_INLINE Pixel operator*(const Pixel& a, const Pixel& b) {
  return pixel_of([&](int i) { return a.part[i] * b.part[i]; });
}
MT_INLINE Pixel operator*(const Pixel& a, float b) {
  return pixel_of([&](int i) { return a.part[i] * b; });
}

// `value` in the first `channels` lanes, and zero in the padding.
MT_INLINE Pixel filled_pixel(float value, int64_t channels = kBlock) {
  const int real = std::min<int64_t>(channels, kBlock);
  return pixel_of([&](int i) { return lane_numbers() + i * kLanes < real ? splat(value) : Vec{}; });
}

// Zero in each lane whose bit is clear.
MT_INLINE Pixel masked(const Pixel& pixel, int32_t bits) {
  return pixel_of([&](int i) { return at_bits(pixel.part[i], bits >> i * kLanes); });
}

// Of floats or of bfloat16.
MT_INLINE Pixel load_pixel(const auto* from) {
  return pixel_of([&](int i) { return load(from + i * kLanes); });
}

// For pixels that are read in the order in which they lie.
MT_INLINE Pixel stream_pixel(const auto* from) {
  prefetch_stream(reinterpret_cast<const float*>(from));
  return load_pixel(from);
}

MT_INLINE void store(float* to, const Pixel& pixel, bool add = false) {
#pragma GCC unroll 4
  for (int i = 0; i < kVecsPerBlock; ++i) store(to + i * kLanes, pixel.part[i], add);
}

MT_INLINE void store(uint16_t* to, Pixel pixel, bool add = false) {
  if (add) pixel = pixel + load_pixel(to);
  uint16_t bits[2 * kBlock];  // for a pixel may be half of what is stored at once
  for (int i = 0; i < kVecsPerBlock; i += 2) {
    const Vec next = pixel.part[std::min(i + 1, kVecsPerBlock - 1)];
    store_halves(bits + i * kLanes, rounded_to_halves(pixel.part[i]), rounded_to_halves(next));
  }
  std::memcpy(to, bits, kBlock * sizeof(uint16_t));
}

// A plane is one channel block of one image.
struct Planes {
  int64_t count, depth, height, width;
};

// Columns [begin, end) of one row of one plane. `offset` is that of the row's column 0.
struct RowPart {
  int64_t plane, depth, height, begin, end, offset;
};

// Calls body(RowPart) on parts that cover the planes. Rows are cut, so one long signal is threaded.
template <class Body>
void parallel_row_parts(const Planes& p, double nanoseconds_per_pixel, const Body& body) {
  const int64_t pixels = p.count * p.depth * p.height * p.width;
  parallel_ranges(pixels, nanoseconds_per_pixel, [&](int64_t begin, int64_t end) {
    int64_t row = begin / p.width;
    int64_t plane = row / p.height / p.depth, depth = row / p.height % p.depth;
    int64_t height = row % p.height;
    for (int64_t first = row * p.width; first < end; first += p.width) {
      body(RowPart{plane, depth, height, std::max<int64_t>(begin - first, 0),
                   std::min(end - first, p.width), first * kBlock});
      if (++height < p.height) continue;
      height = 0;
      if (++depth < p.depth) continue;
      depth = 0;
      ++plane;
    }
  });
}

// For a part of a row of `output` that is the sum of any number of rows. add_rows(part, sums) adds
// them to `sums`, which starts at the part's first column, and sets its `add` after the first.
MT_INLINE void sum_rows(Output output, const RowPart& row, const auto& add_rows) {
  Output sums = {output.data + row.offset + row.begin * kBlock, output.add};
  add_rows(row, sums);
  if (!sums.add) std::fill_n(sums.data, (row.end - row.begin) * kBlock, 0.0f);
}

// bfloat16 is rounded once, after the last row.
MT_INLINE void sum_rows(OutputOf<uint16_t> output, RowPart row, const auto& add_rows) {
  constexpr int64_t kColumns = 64;
  alignas(64) float sums[kColumns * kBlock];
  uint16_t* to = output.data + row.offset + row.begin * kBlock;
  for (const int64_t end = row.end; row.begin < end; row.begin = row.end) {
    row.end = std::min(row.begin + kColumns, end), row.offset = -row.begin * kBlock;
    sum_rows(Output{sums}, row, add_rows);
    for (int64_t i = 0; i < row.end - row.begin; ++i, to += kBlock) {
      store(to, load_pixel(sums + i * kBlock), output.add);
    }
  }
}

}  // namespace minitorch::MT_ISA
