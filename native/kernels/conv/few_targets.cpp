// Convolution to a few channels, as in a generator's last layer or a first layer's input gradient.
// The tile's vectors run along the source channels instead, and their lanes are added up at the
// end.
#include "kernels/conv/drivers.h"
#include "kernels/conv/product.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA::direct {
namespace {

// 16 registers: 4 pixels x 3 targets + 3 weights + 1 source.
constexpr int kPixels = 4, kMostTargets = kRegisters == 32 ? 4 : 3;

struct LaneByLane : Floats {
  MT_INLINE static Vec broadcast(const float* from) { return load(from); }
};

// As [source block][tap][vector of the block][target][lane].
void pack_filter(const Sweep& s, const Filter<float>& filter, float* packed) {
  for (int64_t block = 0; block < s.source.channels; block += kBlock) {
    for (int64_t tap = 0; tap < s.taps(); ++tap) {
      for (int64_t first = block; first < block + kBlock; first += kLanes) {
        for (int64_t target = 0; target < s.target.channels; ++target) {
          const float* from = filter.data + target * filter.target_stride + tap;
          for (int64_t source = first; source < first + kLanes; ++source) {
            *packed++ = source < s.source.channels ? from[source * filter.source_stride] : 0;
          }
        }
      }
    }
  }
}

// Adds lanes that lie Span apart. The sums from a and from b alternate, Span at a time.
template <int Span>
MT_INLINE Vec interleaved_sums(Vec a, Vec b) {
  return shuffle<exchanged_lane<Span, 0>>(a, b) + shuffle<exchanged_lane<Span, 1>>(a, b);
}

// Lane i is the sum of the lanes of sums[i], and the other lanes are zero.
template <int Count>
MT_INLINE Vec sum_each(const Vec (&sums)[Count]) {
  const auto at = [&](int i) { return sums[std::min(i, Count - 1)]; };
  Vec total =
      interleaved_sums<2>(interleaved_sums<1>(at(0), at(1)), interleaved_sums<1>(at(2), at(3)));
  unroll<kLanes / 8>(
      [&](auto level) { total += shuffle<partner_lane<(4 << level)>>(total, total); });
  return lane_numbers() < Count ? total : Vec{};
}

struct Operands {
  const float *source, *packed;
  Vec bias;
  Output target;
};

template <int Targets = kMostTargets>
void compute(const Operands& p, int64_t targets, List pixels, List terms) {
  if constexpr (Targets > 1) {
    if (targets < Targets) return compute<Targets - 1>(p, targets, pixels, terms);
  }
  for (int64_t first = 0; first < pixels.size; first += kPixels) {
    const float* starts[kPixels];
    unroll<kPixels>([&](int row) {
      starts[row] = p.source + pixels.entries[std::min(first + row, pixels.size - 1)].source;
    });
    Tile<kPixels, Targets, LaneByLane> tile;
    for (const Offsets* term = terms.entries; term < terms.entries + terms.size; ++term) {
      const auto source = [&](int row, int64_t vec) {
        return starts[row] + term->source + vec * kLanes;
      };
      tile.multiply(source, {p.packed + term->other}, kVecsPerBlock);
    }
    unroll<kPixels>([&](int row) __attribute__((always_inline)) {
      if (first + row >= pixels.size) return;
      float* to = p.target.data + pixels.entries[first + row].other;
      store(to, sum_each(tile.sums[row]) + p.bias, p.target.add);
      for (int lane = kLanes; lane < kBlock; lane += kLanes) store(to + lane, Vec{});
    });
  }
}

}  // namespace

bool has_few_targets(const Sweep& s) {
  const int64_t sources = s.source.channels, targets = s.target.channels;
  if (s.groups > 1 || s.source.layout.block_channels != kBlock) return false;
  if (sources == 0 || targets == 0 || targets > kMostTargets) return false;
  // Adding up the lanes is repaid if it at least halves the vectors to multiply.
  return 2 * targets * blocks_of(sources) * kVecsPerBlock <= sources;
}

void convolve_to_few(const Sweep& sweep, const float* source, const Filter<float>& filter,
                     const float* bias, Output target) {
  if (sweep.pixels() == 0) return;
  const int64_t targets = sweep.target.channels, pitch = targets * kBlock;
  const int64_t blocks = blocks_of(sweep.source.channels), terms = blocks * sweep.taps();
  const Scratch packed(terms * pitch * sizeof(float));
  pack_filter(sweep, filter, packed.as<float>());
  const Operands operands = {source, packed.as<float>(), bias ? load_first(bias, targets) : Vec{},
                             target};

  Sweep by_blocks = sweep;  // a term is a whole block and a tap
  by_blocks.source.layout.block_channels = 1;
  const Regions regions(sweep);
  const double products =
      1.0 * sweep.batch * output_pixels(sweep.window) * terms * (pitch + kBlock);
  const int threads = threads_for(products * kNanosecondsPerProduct);
  const int64_t step_size = step_pixels(sweep, sweep.source.channels, 0);
  const int64_t steps = round_up(ceil_div(sweep.pixels(), step_size), threads);
  const Buffers<Offsets> lists(threads, terms + largest_share(step_size, kPixels));
  parallel_for(threads, steps, [&](int64_t step, int slot) {
    regions.for_each_share(step, steps, kPixels, [&](const Share& share) {
      compute(operands, targets, list_pixels(by_blocks, share, lists[slot] + terms),
              list_terms(by_blocks, share, {0, blocks}, pitch, lists[slot]));
    });
  });
}

}  // namespace minitorch::MT_ISA::direct
