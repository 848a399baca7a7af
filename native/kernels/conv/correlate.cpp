// The driver of the weight and bias gradients.
#include <numeric>

#include "kernels/conv/drivers.h"
#include "kernels/conv/packing.h"
#include "kernels/half_pairs.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA::direct {
namespace {

// A task sums, in the level-2 cache, the gradient between a slab of one group's target channels
// and a chunk of its source channels, over a part of the pixels. Parts are then added up in order.
struct Split {
  int64_t slab_channels, chunk_channels, parts;
};

int64_t slabs_of(const Sweep& s, const Split& split) {
  return ceil_div(s.target.channels, split.slab_channels);
}
int64_t chunks_of(const Sweep& s, const Split& split) {
  return std::max<int64_t>(ceil_div(s.source.channels, split.chunk_channels), 1);
}
int64_t tasks_of(const Sweep& s, const Split& split) {
  return s.groups * slabs_of(s, split) * chunks_of(s, split) * split.parts;
}

// Until the busiest thread is done. Each slab reads the source again, each chunk the target, and
// each part writes a gradient of its own.
double nanoseconds(const Sweep& s, const Split& split, int threads) {
  constexpr double kNanosecondsPerWord = 0.15;
  const double pixels = 1.0 * s.pixels() / split.parts;
  const double weights = 1.0 * split.slab_channels * split.chunk_channels * s.taps();
  const double words =
      pixels * (split.slab_channels + split.chunk_channels * source_pixels_each(s)) +
      weights * (split.parts > 1 ? 4 : 1);
  const double task = weights * pixels * kNanosecondsPerProduct + words * kNanosecondsPerWord;
  // Threads never finish quite together, and the shorter the tasks the less that matters.
  return task * (ceil_div(tasks_of(s, split), threads) + (threads > 1 ? 0.1 : 0));
}

// Tries halving slabs and chunks, each with a few counts of parts.
Split cheapest_split(const Sweep& s, int threads) {
  const int64_t unit = pitch_for(s.target.channels);
  const auto halved = [](int64_t chunk) {
    return round_up(chunk / 2, chunk > kBlock ? kBlock : 1);
  };
  Split best = {};
  double least = __builtin_inf();
  for (int64_t slab = round_up(s.target.channels, unit);; slab = round_up(slab / 2, unit)) {
    for (int64_t chunk = std::max<int64_t>(s.source.channels, 1); chunk > 0;
         chunk = halved(chunk)) {
      if (slab * chunk * s.taps() > cache_room() && (slab > unit || chunk > 1)) continue;
      const int64_t pieces = tasks_of(s, {slab, chunk, 1});
      const int64_t even = threads / std::gcd<int64_t>(threads, pieces);
      for (const int64_t parts : {int64_t{1}, ceil_div(threads, pieces), even, 4 * even}) {
        const double cost = nanoseconds(s, {slab, chunk, parts}, threads);
        if (cost >= least) continue;
        best = {slab, chunk, parts};
        least = cost;
      }
      if (chunk <= kBlock) break;
    }
    if (slab == unit) return best;
  }
}

// A step's pixels stay in the level-2 cache while all regions pass by, and a slice of them in the
// level-1 cache while all terms do.
struct Plan : Split {
  int threads;
  int64_t pitch, panel_words;
  int64_t steps_per_part, step_pixels, slice_pixels;
};

Plan make_plan(const Sweep& s) {
  const double products = (s.pixels() + 12.0) * (s.source.channels * s.taps() + 8);
  const int64_t targets = s.groups * round_up(s.target.channels, kLanes);
  const int threads = threads_for(products * targets * kNanosecondsPerProduct);
  Plan plan = {cheapest_split(s, threads), threads};
  plan.pitch = pitch_for(s.target.channels);
  plan.panel_words = plan.chunk_channels * s.taps() * plan.pitch;
  plan.step_pixels = step_pixels(s, plan.chunk_channels, plan.slab_channels);
  plan.steps_per_part = ceil_div(s.pixels(), plan.parts * plan.step_pixels);
  // Pixels that lie a stride apart have only some of the cache's sets to live in.
  plan.slice_pixels = s.window.width.stride == 1 || plan.chunk_channels < kBlock ? 128 : 48;
  return plan;
}

// Regions of one tap have the longest sums, but only the channels are left to fill the tiles.
bool prefers_single_taps(const Sweep& s, const Plan& plan) {
  const bool short_sums = s.pixels() / plan.parts < 32 * s.taps();
  return plan.chunk_channels >= (short_sums ? kBlock / 2 : 2 * kBlock);
}

// `one` is a word whose values are all 1.
template <class Arithmetic, class Word>
VectorOf<Word> sum_pixels(const Word* from, int64_t count, uint32_t one) {
  using Vector = VectorOf<Word>;
  const Vector ones = (Vector)(Bits{} + one);
  const auto add = [&](Vector& sum, int64_t pixel) {
    sum = Arithmetic::multiply_add(load_words(from + pixel * kBlock), ones, sum);
  };
  Vector sums[4] = {};
  int64_t pixel = 0;
  for (; pixel + 4 <= count; pixel += 4) unroll<4>([&](int i) { add(sums[i], pixel + i); });
  for (; pixel < count; ++pixel) add(sums[0], pixel);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

Bits sum_pixels(const Sweep&, const int32_t* from, int64_t count) {
  return sum_pixels<Pairs>(from, count, 0x0001'0001);
}
Vec sum_pixels(const Sweep& sweep, const float* from, int64_t count) {
  return sweep.has_halves ? sum_pixels<HalfPairs>(from, count, 0x3f80'3f80)
                          : sum_pixels<Floats>(from, count, 0x3f80'0000);
}

template <class Word>
struct Task {
  const Sweep& sweep;
  const Plan& plan;
  const Regions& regions;
  const Word *source, *target;

  Range sources, targets;
  Word* sums;  // for each panel, the weight's and then the bias's
  Offsets *term_entries, *pixel_entries;

  Word* weight_sums(const Panel& panel) const {
    return sums + panel.index * (plan.panel_words + plan.pitch);
  }
  Word* bias_sums(const Panel& panel) const { return weight_sums(panel) + plan.panel_words; }

  // `weight` starts at the chunk's first term.
  void run(int64_t part, OutputOf<Word> weight, OutputOf<Word> bias) const {
    for_each_panel(targets, [&](const Panel& panel) {
      std::memset(weight_sums(panel), 0, (plan.panel_words + plan.pitch) * sizeof(Word));
    });
    const int64_t steps = plan.parts * plan.steps_per_part, first = part * plan.steps_per_part;
    for (int64_t step = first; step < first + plan.steps_per_part; ++step) {
      if (weight.data) {
        regions.for_each_share(step, steps, plan.slice_pixels,
                               [&](const Share& share) { sum_weight(share); });
      }
      if (bias.data) sum_bias({sweep.pixels() * step / steps, sweep.pixels() * (step + 1) / steps});
    }
    const int64_t filter_size = sweep.source.channels * sweep.taps();
    for_each_panel(targets, [&](const Panel& panel) {
      const int64_t channel = panel.first + panel.own.begin;
      if (weight.data) {
        unpack<Word>(weight_sums(panel), panel, plan.pitch, sources.size() * sweep.taps(),
                     filter_size, {weight.data + channel * filter_size, weight.add});
      }
      if (bias.data)
        unpack<Word>(bias_sums(panel), panel, plan.pitch, 1, 1, {bias.data + channel, bias.add});
    });
  }

  void sum_weight(const Share& share) const {
    const List terms = list_terms(sweep, share, sources, plan.pitch, term_entries);
    if (terms.size == 0) return;
    const List pixels = list_pixels(sweep, share, pixel_entries);
    for (int64_t first = 0; first < pixels.size; first += plan.slice_pixels) {
      const List slice = {pixels.entries + first, std::min(plan.slice_pixels, pixels.size - first)};
      for_each_panel(targets, [&](const Panel& panel) {
        multiply({.rows = terms,
                  .depth = slice,
                  .panel = panel,
                  .a = source,
                  .b = target + channel_offset(panel.first, sweep.target.layout),
                  .c = weight_sums(panel),
                  .b_block_stride = sweep.target.layout.block_stride,
                  .add = true,
                  .has_halves = sweep.has_halves});
      });
    }
  }

  void sum_bias(Range pixels) const {
    const auto& [channels, area, layout] = sweep.target;
    for (int64_t image = pixels.begin / area; image * area < pixels.end; ++image) {
      const Range own = pixels.within({image * area, (image + 1) * area});
      const Word* from = target + image * layout.image_stride + (own.begin - image * area) * kBlock;
      for_each_panel(targets, [&](const Panel& panel) {
        for (int lane = 0; lane < panel.vecs * kLanes; lane += kLanes) {
          const int64_t offset = channel_offset(panel.first + lane, sweep.target.layout);
          Word* to = bias_sums(panel) + lane;
          store_words(to, load_words(to) + sum_pixels(sweep, from + offset, own.size()));
        }
      });
    }
  }
};

// A gradient that several parts of the pixels add to. The first part works on the result itself,
// and the others on copies.
template <class Word>
class Parts {
 public:
  Parts(OutputOf<Word> result, int64_t size, int64_t parts)
      : result_(result),
        size_(size),
        copies_(result.data ? parts - 1 : 0),
        memory_(copies_, size) {}

  OutputOf<Word> of(int64_t part, int64_t offset) const {
    if (!result_.data) return {};
    if (part == 0) return {result_.data + offset, result_.add};
    return {memory_[part - 1] + offset};
  }

  void add_up() const {
    using Wrapping = std::conditional_t<std::is_same_v<Word, float>, float, uint32_t>;
    if (copies_ == 0) return;
    parallel_ranges(size_, 0.25 * copies_, [&](int64_t begin, int64_t end) {
      for (int64_t copy = 0; copy < copies_; ++copy) {
        auto* total = reinterpret_cast<Wrapping*>(result_.data);
        const Word* part = memory_[copy];
        for (int64_t i = begin; i < end; ++i) total[i] += part[i];
      }
    });
  }

 private:
  OutputOf<Word> result_;
  int64_t size_, copies_;
  Buffers<Word> memory_;
};

}  // namespace

template <class Word>
void correlate(const Sweep& whole, const Word* source, const Word* target, OutputOf<Word> weight,
               OutputOf<Word> bias) {
  if (whole.target.channels == 0 || (!weight.data && !bias.data)) return;
  Sweep sweep = whole;
  if (!weight.data) sweep.source.channels = 0;
  const Plan plan = make_plan(sweep);
  if (sweep.cut == Cut::outputs && prefers_single_taps(sweep, plan)) sweep.cut = Cut::taps;
  const Regions regions(sweep);

  const int64_t sources = sweep.source.channels, targets = sweep.target.channels;
  const int64_t terms = plan.chunk_channels * sweep.taps();
  const Parts<Word> weights(weight, sweep.groups * targets * sources * sweep.taps(), plan.parts);
  const Parts<Word> biases(bias, sweep.groups * targets, plan.parts);
  const Buffers<Word> sums(plan.threads, most_panels(plan.slab_channels, sweep.groups) *
                                             (plan.panel_words + plan.pitch));
  const Buffers<Offsets> lists(plan.threads,
                               terms + largest_share(plan.step_pixels, plan.slice_pixels));

  const int64_t slabs = slabs_of(sweep, plan), chunks = chunks_of(sweep, plan);
  parallel_for(plan.threads, tasks_of(sweep, plan), [&](int64_t index, int slot) {
    const int64_t chunk = index % chunks, slab = index / chunks % slabs;
    const int64_t group = index / (chunks * slabs) % sweep.groups;
    const int64_t part = index / (chunks * slabs * sweep.groups);
    const Task<Word> task = {
        .sweep = sweep,
        .plan = plan,
        .regions = regions,
        .source = source,
        .target = target,
        .sources = Range{group * sources, (group + 1) * sources}.piece(chunk, plan.chunk_channels),
        .targets = Range{group * targets, (group + 1) * targets}.piece(slab, plan.slab_channels),
        .sums = sums[slot],
        .term_entries = lists[slot],
        .pixel_entries = lists[slot] + terms};
    task.run(part, weights.of(part, chunk * terms),
             chunk == 0 ? biases.of(part, 0) : OutputOf<Word>{});
  });
  weights.add_up();
  biases.add_up();
}

template void correlate(const Sweep&, const float*, const float*, Output, Output);
template void correlate(const Sweep&, const int32_t*, const int32_t*, OutputOf<int32_t>,
                        OutputOf<int32_t>);

}  // namespace minitorch::MT_ISA::direct
