// Batch and group normalization take two passes each way: one measures sums, and one applies a
// formula to each lane. They differ in which pixels and lanes share their statistics. Batch norm
// leaves its second forward pass to a formula, and its first backward one is a step of its own, so
// that both can join a chain.
#include "kernels/normalization.h"

#include "kernels/normalization_passes.h"
#include "runtime/allocator.h"

namespace minitorch::MT_ISA {
namespace {

constexpr double kNanosecondsPerPixel = 2;

// Slabs of one size, evenly spaced.
struct Slabs {
  Slab first;
  int64_t count;
};

// Each channel block through the whole batch.
Slabs block_slabs(const Images& p) {
  const int64_t blocks = blocks_of(p.channels);
  return {{0, blocks * p.pixels * kBlock, p.pixels, 0, p.batch * p.pixels}, blocks};
}

// Each channel block of each image.
Slabs plane_slabs(const Images& p) {
  return {{0, p.pixels * kBlock, p.pixels, 0, p.pixels}, p.batch * blocks_of(p.channels)};
}

// Slabs [begin, end), cut into enough parts to occupy the threads. Every pass gives a thread the
// same parts, so it finds them in its cache.
class Wave {
 public:
  Wave(const Slabs& slabs, int64_t begin, int64_t end) : begin(begin), end(end), slabs_(slabs) {
    const double nanoseconds = (end - begin) * (slabs.first.end + 16) * kNanosecondsPerPixel;
    threads_ = threads_for(nanoseconds);
    const bool spans_images = slabs.first.end > slabs.first.image_pixels;
    abreast_ = spans_images ? 4 : 1;
    // Short tasks let the threads end together, but one thread merges the sums of them all.
    const int64_t most_tasks = threads_ == 1 ? 1 : std::max(32, 4 * threads_);
    const int64_t tasks = std::clamp<int64_t>(nanoseconds / 1000, 1, most_tasks);
    parts_ = ceil_div(tasks, std::max<int64_t>(ceil_div(end - begin, abreast_), 1));
    // Neighbouring kernels share the batch among the threads: do the same.
    if (spans_images) parts_ = round_up(parts_, threads_);
  }

  // Calls body(index, some pixels of that slab).
  template <class Body>
  void apply(const Body& body) const {
    for_each_piece([&](int64_t, int64_t index, const Slab& piece) { body(index, piece); });
  }

  // Adds to totals[index] what body(index, some pixels of that slab, sums) adds to `sums`.
  template <class Sums, class Body>
  void measure(Sums* totals, const Body& body) const {
    const int64_t count = end - begin;
    const Scratch memory((parts_ - 1) * count * sizeof(Sums));
    Sums* later = memory.as<Sums>();
    std::fill_n(later, (parts_ - 1) * count, Sums{});
    for_each_piece([&](int64_t part, int64_t index, const Slab& piece) {
      body(index, piece, part == 0 ? totals[index] : later[(part - 1) * count + index - begin]);
    });
    for (int64_t i = 0; i < (parts_ - 1) * count; ++i) totals[begin + i % count].merge(later[i]);
  }

  const int64_t begin, end;

 private:
  int64_t start_of(int64_t part) const { return slabs_.first.end * part / parts_; }

  // Slabs that span images interleave in memory. A task takes a few of them abreast, image by
  // image, since the CPU reads one long stretch faster than many short ones.
  template <class Body>
  void for_each_piece(const Body& body) const {
    const int64_t groups = ceil_div(end - begin, abreast_);
    const int64_t pixels = round_up(64, std::max<int64_t>(slabs_.first.image_pixels, 1));
    parallel_for(threads_, parts_ * groups, [&](int64_t task, int) {
      const int64_t part = task / groups, first = begin + task % groups * abreast_;
      slabs_.first.part(start_of(part), start_of(part + 1))
          .for_each_piece(pixels, [&](const Slab& piece) {
            for (int64_t index = first; index < std::min(first + abreast_, end); ++index) {
              body(part, index, piece.shifted(index));
            }
          });
    });
  }

  const Slabs slabs_;
  int threads_;
  int64_t abreast_, parts_;
};

// Calls body(wave) on as many images at a time as stay in the caches from one pass to the next,
// if each pixel is in `arrays` arrays and an image has `together` slabs.
template <class Body>
void for_each_wave(const Slabs& slabs, int arrays, int64_t together, const Body& body) {
  const int64_t bytes = together * (slabs.first.end + 1) * kBlock * sizeof(float) * arrays;
  const int64_t size = together * std::max<int64_t>(num_threads() * l2_cache_bytes() / bytes, 1);
  for (int64_t begin = 0; begin < slabs.count; begin += size) {
    body(Wave(slabs, begin, std::min(begin + size, slabs.count)));
  }
}

// One value for each slab.
template <class T>
class PerSlab {
 public:
  explicit PerSlab(const Slabs& slabs) : memory_(slabs.count * sizeof(T)) {
    std::fill_n(data(), slabs.count, T{});
  }
  T* data() const { return memory_.as<T>(); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  Scratch memory_;
};

// Where a channel's numbers are kept.
struct Lane {
  int64_t channel, slab;
  int index;
};

// Calls visit(lane) for channels [begin, end), whose blocks are the slabs from `first_slab` on.
template <class Visit>
void for_each_lane(int64_t first_slab, int64_t begin, int64_t end, const Visit& visit) {
  for (int64_t channel = begin; channel < end; ++channel) {
    visit(Lane{channel, first_slab + channel / kBlock, static_cast<int>(channel % kBlock)});
  }
}

// Calls visit(statistic, lanes) for each group in a wave of whole images. `statistic` indexes the
// means, and lanes(f) calls f on each of the group's lanes.
template <class Visit>
void for_each_group(const Images& p, int64_t groups, const Wave& wave, const Visit& visit) {
  const int64_t blocks = blocks_of(p.channels), size = p.channels / groups;
  const int64_t first = wave.begin / blocks * groups, stop = wave.end / blocks * groups;
  parallel_ranges(stop - first, 10 + 4.0 * size, [&](int64_t begin, int64_t end) {
    for (int64_t statistic = first + begin; statistic < first + end; ++statistic) {
      const int64_t slab = statistic / groups * blocks, channel = statistic % groups * size;
      visit(statistic, [&](const auto& f) { for_each_lane(slab, channel, channel + size, f); });
    }
  });
}

float weight_of(const float* weight, const Lane& lane) { return weight ? weight[lane.channel] : 1; }

void put(Output output, int64_t index, double value) {
  if (output.data) output.data[index] = output.add ? output.data[index] + value : value;
}

float inverse_deviation(double variance, double eps) {
  return 1 / __builtin_sqrt((variance < 0 ? 0 : variance) + eps);
}

// The offset makes up for what `mean` loses in float32, which may be as much as the spread.
void set_forward(Scaling& formula, const Lane& lane, const auto& a, int64_t statistic,
                 double mean) {
  const float rounded = a.mean[statistic], slope = a.invstd[statistic] * weight_of(a.weight, lane);
  formula.mean[lane.index] = rounded;
  formula.slope[lane.index] = slope;
  formula.offset[lane.index] = a.bias ? a.bias[lane.channel] : 0;
  if (rounded != mean) formula.offset[lane.index] += (rounded - mean) * slope;
}

// `plain` and `centred` are the means of weight * grad and of weight * grad * (input - mean) over
// all the values that share the statistic.
void set_backward(LaneFormula& formula, const Lane& lane, const auto& a, int64_t statistic,
                  double plain, double centred) {
  const double invstd = a.invstd[statistic];
  formula.gain[lane.index] = invstd * weight_of(a.weight, lane);
  formula.invstd[lane.index] = invstd;
  formula.slope[lane.index] = -centred * invstd * invstd;
  formula.offset[lane.index] = -plain * invstd;
}

template <class T>
void apply_formulas(const Wave& wave, const LaneFormula* formulas, const T* input, const T* grad,
                    OutputOf<T> target) {
  wave.apply([&](int64_t index, const Slab& piece) {
    apply_formula(piece, formulas[index], input, grad, target);
  });
}

template <class T>
void measure_input(const Wave& wave, const T* input, Moments* moments) {
  wave.measure(moments, [&](int64_t, const Slab& piece, Moments& total) {
    measure_moments(piece, input, total);
  });
}

template <class T>
void measure_grads(const Wave& wave, const T* grad, const T* input, const LaneFormula* formulas,
                   GradSums* sums) {
  wave.measure(sums, [&](int64_t index, const Slab& piece, GradSums& total) {
    measure_grad(piece, grad, input, input ? formulas[index].mean : nullptr, total);
  });
}

template <class T>
void batch_forward(const Images& p, const NormForwardOf<T>& a, Scaling* scalings,
                   const RunningStatistics& running, bool training) {
  const Slabs slabs = block_slabs(p);
  const PerSlab<Moments> moments(slabs);
  std::fill_n(scalings, slabs.count, Scaling{});
  const double count = p.batch * p.pixels;
  const auto blend = [&](float* average, int64_t channel, double value) {
    if (!average || count == 0) return;
    average[channel] = (1 - running.momentum) * average[channel] + running.momentum * value;
  };
  if (training) measure_input(Wave(slabs, 0, slabs.count), a.input, moments.data());
  for_each_lane(0, 0, p.channels, [&](const Lane& lane) {
    const int64_t c = lane.channel;
    const double mean = training ? moments[lane.slab].mean[lane.index] : running.mean[c];
    a.mean[c] = mean;
    if (training) {
      const double squares = moments[lane.slab].squares[lane.index];
      a.invstd[c] = inverse_deviation(squares / std::max(count, 1.0), a.eps);
      blend(running.mean, c, mean);
      blend(running.variance, c, squares / (count - 1));
    } else {
      a.invstd[c] = 1 / __builtin_sqrt(running.variance[c] + a.eps);
    }
    set_forward(scalings[lane.slab], lane, a, c, mean);
  });
}

template <class T>
void gradient_sums(const Images& p, int64_t groups, int64_t stretches, int64_t begin, int64_t end,
                   const T* grad, const T* input, const float* mean, double* sums) {
  const int64_t blocks = blocks_of(p.channels), pixels = p.batch / groups * p.pixels / stretches;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t block = i / stretches % blocks;
    const int64_t first = (i / stretches / blocks * stretches + i % stretches) * pixels;
    float means[kBlock] = {};
    std::copy_n(mean + block * kBlock, std::min<int64_t>(kBlock, p.channels - block * kBlock),
                means);
    GradSums& total = reinterpret_cast<GradSums*>(sums)[i] = {};
    measure_grad(block_slabs(p).first.shifted(block).part(first, first + pixels), grad, input,
                 means, total);
  }
}

template <class T>
void batch_backward(const Images& p, const NormBackwardOf<T>& a, int64_t groups, int64_t stretches,
                    const double* parts, bool training) {
  const Slabs slabs = block_slabs(p);
  const PerSlab<GradSums> sums(slabs);
  const PerSlab<LaneFormula> formulas(slabs);
  const Wave wave(slabs, 0, slabs.count);
  for (int64_t i = 0; i < groups * slabs.count * stretches; ++i) {
    sums[i / stretches % slabs.count].merge(reinterpret_cast<const GradSums*>(parts)[i]);
  }
  for_each_lane(0, 0, p.channels, [&](const Lane& lane) {
    formulas[lane.slab].mean[lane.index] = a.mean[lane.channel];
    const double plain = sums[lane.slab].plain[lane.index];
    const double centred = sums[lane.slab].centred[lane.index];
    put(a.grad_weight, lane.channel, centred * a.invstd[lane.channel]);
    put(a.grad_bias, lane.channel, plain);
    const double share = weight_of(a.weight, lane) / static_cast<double>(p.batch * p.pixels);
    set_backward(formulas[lane.slab], lane, a, lane.channel, training ? plain * share : 0,
                 centred * share);
  });
  if (!a.grad_input.data) return;
  apply_formulas<T>(wave, formulas.data(), training ? a.input : nullptr, a.grad, a.grad_input);
}

template <class T>
void group_forward(const Images& p, int64_t groups, const NormForwardOf<T>& a) {
  const Slabs slabs = plane_slabs(p);
  const PerSlab<Moments> moments(slabs);
  const PerSlab<LaneFormula> formulas(slabs);
  const double size = p.channels / groups, count = std::max(size * p.pixels, 1.0);
  for_each_wave(slabs, 2, blocks_of(p.channels), [&](const Wave& wave) {
    measure_input(wave, a.input, moments.data());
    for_each_group(p, groups, wave, [&](int64_t statistic, const auto& lanes) {
      double mean = 0, squares = 0;
      lanes([&](const Lane& lane) { mean += moments[lane.slab].mean[lane.index]; });
      mean /= size;
      lanes([&](const Lane& lane) {
        const double gap = moments[lane.slab].mean[lane.index] - mean;
        squares += moments[lane.slab].squares[lane.index] + gap * gap * p.pixels;
      });
      a.mean[statistic] = mean;
      a.invstd[statistic] = inverse_deviation(squares / count, a.eps);
      lanes([&](const Lane& lane) { set_forward(formulas[lane.slab], lane, a, statistic, mean); });
    });
    apply_formulas<T>(wave, formulas.data(), a.input, nullptr, {a.output});
  });
}

template <class T>
void group_backward(const Images& p, int64_t groups, const NormBackwardOf<T>& a) {
  const Slabs slabs = plane_slabs(p);
  const PerSlab<GradSums> sums(slabs);
  const PerSlab<LaneFormula> formulas(slabs);
  const int64_t blocks = blocks_of(p.channels), size = p.channels / groups;
  const double count = size * p.pixels;
  const T* input = a.grad_input.data || a.grad_weight.data ? a.input : nullptr;
  if (!input && !a.grad_bias.data) return;
  for_each_wave(slabs, 3, blocks, [&](const Wave& wave) {
    for_each_group(p, groups, wave, [&](int64_t statistic, const auto& lanes) {
      lanes([&](const Lane& lane) { formulas[lane.slab].mean[lane.index] = a.mean[statistic]; });
    });
    measure_grads<T>(wave, a.grad, input, formulas.data(), sums.data());
    for_each_group(p, groups, wave, [&](int64_t statistic, const auto& lanes) {
      double plain = 0, centred = 0;
      lanes([&](const Lane& lane) {
        plain += sums[lane.slab].plain[lane.index] * weight_of(a.weight, lane);
        centred += sums[lane.slab].centred[lane.index] * weight_of(a.weight, lane);
      });
      lanes([&](const Lane& lane) {
        set_backward(formulas[lane.slab], lane, a, statistic, plain / count, centred / count);
        sums[lane.slab].centred[lane.index] *= a.invstd[statistic];  // now the weight's gradient
      });
    });
    if (a.grad_input.data) apply_formulas<T>(wave, formulas.data(), input, a.grad, a.grad_input);
  });
  for (int64_t block = 0; block < blocks; ++block) {
    GradSums total;
    for (int64_t image = 0; image < p.batch; ++image) total.merge(sums[image * blocks + block]);
    const int64_t end = std::min((block + 1) * kBlock, p.channels);
    for_each_lane(0, block * kBlock, end, [&](const Lane& lane) {
      put(a.grad_weight, lane.channel, total.centred[lane.index]);
      put(a.grad_bias, lane.channel, total.plain[lane.index]);
    });
  }
}

template <class T>
void spatial_sum(const Images& p, const T* input, float* output) {
  const Slabs slabs = plane_slabs(p);
  const PerSlab<GradSums> sums(slabs);
  measure_grads<T>(Wave(slabs, 0, slabs.count), input, nullptr, nullptr, sums.data());
  for (int64_t image = 0; image < p.batch; ++image) {
    for_each_lane(image * blocks_of(p.channels), 0, p.channels, [&](const Lane& lane) {
      output[image * p.channels + lane.channel] = sums[lane.slab].plain[lane.index];
    });
  }
}

void find_positive(const float* values, int64_t pixels, Signs* signs) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    uint32_t bits = 0;
    unroll<kVecsPerBlock>([&](int i) {
      bits |= positive_bits(load(values + pixel * kBlock + i * kLanes)) << i * kLanes;
    });
    signs[pixel] = bits;
  }
}

void where_positive(const float* values, const Signs* signs, int64_t pixels, Output output) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const int64_t at = pixel * kBlock;
    prefetch_stream(output.data + at);
    store(output.data + at, masked(stream_pixel(values + at), signs[pixel]), output.add);
  }
}

template <class T>
constexpr NormPasses<T> kPasses = {batch_forward, gradient_sums,  batch_backward,
                                   group_forward, group_backward, spatial_sum};

}  // namespace

const NormalizationKernels normalization = {kPasses<float>, kPasses<uint16_t>, find_positive,
                                            where_positive};

}  // namespace minitorch::MT_ISA
