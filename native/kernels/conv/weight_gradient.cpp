#include "kernels/conv/weight_gradient.h"

#include <numeric>

#include "kernels/conv/packing.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA::direct {
namespace {

// A task sums, in the level-2 cache, the gradient between a slab of one group's output channels
// and a chunk of its input channels, over a part of the pixels. Parts are then added up in order.
struct Split {
  int64_t slab_channels, chunk_channels, parts;
};

// Smaller slabs read the input more often, smaller chunks the output's gradient, and each part
// writes a weight gradient of its own. This finds the split whose busiest thread is done first.
Split cheapest_split(const Convolution& p, int threads) {
  constexpr double kNanosecondsPerWord = 0.15;
  const int64_t outputs = p.out_channels / p.groups, taps = taps_of(p.window);
  const int64_t inputs = std::max<int64_t>(p.in_channels / p.groups, 1);
  const int64_t room = l2_cache_bytes() / 4 / sizeof(float), unit = pitch_for(outputs);
  const double pixels = p.batch * output_pixels(p.window);
  const double source_pixels = std::min<double>(p.batch * input_pixels(p.window), pixels * taps);

  const auto nanoseconds = [&](const Split& s, int64_t pieces) {
    const double weights = 1.0 * s.slab_channels * s.chunk_channels * taps;
    const double read = pixels * s.slab_channels + source_pixels * s.chunk_channels;
    const double words = read / s.parts + weights * (s.parts > 1 ? 4 : 1);
    const double task =
        weights * pixels / s.parts * kNanosecondsPerProduct + words * kNanosecondsPerWord;
    // Threads never finish quite together, and the shorter the tasks the less that matters.
    return task * (ceil_div(pieces * s.parts, threads) + (threads > 1 ? 0.1 : 0));
  };
  Split best = {};
  double least = 0;
  for (int64_t slab = round_up(outputs, unit);; slab = round_up(slab / 2, unit)) {
    for (int64_t chunk = inputs;;
         chunk = chunk > kBlock ? round_up(chunk / 2, kBlock) : chunk / 2) {
      const bool fits = slab * chunk * taps <= room;
      if (fits || (slab == unit && chunk == 1)) {
        const int64_t pieces = p.groups * ceil_div(outputs, slab) * ceil_div(inputs, chunk);
        const int64_t even = threads / std::gcd<int64_t>(threads, pieces);
        for (const int64_t parts : {int64_t{1}, ceil_div(threads, pieces), even, 4 * even}) {
          const double cost = nanoseconds({slab, chunk, parts}, pieces);
          if (best.parts > 0 && cost >= least) continue;
          best = {slab, chunk, parts};
          least = cost;
        }
      }
      if (chunk == 1 || (fits && chunk <= kBlock)) break;
    }
    if (slab == unit) return best;
  }
}

template <class Word>
struct Pass {
  const Convolution& conv;
  const Word *grad, *input;
  Layout input_layout;
  OutputOf<Word> weight, bias;
};

// Adds `count` arrays that lie `stride` apart to `total`, in order.
template <class Word>
void add_parts(const Word* parts, int64_t count, int64_t stride, int64_t size, Word* total) {
  using Wrapping = std::conditional_t<std::is_same_v<Word, float>, float, uint32_t>;
  if (count == 0 || !total) return;
  parallel_ranges(ceil_div(size, kBlock), 4.0 * count, [&](int64_t begin, int64_t end) {
    for (const Word* part = parts; part < parts + count * stride; part += stride) {
      for (int64_t i = begin * kBlock; i < std::min(size, end * kBlock); ++i) {
        total[i] = static_cast<Wrapping>(total[i]) + static_cast<Wrapping>(part[i]);
      }
    }
  });
}

template <class Word>
class Driver {
 public:
  explicit Driver(const Pass<Word>& pass)
      : p_(pass),
        conv_(pass.conv),
        inputs_(conv_.in_channels / conv_.groups),
        outputs_(conv_.out_channels / conv_.groups),
        taps_(taps_of(conv_.window)),
        pixels_(conv_.batch * output_pixels(conv_.window)),
        threads_(threads_for((pixels_ + 12.0) * (inputs_ * taps_ + 8) *
                             round_up(conv_.out_channels, kLanes) * kNanosecondsPerProduct)),
        split_(cheapest_split(conv_, threads_)),
        pitch_(pitch_for(outputs_)),
        panel_words_(split_.chunk_channels * taps_ * pitch_),
        slice_pixels_(kSliceBytes / sizeof(Word) / std::max<int64_t>(pitch_, 2 * kBlock)),
        step_pixels_(std::clamp<int64_t>(
            l2_cache_bytes() / 4 / sizeof(Word) / (split_.slab_channels + split_.chunk_channels),
            slice_pixels_, 2048)),
        steps_per_part_(ceil_div(pixels_, split_.parts * step_pixels_)),
        grad_layout_(blocked_layout(conv_.out_channels, conv_.window, &Axis::output)),
        // With enough channels to fill the tiles, regions of one tap have the longest sums.
        regions_(conv_.batch, conv_.window,
                 split_.chunk_channels >= 2 * kBlock ? Cut::taps : Cut::outputs) {}

  void run() const {
    const int64_t slabs = ceil_div(outputs_, split_.slab_channels);
    const int64_t chunks = std::max<int64_t>(ceil_div(inputs_, split_.chunk_channels), 1);
    const int64_t weights = conv_.out_channels * inputs_ * taps_;
    const int64_t part_words = round_up(weights + conv_.out_channels, kBlock);
    const int64_t panels = most_panels(split_.slab_channels), terms = split_.chunk_channels * taps_;
    const int64_t sum_words = round_up(panels * (panel_words_ + pitch_), kBlock);
    const int64_t entries = round_up(terms + step_pixels_ + 2 * slice_pixels_, kBlock);
    const Scratch later_parts((split_.parts - 1) * part_words * sizeof(Word));
    const Scratch sums(threads_ * sum_words * sizeof(Word));
    const Scratch lists(threads_ * entries * sizeof(Offsets));

    const int64_t pieces = conv_.groups * slabs * chunks;
    parallel_for(threads_, split_.parts * pieces, [&](int64_t index, int slot) {
      const int64_t part = index / pieces, group = index % pieces / (slabs * chunks);
      const int64_t slab = index / chunks % slabs, chunk = index % chunks;
      Task task = {.part = part,
                   .outputs = Range{group * outputs_, (group + 1) * outputs_}.piece(
                       slab, split_.slab_channels),
                   .inputs = Range{group * inputs_, (group + 1) * inputs_}.piece(
                       chunk, split_.chunk_channels),
                   .weight = p_.weight,
                   .bias = chunk == 0 ? p_.bias : OutputOf<Word>{},
                   .weight_sums = sums.as<Word>() + slot * sum_words,
                   .bias_sums = task.weight_sums + panels * panel_words_,
                   .terms = lists.as<Offsets>() + slot * entries,
                   .pixels = task.terms + terms};
      if (part > 0) {
        Word* own = later_parts.as<Word>() + (part - 1) * part_words;
        if (task.weight.data) task.weight = {own};
        if (task.bias.data) task.bias = {own + weights};
      }
      if (task.weight.data) task.weight.data += chunk * split_.chunk_channels * taps_;
      run_task(task);
    });
    const Word* later = later_parts.as<Word>();
    add_parts(later, split_.parts - 1, part_words, weights, p_.weight.data);
    add_parts(later + weights, split_.parts - 1, part_words, conv_.out_channels, p_.bias.data);
  }

 private:
  using Vector = VectorOf<Word>;

  // Of the output's gradient, which stays in the level-1 cache while all the terms pass by.
  static constexpr int64_t kSliceBytes = 16 << 10;

  struct Task {
    int64_t part;
    Range outputs, inputs;
    OutputOf<Word> weight, bias;
    Word *weight_sums, *bias_sums;
    Offsets *terms, *pixels;
  };

  void run_task(const Task& task) const {
    for_each_panel(task.outputs, [&](const Panel& panel) {
      std::memset(task.weight_sums + panel.index * panel_words_, 0, panel_words_ * sizeof(Word));
      std::memset(task.bias_sums + panel.index * pitch_, 0, pitch_ * sizeof(Word));
    });
    const int64_t steps = split_.parts * steps_per_part_;
    for (int64_t step = task.part * steps_per_part_; step < (task.part + 1) * steps_per_part_;
         ++step) {
      if (task.weight.data) {
        regions_.for_each_share(step, steps, slice_pixels_,
                                [&](const Share& share) { sum_weights(task, share); });
      }
      if (task.bias.data) sum_bias(task, {pixels_ * step / steps, pixels_ * (step + 1) / steps});
    }
    for_each_panel(task.outputs, [&](const Panel& panel) {
      const int64_t output = panel.first + panel.own.begin;
      if (task.weight.data) {
        unpack<Word>(task.weight_sums + panel.index * panel_words_, panel, pitch_,
                     task.inputs.size() * taps_, inputs_ * taps_,
                     {task.weight.data + output * inputs_ * taps_, task.weight.add});
      }
      if (task.bias.data) {
        unpack<Word>(task.bias_sums + panel.index * pitch_, panel, pitch_, 1, 1,
                     {task.bias.data + output, task.bias.add});
      }
    });
  }

  void sum_weights(const Task& task, const Share& share) const {
    const List terms =
        list_terms(share, p_.input_layout, task.inputs, conv_.window, pitch_, task.terms);
    const List pixels = list_pixels(share, p_.input_layout, grad_layout_, task.pixels);
    for (int64_t first = 0; first < pixels.size; first += slice_pixels_) {
      for_each_panel(task.outputs, [&](const Panel& panel) {
        multiply({.rows = terms,
                  .depth = {pixels.entries + first, std::min(slice_pixels_, pixels.size - first)},
                  .panel = panel,
                  .a = p_.input,
                  .b = p_.grad + channel_offset(panel.first, grad_layout_),
                  .c = task.weight_sums + panel.index * panel_words_,
                  .b_block_stride = grad_layout_.block_stride,
                  .add = true});
      });
    }
  }

  void sum_bias(const Task& task, Range pixels) const {
    const int64_t area = output_pixels(conv_.window);
    for_each_panel(task.outputs, [&](const Panel& panel) {
      for (int lane = 0; lane < panel.vecs * kLanes; lane += kLanes) {
        const Word* channels = p_.grad + channel_offset(panel.first + lane, grad_layout_);
        Word* to = task.bias_sums + panel.index * pitch_ + lane;
        Vector sum = {};
        for (int64_t image = pixels.begin / area; image * area < pixels.end; ++image) {
          const Range own = pixels.within({image * area, (image + 1) * area});
          sum += sum_pixels(
              channels + image * grad_layout_.image_stride + (own.begin - image * area) * kBlock,
              own.size());
        }
        store_words(to, load_words(to) + sum);
      }
    });
  }

  static Vector sum_pixels(const Word* from, int64_t count) {
    const Vector ones = Vector{} + (std::is_same_v<Word, float> ? 1 : 0x10001);
    const auto add = [&](Vector& sum, int64_t pixel) {
      sum = ArithmeticOf<Word>::multiply_add(load_words(from + pixel * kBlock), ones, sum);
    };
    Vector sums[4] = {};
    int64_t pixel = 0;
    for (; pixel + 4 <= count; pixel += 4) unroll<4>([&](int i) { add(sums[i], pixel + i); });
    for (; pixel < count; ++pixel) add(sums[0], pixel);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  const Pass<Word>& p_;
  const Convolution& conv_;
  const int64_t inputs_, outputs_;  // channels in a group
  const int64_t taps_, pixels_;
  const int threads_;
  const Split split_;
  const int64_t pitch_, panel_words_, slice_pixels_, step_pixels_, steps_per_part_;
  const Layout grad_layout_;
  const Regions regions_;
};

template <class Word>
void run(const Pass<Word>& pass) {
  if (pass.conv.out_channels > 0 && (pass.weight.data || pass.bias.data)) Driver(pass).run();
}

// Here the sums run over pixels, so a word holds the same element of images 2n and 2n + 1.
void pair_images(const int16_t* images, int64_t batch, int64_t size, int32_t* pairs) {
  const int64_t vecs = size / kLanes;
  parallel_ranges(ceil_div(batch, 2) * vecs, kLanes * 0.2, [&](int64_t begin, int64_t end) {
    for (int64_t pair = begin / vecs; pair * vecs < end; ++pair) {
      const Range own = Range{begin, end}.within({pair * vecs, (pair + 1) * vecs});
      for (int64_t i = own.begin * kLanes; i < own.end * kLanes; i += kLanes) {
        const int16_t* low = images + pair * size + i;
        const Bits high = 2 * pair + 1 < batch ? load_widened(low + size) : Bits{};
        store_words(pairs + i, pair_up(load_widened(low), high));
      }
    }
  });
}

}  // namespace

void weight_gradient(const Convolution& p, const float* grad, const float* input,
                     const Layout* plain, Output weight_grad, Output bias_grad) {
  const Layout layout = plain ? *plain : blocked_layout(p.in_channels, p.window, &Axis::input);
  run<float>({p, grad, input, layout, weight_grad, bias_grad});
}

void weight_gradient(const Convolution& p, const int16_t* grad, const int16_t* input, const Layout*,
                     OutputOf<int32_t> weight_grad, OutputOf<int32_t> bias_grad) {
  Convolution paired = p;
  paired.batch = ceil_div(p.batch, 2);
  const Layout layout = blocked_layout(p.in_channels, p.window, &Axis::input);
  const int64_t grad_size = blocked_layout(p.out_channels, p.window, &Axis::output).image_stride;
  const Scratch grads(paired.batch * grad_size * sizeof(int32_t));
  const Scratch inputs(paired.batch * layout.image_stride * sizeof(int32_t));
  pair_images(grad, p.batch, grad_size, grads.as<int32_t>());
  if (weight_grad.data) pair_images(input, p.batch, layout.image_stride, inputs.as<int32_t>());
  run<int32_t>({paired, grads.as<int32_t>(), inputs.as<int32_t>(), layout, weight_grad, bias_grad});
}

}  // namespace minitorch::MT_ISA::direct
