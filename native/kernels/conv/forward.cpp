// The forward pass and the input gradient, which is a forward pass from the output's gradient to
// the input's with other regions and with the weight's two channel axes exchanged.
#include "kernels/conv/packing.h"
#include "kernels/conv/weight_gradient.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace direct {
namespace {

// Channel counts are those of one group.
template <class Element, class Word>
struct Pass {
  const Convolution& conv;
  Cut cut;
  int64_t source_channels, target_channels, pixels;
  Layout source_layout, target_layout;
  int64_t source_weight_stride, target_weight_stride;
  const Element *source, *weight;
  const Word* bias;
  OutputOf<Word> target;
};

// A task is a slab of target channels on a part of the pixels. It packs the slab's weights for one
// chunk of source channels at a time, and uses them for several steps of pixels. The packed weights
// take a quarter of the level-2 cache, and so does a step's share of the source.
struct Plan {
  int threads;
  int64_t pitch, chunk_channels, slab_channels, slabs, parts, steps_per_part, step_pixels;
};

template <class Element, class Word>
Plan make_plan(const Pass<Element, Word>& p) {
  constexpr int64_t kTasksPerThread = 8;
  constexpr int64_t kPixelsWorthPacking = 512;  // packing costs as much as a dozen pixels
  const int64_t room = l2_cache_bytes() / 4 / sizeof(Word), taps = taps_of(p.conv.window);
  const int64_t sources = std::max<int64_t>(p.source_channels, 1);
  const int64_t targets = round_up(p.conv.groups * p.target_channels, kBlock);

  Plan plan;
  const double terms = 1.0 * sources * taps * output_pixels(p.conv.window) * p.conv.batch;
  plan.threads = threads_for((terms + 16.0 * p.pixels + 12.0 * sources * taps) * targets *
                             kNanosecondsPerProduct);
  plan.pitch = pitch_for(p.target_channels);
  plan.chunk_channels = ceil_div(sources, ceil_div(sources * taps * plan.pitch, room));
  if (plan.chunk_channels > kBlock) {
    plan.chunk_channels = std::min(sources, round_up(plan.chunk_channels, kBlock));
  }

  const int64_t wanted = plan.threads == 1 ? 1 : plan.threads * kTasksPerThread;
  const int64_t cheap_parts = std::max<int64_t>(p.pixels / kPixelsWorthPacking, 1);
  const int64_t unit = round_up(plan.pitch, kBlock), units = ceil_div(targets, unit);
  const int64_t slab_units =
      std::min({room / (plan.chunk_channels * taps * unit), ceil_div(p.target_channels, unit),
                units / ceil_div(wanted, cheap_parts)});
  plan.slabs = ceil_div(units, std::max<int64_t>(slab_units, 1));
  plan.slab_channels = ceil_div(units, plan.slabs) * unit;
  plan.parts = std::min(cheap_parts, ceil_div(wanted, plan.slabs));
  while (plan.slabs * plan.parts < wanted && plan.slabs * plan.parts % plan.threads != 0 &&
         plan.parts * 16 < p.pixels) {
    ++plan.parts;
  }

  plan.step_pixels = std::clamp<int64_t>(room / plan.chunk_channels, 96, 2048);
  plan.steps_per_part = ceil_div(p.pixels, plan.parts * plan.step_pixels);
  return plan;
}

template <class Element, class Word>
class Driver {
 public:
  explicit Driver(const Pass<Element, Word>& pass)
      : p_(pass),
        plan_(make_plan(pass)),
        regions_(pass.conv.batch, pass.conv.window, pass.cut),
        taps_(taps_of(pass.conv.window)),
        panel_words_(plan_.chunk_channels * taps_ * plan_.pitch) {}

  void run() const {
    const int64_t packed_words = round_up(most_panels(plan_.slab_channels) * panel_words_, kBlock);
    const int64_t terms = plan_.chunk_channels * taps_;
    const int64_t entries = round_up(terms + plan_.step_pixels + 2 * kBlock, kBlock);
    const Scratch packed(plan_.threads * packed_words * sizeof(Word));
    const Scratch lists(plan_.threads * entries * sizeof(Offsets));
    parallel_for(plan_.threads, plan_.parts * plan_.slabs, [&](int64_t task, int slot) {
      Offsets* list = lists.as<Offsets>() + slot * entries;
      run_task(task % plan_.slabs,
               {task / plan_.slabs, packed.as<Word>() + slot * packed_words, list, list + terms});
    });
  }

 private:
  static constexpr int64_t kChannelsPerWord = sizeof(Word) / sizeof(Element);

  struct Task {
    int64_t part;
    Word* packed;
    Offsets *terms, *pixels;
  };

  // A slab is whole blocks, so groups that share a block take turns in one task.
  void run_task(int64_t slab, const Task& task) const {
    const int64_t channels = p_.conv.groups * p_.target_channels;
    const Range targets = Range{0, channels}.piece(slab, plan_.slab_channels);
    if (targets.size() <= 0) return;
    const int64_t chunks = std::max<int64_t>(ceil_div(p_.source_channels, plan_.chunk_channels), 1);
    for (int64_t group = targets.begin / p_.target_channels;
         group * p_.target_channels < targets.end; ++group) {
      const Range own =
          targets.within({group * p_.target_channels, (group + 1) * p_.target_channels});
      const Range sources = {group * p_.source_channels, (group + 1) * p_.source_channels};
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        pack_panels(task, group, sources.piece(chunk, plan_.chunk_channels), own);
        convolve(task, sources.piece(chunk, plan_.chunk_channels), own, chunk == 0);
      }
    }
  }

  void pack_panels(const Task& task, int64_t group, Range sources, Range targets) const {
    if (sources.size() == 0) return;
    const int64_t group_size = p_.source_channels * p_.target_channels * taps_;
    const Element* chunk = p_.weight + group * group_size +
                           (sources.begin - group * p_.source_channels) * p_.source_weight_stride;
    for_each_panel(targets, [&](const Panel& panel) {
      const int64_t target = panel.first + panel.own.begin - group * p_.target_channels;
      pack({.data = chunk + target * p_.target_weight_stride,
            .limit = p_.weight + p_.conv.groups * group_size,
            .channels = sources,
            .taps = taps_,
            .channel_stride = p_.source_weight_stride,
            .lane_stride = p_.target_weight_stride},
           panel, plan_.pitch, task.packed + panel.index * panel_words_);
    });
  }

  void convolve(const Task& task, Range sources, Range targets, bool first_chunk) const {
    const Range words = {sources.begin / kChannelsPerWord, ceil_div(sources.end, kChannelsPerWord)};
    const Word* bias = first_chunk ? p_.bias : nullptr;
    const bool add = p_.target.add || !first_chunk;
    const bool last_group = targets.end == p_.conv.groups * p_.target_channels;
    const Range padding = {round_up(targets.end, kLanes), round_up(targets.end, kBlock)};

    const auto convolve_share = [&](const Share& share) {
      const List terms =
          list_terms(share, p_.source_layout, words, p_.conv.window, plan_.pitch, task.terms);
      if (terms.size == 0 && add && !bias) return;
      const List pixels = list_pixels(share, p_.source_layout, p_.target_layout, task.pixels);
      for_each_panel(targets, [&](const Panel& panel) {
        multiply({.rows = pixels,
                  .depth = terms,
                  .panel = panel,
                  .a = reinterpret_cast<const Word*>(p_.source),
                  .b = task.packed + panel.index * panel_words_,
                  .c = p_.target.data + channel_offset(panel.first, p_.target_layout),
                  .c_block_stride = p_.target_layout.block_stride,
                  .bias = bias,
                  .add = add || panel.own.begin > 0});
      });
      if (last_group && !add) clear(pixels, padding);
    };
    const int64_t steps = plan_.parts * plan_.steps_per_part;
    for (int64_t step = 0; step < plan_.steps_per_part; ++step) {
      regions_.for_each_share(task.part * plan_.steps_per_part + step, steps,
                              rows_for(plan_.pitch / kLanes), convolve_share);
    }
  }

  void clear(List pixels, Range channels) const {
    for (int64_t channel = channels.begin; channel < channels.end; channel += kLanes) {
      Word* to = p_.target.data + channel_offset(channel, p_.target_layout);
      for (int64_t i = 0; i < pixels.size; ++i) {
        store_words(to + pixels.entries[i].other, VectorOf<Word>{});
      }
    }
  }

  const Pass<Element, Word>& p_;
  const Plan plan_;
  const Regions regions_;
  const int64_t taps_, panel_words_;
};

template <class Element, class Word>
void run(const Pass<Element, Word>& pass) {
  if (pass.pixels > 0 && pass.target_channels > 0) Driver(pass).run();
}

template <class Element, class Word>
constexpr int64_t kWordsPerBlock = kBlock * sizeof(Element) / sizeof(Word);

template <class Element, class Word>
void forward(const Convolution& p, const Element* input, const Layout* plain, const Element* weight,
             const Word* bias, OutputOf<Word> output) {
  const Window& w = p.window;
  const Layout blocked =
      blocked_layout(p.in_channels, w, &Axis::input, kWordsPerBlock<Element, Word>);
  run<Element, Word>({.conv = p,
                      .cut = Cut::outputs,
                      .source_channels = p.in_channels / p.groups,
                      .target_channels = p.out_channels / p.groups,
                      .pixels = p.batch * output_pixels(w),
                      .source_layout = plain ? *plain : blocked,
                      .target_layout = blocked_layout(p.out_channels, w, &Axis::output),
                      .source_weight_stride = taps_of(w),
                      .target_weight_stride = p.in_channels / p.groups * taps_of(w),
                      .source = input,
                      .weight = weight,
                      .bias = bias,
                      .target = output});
}

template <class Element, class Word>
void input_gradient(const Convolution& p, const Element* grad, const Element* weight,
                    const Word* bias, OutputOf<Word> input_grad) {
  const Window& w = p.window;
  run<Element, Word>({.conv = p,
                      .cut = Cut::inputs,
                      .source_channels = p.out_channels / p.groups,
                      .target_channels = p.in_channels / p.groups,
                      .pixels = p.batch * input_pixels(w),
                      .source_layout = blocked_layout(p.out_channels, w, &Axis::output,
                                                      kWordsPerBlock<Element, Word>),
                      .target_layout = blocked_layout(p.in_channels, w, &Axis::input),
                      .source_weight_stride = p.in_channels / p.groups * taps_of(w),
                      .target_weight_stride = taps_of(w),
                      .source = grad,
                      .weight = weight,
                      .bias = bias,
                      .target = input_grad});
}

}  // namespace
}  // namespace direct

const ConvKernels conv = {
    .floats = {direct::forward, direct::input_gradient, direct::weight_gradient},
    .integers = {direct::forward, direct::input_gradient, direct::weight_gradient},
};

}  // namespace minitorch::MT_ISA
