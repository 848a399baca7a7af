// The driver of the forward pass and the input gradient.
#include "kernels/conv/drivers.h"
#include "kernels/conv/packing.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA::direct {
namespace {

// A task is a slab of target channels on a part of the pixels. It packs the slab's weights for one
// chunk of source channels at a time, and uses them for several steps of pixels. The packed weights
// stay in the level-2 cache, and so does a step's share of the source.
struct Plan {
  int threads;
  int64_t pitch, panel_words;
  int64_t chunk_channels, slab_channels, slabs;
  int64_t parts, steps_per_part, step_pixels;
};

// In equal chunks that leave room for a slab wide enough to repay the reading of the source, and
// for steps long enough to repay the reading of the weights.
int64_t chunk_channels(const Sweep& s) {
  constexpr int64_t kPixels = 256;
  const int64_t sources = std::max<int64_t>(s.source.channels, 1);
  const int64_t width = std::min<int64_t>(round_up(s.target.channels, kBlock), 4 * kBlock);
  const int64_t most = std::max<int64_t>(cache_room() / std::max(s.taps() * width, kPixels), 1);
  const int64_t unit = most >= kBlock ? kBlock : 1;
  const int64_t chunks = ceil_div(sources, most / unit * unit);
  return std::min(sources, round_up(ceil_div(sources, chunks), unit));
}

Plan make_plan(const Sweep& s) {
  constexpr int64_t kTasksPerThread = 8;
  constexpr int64_t kPackingPixels = 12;  // a weight costs as much to pack as to use this often
  constexpr int64_t kStoringTerms = 16;   // and a sum as much to store as to add this many terms
  const int64_t targets = round_up(s.groups * s.target.channels, kBlock);
  const double outputs = s.batch * output_pixels(s.window), terms = s.source.channels * s.taps();
  const double products = (outputs + kPackingPixels) * terms + s.pixels() * kStoringTerms;

  Plan plan;
  plan.threads = threads_for(products * targets * kNanosecondsPerProduct);
  plan.pitch = pitch_for(s.target.channels);
  plan.chunk_channels = chunk_channels(s);
  plan.panel_words = plan.chunk_channels * s.taps() * plan.pitch;

  // Each part packs the weights anew. So slabs get narrower first, and parts become short only
  // to give all threads the same number of tasks.
  const int64_t wanted = plan.threads == 1 ? 1 : plan.threads * kTasksPerThread;
  const int64_t enough = std::min<int64_t>(wanted, 2 * plan.threads);
  const int64_t long_parts = std::max<int64_t>(s.pixels() / (40 * kPackingPixels), 1);
  const int64_t unit = round_up(plan.pitch, kBlock), units = ceil_div(targets, unit);
  const int64_t slab_units =
      std::min({cache_room() / (plan.chunk_channels * s.taps() * unit),
                ceil_div(s.target.channels, unit), units / ceil_div(enough, long_parts)});
  plan.slabs = ceil_div(units, std::max<int64_t>(slab_units, 1));
  plan.slab_channels = ceil_div(units, plan.slabs) * unit;
  plan.parts = std::min(long_parts, ceil_div(wanted, plan.slabs));
  while (plan.slabs * plan.parts < wanted && plan.slabs * plan.parts % plan.threads != 0 &&
         plan.parts * kPackingPixels < s.pixels()) {
    ++plan.parts;
  }

  plan.step_pixels = step_pixels(s, plan.chunk_channels, 0);
  plan.steps_per_part = ceil_div(s.pixels(), plan.parts * plan.step_pixels);
  return plan;
}

template <class Element, class Word>
struct Task {
  const Sweep& sweep;
  const Plan& plan;
  const Regions& regions;
  const Word* source;
  const Filter<Element>& filter;
  const Word* bias;
  OutputOf<Word> target;

  int64_t part;
  Word* packed;
  Offsets *term_entries, *pixel_entries;

  // A slab is whole blocks, so groups that share a block take turns in one task.
  void run(Range slab) const {
    const int64_t sources = sweep.source.channels, targets = sweep.target.channels;
    const int64_t chunks = std::max<int64_t>(ceil_div(sources, plan.chunk_channels), 1);
    for (int64_t group = slab.begin / targets; group * targets < slab.end; ++group) {
      const Range own = slab.within({group * targets, (group + 1) * targets});
      for (int64_t index = 0; index < chunks; ++index) {
        const Range chunk =
            Range{group * sources, (group + 1) * sources}.piece(index, plan.chunk_channels);
        if (chunk.size() > 0) pack_panels(group, chunk, own);
        for (int64_t step = 0; step < plan.steps_per_part; ++step) {
          regions.for_each_share(
              part * plan.steps_per_part + step, plan.parts * plan.steps_per_part,
              rows_for(plan.pitch / kLanes),
              [&](const Share& share) { compute(share, chunk, own, index == 0); });
        }
      }
    }
  }

  void pack_panels(int64_t group, Range sources, Range targets) const {
    const int64_t group_size = sweep.source.channels * sweep.target.channels * sweep.taps();
    const int64_t first_source = sources.begin - group * sweep.source.channels;
    const Element* chunk = filter.data + group * group_size + first_source * filter.source_stride;
    for_each_panel(targets, [&](const Panel& panel) {
      const int64_t first_target = panel.first + panel.own.begin - group * sweep.target.channels;
      pack({.data = chunk + first_target * filter.target_stride,
            .limit = filter.data + sweep.groups * group_size,
            .channels = sources,
            .taps = sweep.taps(),
            .channel_stride = filter.source_stride,
            .lane_stride = filter.target_stride},
           panel, plan.pitch, packed + panel.index * plan.panel_words);
    });
  }

  void compute(const Share& share, Range sources, Range targets, bool first_chunk) const {
    constexpr int64_t kPerWord = sizeof(Word) / sizeof(Element);
    const Range words = {sources.begin / kPerWord, ceil_div(sources.end, kPerWord)};
    const bool add = target.add || !first_chunk, biased = bias && first_chunk;
    const List terms = list_terms(sweep, share, words, plan.pitch, term_entries);
    if (terms.size == 0 && add && !biased) return;
    const List pixels = list_pixels(sweep, share, pixel_entries);
    for_each_panel(targets, [&](const Panel& panel) {
      multiply({.rows = pixels,
                .depth = terms,
                .panel = panel,
                .a = source,
                .b = packed + panel.index * plan.panel_words,
                .c = target.data + channel_offset(panel.first, sweep.target.layout),
                .c_block_stride = sweep.target.layout.block_stride,
                .bias = biased ? bias : nullptr,
                .add = add || panel.own.begin > 0,  // or the group before would be erased
                .c_is_cold = true,
                .has_halves = sweep.has_halves});
    });
    if (!add && targets.end == sweep.groups * sweep.target.channels)
      clear_padding(pixels, targets.end);
  }

  // The vectors of the last block that no panel covers.
  void clear_padding(List pixels, int64_t channels) const {
    for (int64_t lane = round_up(channels, kLanes); lane % kBlock != 0; lane += kLanes) {
      Word* to = target.data + channel_offset(lane, sweep.target.layout);
      for (int64_t i = 0; i < pixels.size; ++i) {
        store_words(to + pixels.entries[i].other, VectorOf<Word>{});
      }
    }
  }
};

}  // namespace

template <class Element, class Word>
void convolve(const Sweep& sweep, const Word* source, const Filter<Element>& filter,
              const Word* bias, OutputOf<Word> target) {
  if (sweep.pixels() == 0 || sweep.target.channels == 0) return;
  const Plan plan = make_plan(sweep);
  const Regions regions(sweep);
  const int64_t terms = plan.chunk_channels * sweep.taps();
  const Buffers<Word> packed(plan.threads,
                             most_panels(plan.slab_channels, sweep.groups) * plan.panel_words);
  const Buffers<Offsets> lists(plan.threads, terms + largest_share(plan.step_pixels, kBlock));
  const Range channels = {0, sweep.groups * sweep.target.channels};
  parallel_for(plan.threads, plan.parts * plan.slabs, [&](int64_t index, int slot) {
    const Task<Element, Word> task = {sweep,
                                      plan,
                                      regions,
                                      source,
                                      filter,
                                      bias,
                                      target,
                                      index / plan.slabs,
                                      packed[slot],
                                      lists[slot],
                                      lists[slot] + terms};
    task.run(channels.piece(index % plan.slabs, plan.slab_channels));
  });
}

template void convolve(const Sweep&, const float*, const Filter<float>&, const float*, Output);
template void convolve(const Sweep&, const int32_t*, const Filter<int16_t>&, const int32_t*,
                       OutputOf<int32_t>);
template void convolve(const Sweep&, const float*, const Filter<int16_t>&, const float*, Output);

}  // namespace minitorch::MT_ISA::direct
