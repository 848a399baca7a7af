// Each lane is a convolution of its own, so all three passes walk a plane of 16 channels in strips
// of a few pixels. Which taps reach which pixels is worked out once, for all planes.
#include "kernels/depthwise.h"

#include "kernels/float_copies.h"
#include "kernels/pixel.h"
#include "kernels/reorder.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int kStrip = 8 / kVecsPerBlock;  // pixels: eight sums hide the latency of an FMA
constexpr uint32_t kWholeStrip = (1u << kStrip) - 1;
constexpr double kNanosecondsPerTap = 0.3 * kStrip * kVecsPerBlock;

// An axis as a pass sees it. Forward, each output (the target) gathers from inputs (the source).
// Backward, each input gathers from outputs.
struct Direction {
  Axis axis;
  bool backward;

  int64_t sources() const { return backward ? axis.output : axis.input; }
  int64_t targets() const { return backward ? axis.input : axis.output; }

  // Targets this far apart use the same taps, on sources this far apart.
  int64_t target_step() const { return backward ? axis.stride : 1; }
  int64_t source_step() const { return backward ? 1 : axis.stride; }

  // What `target` reads through `tap`, or -1 for nothing.
  int64_t source(int64_t target, int64_t tap) const {
    const int64_t shift = tap * axis.dilation - axis.padding;
    int64_t place = backward ? target - shift : target * axis.stride + shift;
    if (target_step() > 1) place = place % axis.stride ? -1 : place / axis.stride;
    return place >= 0 && place < sources() ? place : -1;
  }
};

// A tap's offsets into the source plane and the packed weights, with a bit for each pixel of the
// strip that it reaches.
struct Tap {
  int64_t source, weight;
  uint32_t pixels;
};

// A row of the target plane, or a strip of any row, with the taps that reach it.
struct Place {
  int64_t target;
  uint32_t pixels;
  const Tap *first_tap, *end_tap;
};

// Runs through a plane in equal steps, ahead of the arithmetic. The CPU's own prefetcher loses
// track of several rows that advance in turn.
template <class T>
struct Prefetcher {
  static constexpr int64_t kLead = 128 * kBlock;
  int64_t step;
  const T *next, *limit;

  Prefetcher(const T* plane, int64_t step, int64_t steps_done)
      : step(step), next(plane + steps_done * step + kLead), limit(next) {}

  MT_INLINE void advance() {
    for (limit += step; next < limit; next += 64 / sizeof(T)) __builtin_prefetch(next, 0, 2);
  }
};

class Walk {
 public:
  Walk(const Window& window, bool backward)
      : depth_{window.depth, backward},
        height_{window.height, backward},
        width_{window.width, backward},
        row_count_(depth_.targets() * height_.targets()),
        phases_(std::min(width_.target_step(), width_.targets())),
        strip_count_(phases_ * ceil_div(width_.targets(), width_.target_step() * kStrip)),
        places_((row_count_ + strip_count_) * sizeof(Place)),
        taps_((row_count_ * window.depth.kernel * window.height.kernel +
               strip_count_ * window.width.kernel) *
              sizeof(Tap)) {
    Place* place = places_.as<Place>();
    Tap* tap = taps_.as<Tap>();
    for (int64_t row = 0; row < row_count_; ++row) *place++ = plan_row(row, tap);
    for (int64_t strip = 0; strip < strip_count_; ++strip) *place++ = plan_strip(strip, tap);
  }

  int64_t strips_per_plane() const { return row_count_ * strip_count_; }
  int64_t source_plane() const {
    return depth_.sources() * height_.sources() * width_.sources() * kBlock;
  }
  int64_t target_plane() const { return row_count_ * width_.targets() * kBlock; }
  int64_t source_step() const { return width_.source_step() * kBlock; }
  int64_t target_step() const { return width_.target_step() * kBlock; }

  // Cuts the strips [begin, end), counted through successive planes, into visit(plane, begin, end).
  template <class Visit>
  void for_each_plane(int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t strips = strips_per_plane();
    for (int64_t next = begin; next < end;) {
      const int64_t plane = next / strips, stop = std::min(end, (plane + 1) * strips);
      visit(plane, next - plane * strips, stop - plane * strips);
      next = stop;
    }
  }

  // Calls visit(row, strip) for the strips [begin, end) of a plane, and prefetches both its sides.
  template <class Visit>
  MT_INLINE void for_each_strip(int64_t begin, int64_t end, const auto* source, const auto* target,
                                const Visit& visit) const {
    Prefetcher sources(source, source_plane() / strips_per_plane(), begin);
    Prefetcher targets(target, target_plane() / strips_per_plane(), begin);
    const Place *rows = places_.as<Place>(), *strips = rows + row_count_;
    int64_t row = begin / strip_count_, strip = begin % strip_count_;
    for (int64_t left = end - begin; left > 0; --left) {
      sources.advance();
      targets.advance();
      visit(rows[row], strips[strip]);
      if (++strip == strip_count_) {
        strip = 0;
        ++row;
      }
    }
  }

 private:
  Place plan_row(int64_t row, Tap*& tap) const {
    const Tap* first_tap = tap;
    for (int64_t i = 0; i < depth_.axis.kernel; ++i) {
      const int64_t z = depth_.source(row / height_.targets(), i);
      for (int64_t j = 0; z >= 0 && j < height_.axis.kernel; ++j) {
        const int64_t y = height_.source(row % height_.targets(), j);
        if (y < 0) continue;
        *tap++ = {(z * height_.sources() + y) * width_.sources() * kBlock,
                  (i * height_.axis.kernel + j) * width_.axis.kernel * kBlock, kWholeStrip};
      }
    }
    return {row * width_.targets() * kBlock, kWholeStrip, first_tap, tap};
  }

  Place plan_strip(int64_t strip, Tap*& tap) const {
    const int64_t step = width_.target_step();
    const int64_t start = strip / phases_ * kStrip * step + strip % phases_;
    const int pixels = std::clamp<int64_t>(ceil_div(width_.targets() - start, step), 0, kStrip);
    const Tap* first_tap = tap;
    for (int64_t j = 0; j < width_.axis.kernel; ++j) {
      *tap = {0, j * kBlock, 0};
      for (int pixel = 0; pixel < pixels; ++pixel) {
        const int64_t x = width_.source(start + pixel * step, j);
        if (x < 0) continue;
        tap->source = x * kBlock - pixel * source_step();
        tap->pixels |= 1u << pixel;
      }
      if (tap->pixels) ++tap;
    }
    return {start * kBlock, (1u << pixels) - 1, first_tap, tap};
  }

  Direction depth_, height_, width_;
  int64_t row_count_, phases_, strip_count_;
  Scratch places_, taps_;
};

template <class Visit>
MT_INLINE void for_each_tap(const Place& row, const Place& strip, const Visit& visit) {
  for (const Tap* down = row.first_tap; down != row.end_tap; ++down) {
    for (const Tap* across = strip.first_tap; across != strip.end_tap; ++across) {
      visit(Tap{down->source + across->source, down->weight + across->weight, across->pixels});
    }
  }
}

// Calls visit(pixel, vec), with constant indices, for each vector of the chosen pixels.
template <class Visit>
MT_INLINE void for_each_vector(uint32_t pixels, const Visit& visit) {
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kStrip; ++pixel) {
    if (__builtin_expect(pixels >> pixel & 1, 1)) {
#pragma GCC unroll 4
      for (int vec = 0; vec < kVecsPerBlock; ++vec) visit(pixel, vec);
    }
  }
}

// The same, with no test for each pixel in the usual case.
template <class Visit>
MT_INLINE void for_most_vectors(uint32_t pixels, const Visit& visit) {
  if (pixels == kWholeStrip) return for_each_vector(kWholeStrip, visit);
  for_each_vector(pixels, visit);
}

// Calls body(step) with the usual steps as constants, which saves computing each pixel's address.
template <class Body>
MT_INLINE void with_step(int64_t step, const Body& body) {
  if (step == kBlock) return body(std::integral_constant<int, kBlock>{});
  if (step == 2 * kBlock) return body(std::integral_constant<int, 2 * kBlock>{});
  body(step);
}

// [channel][count] as [block][count][16]. Null gives zeros.
struct Packed : Scratch {
  Packed(const float* plain, int64_t channels, int64_t count)
      : Scratch(blocks_of(channels) * count * kBlock * sizeof(float)) {
    if (plain) {
      reorder.ReorderPasses<float>::to_blocked({1, channels, count, 0, count, 1}, plain,
                                               as<float>());
    } else {
      std::memset(as<float>(), 0, blocks_of(channels) * count * kBlock * sizeof(float));
    }
  }
};

// The strips [begin, end) of one plane, from filter[tap][16] and bias[16].
template <class Step, class T, class Result>
[[gnu::noinline]] void convolve_plane(const Walk& walk, Step step, int64_t begin, int64_t end,
                                      const T* source, const float* filter, const float* bias,
                                      OutputOf<Result> target) {
  walk.for_each_strip(begin, end, source, target.data, [&](const Place& row, const Place& strip) {
    Vec sums[kStrip][kVecsPerBlock];
    for_each_vector(kWholeStrip, [&](int i, int v) { sums[i][v] = load(bias + v * kLanes); });
    for_each_tap(row, strip, [&](const Tap& tap) {
      Vec factors[kVecsPerBlock];
      for_each_vector(1, [&](int, int v) { factors[v] = load(filter + tap.weight + v * kLanes); });
      const T* from = source + tap.source;
      for_most_vectors(tap.pixels, [&](int i, int v) {
        sums[i][v] += factors[v] * load(from + i * step + v * kLanes);
      });
    });
    Result* to = target.data + row.target + strip.target;
    for_each_vector(strip.pixels, [&](int i, int v) {
      store(to + v * kLanes, sums[i][v], target.add);
      if (v == kVecsPerBlock - 1) to += walk.target_step();
    });
  });
}

// The forward pass or the input gradient, with as many channels on one side as on the other.
template <class T, class Result>
void convolve(const Depthwise& p, bool backward, const T* source, const T* weight,
              const float* bias, OutputOf<Result> target) {
  const int64_t channels = p.channels * p.multiplier, blocks = blocks_of(channels);
  const int64_t taps = taps_of(p.window);
  const Packed weights(FloatWeight(weight, channels * taps).data(), channels, taps),
      biases(bias, channels, 1);
  const Walk walk(p.window, backward);

  const auto visit = [&](int64_t plane, int64_t begin, int64_t end) {
    const int64_t block = plane % blocks;
    with_step(walk.source_step(), [&](auto step) {
      convolve_plane(walk, step, begin, end, source + plane * walk.source_plane(),
                     weights.as<float>() + block * taps * kBlock,
                     biases.as<float>() + block * kBlock,
                     OutputOf<Result>{target.data + plane * walk.target_plane(), target.add});
    });
  };
  parallel_ranges(p.batch * blocks * walk.strips_per_plane(), taps * kNanosecondsPerTap,
                  [&](int64_t begin, int64_t end) { walk.for_each_plane(begin, end, visit); });
}

// A multiplier is met by widening: an array with a copy of each input channel for each output
// channel. A block of the wide array draws on one block of the narrow one.
template <class T>
class Widened : public Scratch {
 public:
  explicit Widened(const Depthwise& p)
      : Scratch(p.multiplier == 1 ? 0
                                  : p.batch * blocks_of(p.channels * p.multiplier) *
                                        input_pixels(p.window) * kBlock * sizeof(T)),
        p_(p) {}

  const T* spread(const T* narrow) const {
    if (p_.multiplier == 1) return narrow;
    for_each_narrow_plane([&](int64_t plane, int64_t) {
      const T* from = narrow + plane * plane_size();
      for_each_wide_plane(plane, [&](T* to, const int* origins, int lanes) {
        for (int64_t at = 0; at < plane_size(); at += kBlock) {
          for (int lane = 0; lane < lanes; ++lane) to[at + lane] = from[at + origins[lane]];
          for (int lane = lanes; lane < kBlock; ++lane) to[at + lane] = 0;
        }
      });
    });
    return as<T>();
  }

  // Sums the copies of each channel, and the bias.
  template <class Result>
  void fold(const float* bias, OutputOf<Result> narrow) const {
    const Packed biases(bias, p_.channels, 1);
    for_each_narrow_plane([&](int64_t plane, int64_t block) {
      const auto add_planes = [&](const RowPart& part, Output& sums) {
        const int64_t first = part.begin * kBlock, size = part.end * kBlock - first;
        const Pixel shift = load_pixel(biases.as<float>() + block * kBlock);
        for (int64_t at = 0; at < size; at += kBlock) store(sums.data + at, shift, sums.add);
        sums.add = true;
        for_each_wide_plane(plane, [&](const T* from, const int* origins, int lanes) {
          for (int64_t at = 0; at < size; at += kBlock) {
            for (int lane = 0; lane < lanes; ++lane) {
              sums.data[at + origins[lane]] += from[first + at + lane];
            }
          }
        });
      };
      sum_rows(narrow, {plane, 0, 0, 0, input_pixels(p_.window), plane * plane_size()}, add_planes);
    });
  }

 private:
  int64_t plane_size() const { return input_pixels(p_.window) * kBlock; }

  template <class Visit>
  void for_each_narrow_plane(const Visit& visit) const {
    const int64_t blocks = blocks_of(p_.channels);
    parallel_ranges(p_.batch * blocks, 0.5 * plane_size() * p_.multiplier,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t plane = begin; plane < end; ++plane)
                        visit(plane, plane % blocks);
                    });
  }

  // Calls visit(data, origins, lanes): each real lane is a copy of the narrow lane origins[lane].
  template <class Visit>
  void for_each_wide_plane(int64_t narrow_plane, const Visit& visit) const {
    const int64_t channels = p_.channels * p_.multiplier, blocks = blocks_of(channels);
    const int64_t image = narrow_plane / blocks_of(p_.channels);
    const int64_t first = narrow_plane % blocks_of(p_.channels) * p_.multiplier;
    for (int64_t block = first; block < std::min(first + p_.multiplier, blocks); ++block) {
      int origins[kBlock];
      for (int lane = 0; lane < kBlock; ++lane) {
        origins[lane] = (block * kBlock + lane) / p_.multiplier % kBlock;
      }
      visit(as<T>() + (image * blocks + block) * plane_size(), origins,
            std::min<int64_t>(channels - block * kBlock, kBlock));
    }
  }

  const Depthwise& p_;
};

template <class T>
void forward(const Depthwise& p, const T* input, const T* weight, const float* bias,
             OutputOf<T> output) {
  if (p.batch * output_pixels(p.window) == 0) return;
  const Widened<T> wide(p);
  convolve(p, false, wide.spread(input), weight, bias, output);
}

template <class T>
void input_gradient(const Depthwise& p, const T* grad, const T* weight, const float* bias,
                    OutputOf<T> input_grad) {
  if (p.batch * input_pixels(p.window) == 0) return;
  if (p.multiplier == 1) return convolve(p, true, grad, weight, bias, input_grad);
  const Widened<float> wide(p);
  convolve(p, true, grad, weight, nullptr, Output{wide.as<float>()});
  wide.fold(bias, input_grad);
}

// Adds the sum over a strip's chosen pixels of term(pixel, vec) to a block.
template <class Term>
MT_INLINE void add_terms(float* total, uint32_t pixels, const Term& term) {
  Vec sums[2][kVecsPerBlock] = {};  // two chains, for latency
  for_each_vector(1, [&](int, int v) { sums[0][v] = load(total + v * kLanes); });
  for_most_vectors(pixels, [&](int i, int v) { sums[i % 2][v] += term(i, v); });
  for_each_vector(1, [&](int, int v) { store(total + v * kLanes, sums[0][v] + sums[1][v]); });
}

// Adds what the strips [begin, end) of one plane give to totals[tap][16], unless `input` is null,
// and to bias_total[16].
template <class Step, class T>
[[gnu::noinline]] void sum_plane(const Walk& walk, Step step, int64_t begin, int64_t end,
                                 const T* grad, const T* input, float* totals, float* bias_total) {
  walk.for_each_strip(
      begin, end, input ? input : grad, grad, [&](const Place& row, const Place& strip) {
        Vec grads[kStrip][kVecsPerBlock] = {};
        const T* first = grad + row.target + strip.target;
        for_most_vectors(strip.pixels, [&](int i, int v) {
          grads[i][v] = load(first + i * kBlock + v * kLanes);
        });
        add_terms(bias_total, kWholeStrip, [&](int i, int v) { return grads[i][v]; });
        if (!input) return;
        for_each_tap(row, strip, [&](const Tap& tap) {
          const T* from = input + tap.source;
          add_terms(totals + tap.weight, tap.pixels,
                    [&](int i, int v) { return grads[i][v] * load(from + i * step + v * kLanes); });
        });
      });
}

template <class T>
void weight_gradient(const Depthwise& p, const T* grad, const T* input, Output weight_grad,
                     Output bias_grad) {
  const int64_t channels = p.channels * p.multiplier, blocks = blocks_of(channels);
  const int64_t taps = taps_of(p.window), totals_size = (taps + 1) * kBlock;  // the bias is last
  const Widened<T> wide(p);
  const T* source = weight_grad.data ? wide.spread(input) : nullptr;
  const bool empty = p.batch * output_pixels(p.window) == 0;
  const Walk walk(empty ? Window{} : p.window, false);

  // Each block's strips are cut into parts, whose totals are then added in order.
  const int64_t strips = empty ? 0 : p.batch * walk.strips_per_plane();
  const int threads = threads_for(blocks * strips * taps * kNanosecondsPerTap);
  constexpr int64_t kStripsPerPart = 128;  // a longer running sum would lose digits
  const int64_t parts = threads * std::max(ceil_div(4, blocks), strips / threads / kStripsPerPart);
  const Scratch partial(parts * blocks * totals_size * sizeof(float));
  parallel_for(threads, parts * blocks, [&](int64_t task, int) {
    const int64_t part = task / blocks, block = task % blocks;
    float* totals = partial.as<float>() + task * totals_size;
    std::memset(totals, 0, totals_size * sizeof(float));
    const auto visit = [&](int64_t image, int64_t begin, int64_t end) {
      const int64_t plane = image * blocks + block;
      with_step(walk.source_step(), [&](auto step) {
        sum_plane(walk, step, begin, end, grad + plane * walk.target_plane(),
                  source ? source + plane * walk.source_plane() : nullptr, totals,
                  totals + taps * kBlock);
      });
    };
    walk.for_each_plane(strips * part / parts, strips * (part + 1) / parts, visit);
  });

  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const int lanes = std::min<int64_t>(channels - channel, kLanes);
    const float* first = partial.as<float>() + channel / kBlock * totals_size + channel % kBlock;
    for (int64_t tap = 0; tap <= taps; ++tap) {
      const Output out = tap < taps ? weight_grad : bias_grad;
      if (!out.data) continue;
      Vec sum{};
      for (int64_t part = 0; part < parts; ++part) {
        sum += load(first + part * blocks * totals_size + tap * kBlock);
      }
      for (int lane = 0; lane < lanes; ++lane) {
        float& to = out.data[tap < taps ? (channel + lane) * taps + tap : channel + lane];
        to = out.add ? to + sum[lane] : sum[lane];
      }
    }
  }
}

template <class T>
constexpr DepthwisePasses<T> kPasses = {forward, input_gradient, weight_gradient};

}  // namespace

const DepthwiseKernels depthwise = {kPasses<float>, kPasses<uint16_t>};

}  // namespace minitorch::MT_ISA
