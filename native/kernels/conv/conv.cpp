// Describes each pass as a sweep, and picks its driver.
#include "kernels/conv/drivers.h"
#include "kernels/conv/pairs.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace direct {
namespace {

Side blocked_side(int64_t channels, int64_t groups, int64_t depth, int64_t height, int64_t width) {
  const int64_t row = width * kBlock, plane = height * row, block = depth * plane;
  return {channels / groups, depth * height * width,
          Layout{kBlock, blocks_of(channels) * block, block, {plane, row, kBlock}}};
}

Sweep over_outputs(const Convolution& p, const Layout* plain = nullptr) {
  const auto& [z, y, x] = p.window;
  Side input = blocked_side(p.in_channels, p.groups, z.input, y.input, x.input);
  const Side output = blocked_side(p.out_channels, p.groups, z.output, y.output, x.output);
  if (plain) input.layout = *plain;
  return {p.batch, p.groups, p.window, Cut::outputs, input, output};
}

Sweep over_inputs(const Convolution& p) {
  const Sweep forward = over_outputs(p);
  return {p.batch, p.groups, p.window, Cut::inputs, forward.target, forward.source};
}

void convolve_any(const Sweep& sweep, const float* source, const Filter<float>& filter,
                  const float* bias, Output target) {
  if (has_few_targets(sweep)) return convolve_to_few(sweep, source, filter, bias, target);
  convolve(sweep, source, filter, bias, target);
}

// The sums run over channels, so a word is two adjacent channels just as they lie.
template <class Element, class Word>
  requires(sizeof(Element) == 2)
void convolve_any(Sweep sweep, const Element* source, const Filter<Element>& filter,
                  const Word* bias, OutputOf<Word> target) {
  sweep.has_halves = std::is_same_v<Word, float>;
  Layout& layout = sweep.source.layout;
  layout.block_channels /= 2;
  layout.image_stride /= 2;
  layout.block_stride /= 2;
  for (int64_t& stride : layout.axis_strides) stride /= 2;
  const Filter<int16_t> bits = {reinterpret_cast<const int16_t*>(filter.data), filter.source_stride,
                                filter.target_stride};
  convolve(sweep, reinterpret_cast<const Word*>(source), bits, bias, target);
}

template <class Element, class Sum>
void forward(const Convolution& p, const Element* input, const Layout* plain, const Element* weight,
             const Sum* bias, OutputOf<Sum> output) {
  const int64_t taps = taps_of(p.window), filter_size = p.in_channels / p.groups * taps;
  convolve_any(over_outputs(p, plain), input, Filter<Element>{weight, taps, filter_size}, bias,
               output);
}

template <class Element, class Sum>
void input_gradient(const Convolution& p, const Element* grad, const Element* weight,
                    const Sum* bias, OutputOf<Sum> input_grad) {
  const int64_t taps = taps_of(p.window), filter_size = p.in_channels / p.groups * taps;
  const Sweep sweep = over_inputs(p);
  // Where taps skip most pixels, one sweep of zeros is far quicker than one for each phase.
  if (!input_grad.add && p.window.width.kernel < p.window.width.stride) {
    const int64_t size = sweep.target.layout.block_stride;
    parallel_ranges(
        p.batch * blocks_of(p.in_channels), 0.1 * size, [&](int64_t begin, int64_t end) {
          std::memset(input_grad.data + begin * size, 0, (end - begin) * size * sizeof(Sum));
        });
    input_grad.add = true;
  }
  convolve_any(sweep, grad, Filter<Element>{weight, filter_size, taps}, bias, input_grad);
}

// With few output channels the vectors had better run along the input's, which yields the
// gradient with its channel axes exchanged.
void correlate_over_inputs(const Convolution& p, const float* grad, const float* input,
                           Output weight_grad) {
  const int64_t taps = taps_of(p.window);
  const Scratch exchanged(p.in_channels * p.out_channels * taps * sizeof(float));
  correlate<float>(over_inputs(p), grad, input, {exchanged.as<float>()}, {});
  float* to = weight_grad.data;
  for (int64_t output = 0; output < p.out_channels; ++output) {
    for (int64_t channel = 0; channel < p.in_channels; ++channel) {
      const float* from = exchanged.as<float>() + (channel * p.out_channels + output) * taps;
      for (int64_t tap = 0; tap < taps; ++tap, ++to) *to = from[tap] + (weight_grad.add ? *to : 0);
    }
  }
}

void weight_gradient(const Convolution& p, const float* grad, const float* input,
                     const Layout* plain, Output weight_grad, Output bias_grad) {
  const Sweep sweep = over_outputs(p, plain);
  if (weight_grad.data && has_few_targets(sweep)) {
    correlate_over_inputs(p, grad, input, std::exchange(weight_grad, {}));
  }
  correlate(sweep, input, grad, weight_grad, bias_grad);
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

template <class Element, class Word>
void paired_weight_gradient(const Convolution& p, const Element* grad, const Element* input,
                            const Layout*, OutputOf<Word> weight_grad, OutputOf<Word> bias_grad) {
  Sweep sweep = over_outputs(p);
  sweep.batch = ceil_div(p.batch, 2), sweep.has_halves = std::is_same_v<Word, float>;
  const int64_t input_size = sweep.source.layout.image_stride;
  const int64_t grad_size = sweep.target.layout.image_stride;
  const Scratch inputs(sweep.batch * input_size * sizeof(int32_t));
  const Scratch grads(sweep.batch * grad_size * sizeof(int32_t));
  pair_images(reinterpret_cast<const int16_t*>(input), p.batch, input_size, inputs.as<int32_t>());
  pair_images(reinterpret_cast<const int16_t*>(grad), p.batch, grad_size, grads.as<int32_t>());
  correlate(sweep, inputs.as<Word>(), grads.as<Word>(), weight_grad, bias_grad);
}

}  // namespace

constinit const ConvPasses<uint16_t, float, float> kPairPasses = {forward, input_gradient,
                                                                  paired_weight_gradient};

}  // namespace direct

const ConvKernels conv = {
    .floats = {direct::forward, direct::input_gradient, direct::weight_gradient},
    .integers = {direct::forward, direct::input_gradient, direct::paired_weight_gradient},
    .halves = {direct::forward_halves, direct::input_gradient_halves,
               direct::weight_gradient_halves},
};

}  // namespace minitorch::MT_ISA
