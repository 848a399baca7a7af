#include "kernels/winograd/transforms.h"

#include <algorithm>
#include <bit>

#include "kernels/winograd/matrices.h"

namespace minitorch::MT_ISA {
namespace {

// One addition. The compiler would rather work out every address of a tile ahead, and spill them.
template <class T>
MT_INLINE void advance(T*& pointer, int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
}

// Stores Down x Across' at the points, where read_row(i, row) fills row i of x. In a loop over the
// points the CPU would prefetch far along their stride, and into the next thread's planes.
template <const Matrix& Down, const Matrix& Across, class ReadRow>
MT_INLINE void transform(const ReadRow& read_row, float* to, int64_t point_stride) {
  Vec halfway[Down.columns][Across.points];
  unroll<Down.columns>([&](int i) __attribute__((always_inline)) {
    Vec row[Across.columns];
    read_row(i, row);
    to_points<Across>(row, halfway[i]);
  });
  unroll<Across.points>([&](int j) __attribute__((always_inline)) {
    Vec column[Down.columns], result[Down.points];
#pragma GCC unroll 10
    for (int i = 0; i < Down.columns; ++i) column[i] = halfway[i][j];
    to_points<Down>(column, result);
#pragma GCC unroll 10
    for (int i = 0; i < Down.points; ++i) {
      store(to, result[i]);
      advance(to, point_stride);
    }
  });
}

// The way back: calls write_row(i, row) for each row of Down' x Across. Returns the largest
// magnitudes in x.
template <const Matrix& Down, const Matrix& Across, class WriteRow>
MT_INLINE Ints restore(const float* from, int64_t point_stride, const WriteRow& write_row) {
  Ints largest{};
  Vec halfway[Across.points][Down.columns];
  unroll<Across.points>([&](int j) __attribute__((always_inline)) {
    Vec column[Down.points];
#pragma GCC unroll 10
    for (int i = 0; i < Down.points; ++i) {
      column[i] = load(from);
      largest = larger(largest, magnitude(column[i]));
      advance(from, point_stride);
    }
    from_points<Down>(column, halfway[j]);
  });
  unroll<Down.columns>([&](int i) __attribute__((always_inline)) {
    Vec row[Across.points], result[Across.columns];
#pragma GCC unroll 10
    for (int j = 0; j < Across.points; ++j) row[j] = halfway[j][i];
    from_points<Across>(row, result);
    write_row(i, result);
  });
  return largest;
}

// A tile's pixels in a blocked array. A bit for each row and column tells whether it exists.
struct Patch {
  int64_t start, row_step, column_step;
  uint32_t rows, columns;

  MT_INLINE bool has_row(int i) const { return __builtin_expect(rows >> i & 1, 1); }

  // Here and below, the common cases are spelt out, so that they compile to no tests for each
  // pixel.
  template <int Columns>
  MT_INLINE void read_row(Operand array, const float* zeros, int i, Vec (&row)[Columns]) const {
    const auto read = [&]<class T>(const T* data, uint32_t present) __attribute__((always_inline)) {
      const T* at = data + start + i * row_step;
#pragma GCC unroll 10
      for (int j = 0; j < Columns; ++j, advance(at, column_step)) {
        row[j] = load(present >> j & 1 ? at : reinterpret_cast<const T*>(zeros));
      }
    };
    constexpr uint32_t kInner = (1 << (Columns - 1)) - 2;
    if (!has_row(i)) return read(array.floats(), 0);
    if (array.has_halves) [[unlikely]]
      return read(array.halves(), columns);
    if (__builtin_expect((columns & kInner) == kInner, 1))
      return read(array.floats(), columns | kInner);
    read(array.floats(), columns);
  }

  template <int Columns>
  MT_INLINE void write_row(Result array, int i, const Vec (&row)[Columns], Vec shift) const {
    const auto write = [&](auto* data, uint32_t present, bool add) __attribute__((always_inline)) {
      auto* at = data + start + i * row_step;
#pragma GCC unroll 10
      for (int j = 0; j < Columns; ++j, advance(at, column_step)) {
        if (present >> j & 1) store(at, row[j] + shift, add);
      }
    };
    constexpr uint32_t kAll = (1 << Columns) - 1;
    if (array.has_halves) [[unlikely]]
      return write(array.halves(), columns, array.add);
    if (__builtin_expect(columns != kAll, 0)) return write(array.floats(), columns, array.add);
    array.add ? write(array.floats(), kAll, true) : write(array.floats(), kAll, false);
  }
};

template <int Count>
MT_INLINE uint32_t inside(int64_t first, int64_t step, int64_t size) {
  uint32_t bits = (1u << Count) - 1;
  for (int i = 0; i < Count && first + i * step < 0; ++i) bits &= ~(1u << i);
  for (int i = Count - 1; i >= 0 && first + i * step >= size; --i) bits &= ~(1u << i);
  return bits;
}

// Calls visit(patch, block, at) for each vector of channels of each tile, where `at` is its offset
// in the planes.
template <class Down, class Across, Side side, class Visit>
MT_INLINE void for_each_patch(const Layer& layer, Range tiles, Range blocks, Planes planes,
                              const Visit& visit) {
  constexpr bool source = side == Side::source;
  constexpr int kRows = source ? Down::kPoints : Down::kOutputs;
  constexpr int kColumns = source ? Across::kPoints : Across::kOutputs;
  const Window w = layer.window;
  const Grid grid = layer.grid(side);
  const Cursor first = Cursor::at(w, Down::kOutputs, Across::kOutputs, tiles.begin);
  const int64_t down = w.height.dilation * grid.row_phases;
  const int64_t across = w.width.dilation * grid.column_phases;

  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    const auto [phase, depth_tap, array_block] = grid.place_of(block);
    const int64_t front = depth_tap * w.depth.dilation - grid.front;
    const int64_t top = phase / grid.column_phases - grid.top * grid.row_phases;
    const int64_t left = phase % grid.column_phases - grid.left * grid.column_phases;
    float* at = planes.from(0, block - blocks.begin).data;
    Cursor tile = first;
    for (int64_t count = tiles.size(); count > 0; tile.next_row()) {
      const int64_t z = front + tile.z.place, y = top + tile.y.place * grid.row_phases;
      const int64_t row_start = grid.offset(tile.image, array_block, z, y, 0);
      const uint32_t rows = z >= 0 && z < grid.depth ? inside<kRows>(y, down, grid.height) : 0;
      do {
        const int64_t x = left + tile.x.place * grid.column_phases;
        Patch patch = {row_start + x * kBlock, down * grid.width * kBlock, across * kBlock, rows,
                       inside<kColumns>(x, across, grid.width)};
#pragma GCC unroll 1
        for (int lane = 0; lane < kBlock; lane += kLanes, patch.start += kLanes, at += kLanes) {
          visit(patch, array_block * kBlock + lane, at);
        }
      } while (--count > 0 && !tile.x.advance());
    }
  }
}

template <class Down, class Across, Side side>
void transform_tiles(const Layer& layer, Operand array, Range tiles, Range blocks, Planes to) {
  for_each_patch<Down, Across, side>(
      layer, tiles, blocks, to,
      [&](const Patch& patch, int64_t, float* at) __attribute__((always_inline)) {
        Ints largest{};
        const auto read_row = [&](int i, auto& row) __attribute__((always_inline)) {
          patch.read_row(array, layer.zeros, i, row);
#pragma GCC unroll 10
          for (const Vec value : row) largest = larger(largest, magnitude(value));
        };
        if constexpr (side == Side::source) {
          transform<Down::B, Across::B>(read_row, at, to.point_stride);
          store(at + Down::kPoints * Across::kPoints * to.point_stride, (Vec)largest);
        } else {
          transform<Down::A, Across::A>(read_row, at, to.point_stride);
        }
      });
}

MT_INLINE int lanes_from(int64_t channel, int64_t channels) {
  return std::clamp<int64_t>(channels - channel, 0, kLanes);
}

template <class Down, class Across>
void restore_output(const Layer& layer, Planes from, Range tiles, Range blocks, const float* bias,
                    Result output) {
  for_each_patch<Down, Across, Side::target>(
      layer, tiles, blocks, from,
      [&](const Patch& patch, int64_t channel, const float* at) __attribute__((always_inline)) {
        const Vec shift =
            bias ? load_first(bias + channel, lanes_from(channel, layer.targets)) : Vec{};
        restore<Down::A, Across::A>(at, from.point_stride,
                                    [&](int i, const auto& row) __attribute__((always_inline)) {
                                      if (patch.has_row(i)) patch.write_row(output, i, row, shift);
                                    });
      });
}

// Calls visit(filter, lanes, phase, at) for each source channel and each vector of target channels.
// Of these `lanes` are real, and the first has its taps at offset `filter` of the weights.
template <int Taps, class Visit>
MT_INLINE void for_each_filter(const Layer& layer, Range source_blocks, Range target_blocks,
                               Planes planes, const Visit& visit) {
  const Grid sources = layer.grid(Side::source), targets = layer.grid(Side::target);
  for (int64_t block = source_blocks.begin; block < source_blocks.end; ++block) {
    const Grid::Place from = sources.place_of(block);
    const int64_t tap = layer.mirrored ? sources.depth_taps - 1 - from.depth_tap : from.depth_tap;
    for (int64_t vec = 0; vec < target_blocks.size() * kVecsPerBlock; ++vec) {
      const Grid::Place to = targets.place_of(target_blocks.begin + vec / kVecsPerBlock);
      const int64_t lane = vec % kVecsPerBlock * kLanes, target = to.block * kBlock + lane;
      const int64_t first = (from.phase + to.phase) * layer.phase_stride() +
                            target * layer.target_stride + tap * Taps;
      float* at =
          planes.from((block - source_blocks.begin) * kBlock, vec / kVecsPerBlock).data + lane;
      for (int64_t source = from.block * kBlock; source < (from.block + 1) * kBlock;
           ++source, at += kBlock) {
        visit(first + source * layer.source_stride,
              source < layer.sources ? lanes_from(target, layer.targets) : 0, from.phase + to.phase,
              at);
      }
    }
  }
}

// taps[t][lane] = weight[lane * stride + t]
template <int Taps>
MT_INLINE void gather_taps(const float* weight, int64_t stride, int lanes, Vec (&taps)[Taps]) {
  unroll<ceil_div(Taps, kLanes)>([&](auto square) __attribute__((always_inline)) {
    constexpr int kFirst = square * kLanes, kCount = std::min(Taps - kFirst, kLanes);
    Vec rows[kLanes];
    const float* from = weight + kFirst;
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane, from += stride) {
      rows[lane] = __builtin_expect(lane < lanes, 1) ? load_first(from, kCount) : Vec{};
    }
    transpose(rows);
#pragma GCC unroll 16
    for (int t = 0; t < kCount; ++t) taps[kFirst + t] = rows[t];
  });
}

// The reverse, under a write request.
template <int Taps>
MT_INLINE void scatter_taps(const Vec (&taps)[Taps], float* weight, int64_t stride, int lanes,
                            bool add) {
  unroll<ceil_div(Taps, kLanes)>([&](auto square) __attribute__((always_inline)) {
    constexpr int kFirst = square * kLanes, kCount = std::min(Taps - kFirst, kLanes);
    Vec rows[kLanes];
#pragma GCC unroll 16
    for (int t = 0; t < kLanes; ++t) rows[t] = taps[kFirst + t % kCount];
    transpose(rows);
    float* to = weight + kFirst;
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane, to += stride) {
      if (lane >= lanes) break;
      store_first(to, add ? load_first(to, kCount) + rows[lane] : rows[lane], kCount);
    }
  });
}

template <int Taps>
MT_INLINE void mirror(Vec (&taps)[Taps]) {
#pragma GCC unroll 16
  for (int t = 0; t < Taps / 2; ++t) std::swap(taps[t], taps[Taps - 1 - t]);
}

template <class Down, class Across>
void transform_filters(const Layer& layer, const float* weight, Range source_blocks,
                       Range target_blocks, Planes to) {
  constexpr int kTaps = Down::kTaps * Across::kTaps;
  for_each_filter<kTaps>(
      layer, source_blocks, target_blocks, to, [&](int64_t filter, int lanes, int64_t, float* at) {
        Vec taps[kTaps];
        gather_taps(weight + filter, layer.target_stride, lanes, taps);
        if (layer.mirrored) mirror(taps);
        const auto read_row = [&](int i, auto& row) __attribute__((always_inline)) {
#pragma GCC unroll 10
          for (int j = 0; j < Across::kTaps; ++j) row[j] = taps[i * Across::kTaps + j];
        };
        transform<Down::G, Across::G>(read_row, at, to.point_stride);
      });
}

template <class Down, class Across>
bool restore_filters(const Layer& layer, Planes from, Range source_blocks, Range target_blocks,
                     Output weight) {
  constexpr int kTaps = Down::kTaps * Across::kTaps;
  Ints largest_term{}, largest_tap{};
  const auto restore_one = [&](int64_t filter, int lanes, int64_t phase, const float* at) {
    Vec taps[kTaps];
    const auto write_row = [&](int i, const auto& row) __attribute__((always_inline)) {
#pragma GCC unroll 10
      for (int j = 0; j < Across::kTaps; ++j) taps[i * Across::kTaps + j] = row[j];
    };
    largest_term =
        larger(largest_term, restore<Down::G, Across::G>(at, from.point_stride, write_row));
    if (layer.mirrored) mirror(taps);
    unroll<kTaps>([&](int t) __attribute__((always_inline)) {
      if (layer.used_taps[phase] >> t & 1) largest_tap = larger(largest_tap, magnitude(taps[t]));
    });
    scatter_taps(taps, weight.data + filter, layer.target_stride, lanes, weight.add);
  };
  for_each_filter<kTaps>(layer, source_blocks, target_blocks, from, restore_one);
  const float term = std::bit_cast<float>(largest_lane(largest_term));
  const float tap = std::bit_cast<float>(largest_lane(largest_tap));
  constexpr float kMostCancelled = 32;  // beyond what the scheme cancels in any case
  return term < 1e30f &&
         term <= tap * kMostCancelled * __builtin_sqrtf(Down::kGrowth * Across::kGrowth);
}

template <class Down, class Across>
constexpr Scheme scheme() {
  return {Down::kOutputs,
          Across::kOutputs,
          Down::kTaps,
          Across::kTaps,
          transform_tiles<Down, Across, Side::source>,
          transform_tiles<Down, Across, Side::target>,
          transform_filters<Down, Across>,
          restore_output<Down, Across>,
          restore_filters<Down, Across>};
}

}  // namespace

constinit const Scheme kSchemes[kSchemeCount] = {
    scheme<Filtering<4, 3>, Filtering<4, 3>>(), scheme<Filtering<2, 3>, Filtering<2, 3>>(),
    scheme<Filtering<4, 5>, Filtering<4, 5>>(), scheme<Filtering<1, 1>, Filtering<6, 3>>(),
    scheme<Filtering<1, 1>, Filtering<6, 5>>(), scheme<Filtering<1, 1>, Filtering<4, 7>>(),
    scheme<Filtering<4, 2>, Filtering<4, 2>>(),
};

}  // namespace minitorch::MT_ISA
