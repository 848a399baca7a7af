// bfloat16 goes through the direct kernel a few images at a time, so that its floats stay in the
// cache. The sums are always floats, since they are made in several rounds. So is the source where
// the CPU cannot multiply pairs: the tile reads each value far too often to convert it there.
#include "kernels/conv/drivers.h"
#include "kernels/float_copies.h"
#include "kernels/normalization.h"

namespace minitorch::MT_ISA::direct {
namespace {

// A pair is two channels of one group, and with few of them most of a block is padding.
bool takes_pairs(const Convolution& p, const Layout* plain = nullptr) {
  const int64_t sources = p.in_channels / p.groups, targets = p.out_channels / p.groups;
  const bool fills_pairs = p.groups == 1 || (sources % 2 == 0 && targets % 2 == 0);
  return multiplies_pairs() && !plain && std::min(sources, targets) > 4 && fills_pairs;
}

// The elements in one image.
int64_t input_size(const Convolution& p, const Layout* plain = nullptr) {
  return (plain ? p.in_channels : round_up(p.in_channels, kBlock)) * input_pixels(p.window);
}
int64_t output_size(const Convolution& p) {
  return round_up(p.out_channels, kBlock) * output_pixels(p.window);
}

// Each slice packs the weights again, so it is never short.
int64_t images_in_slice(const Convolution& p, const Layout* plain = nullptr) {
  constexpr int64_t kLeastPixels = 1024;
  const int64_t fitting = 16 * cache_room() / (input_size(p, plain) + output_size(p) + 1);
  const int64_t enough = ceil_div(kLeastPixels, std::max<int64_t>(output_pixels(p.window), 1));
  const int64_t slices =
      std::max<int64_t>(p.batch / (num_threads() * std::max(fitting, enough)), 1);
  return std::max<int64_t>(ceil_div(p.batch, slices), 1);
}

// One slice of an array, as floats.
class Slice {
 public:
  Slice(int64_t images, int64_t image_size)
      : image_size_(image_size), memory_(images * image_size * sizeof(float)) {}

  float* data() const { return memory_.as<float>(); }
  float* read(const uint16_t* array, Range images) const {
    cast_all(data(), array + images.begin * image_size_, images.size() * image_size_);
    return data();
  }
  void write(uint16_t* array, Range images) const {
    cast_all(array + images.begin * image_size_, data(), images.size() * image_size_);
  }

 private:
  int64_t image_size_;
  Scratch memory_;
};

// Calls visit(the problem of a slice, its images), and does so for an empty batch too.
void for_each_slice(Convolution p, int64_t size, const auto& visit) {
  const Range batch = {0, p.batch};
  for (int64_t i = 0; i == 0 || i * size < batch.end; ++i) {
    p.batch = batch.piece(i, size).size();
    visit(p, batch.piece(i, size));
  }
}

// The forward pass or the input gradient, as run(passes, problem, source, weight, sums).
void convolve_slices(const Convolution& p, const Layout* plain, const uint16_t* source,
                     int64_t source_size, const uint16_t* weight, OutputOf<uint16_t> target,
                     int64_t target_size, const auto& run) {
  const bool pairs = takes_pairs(p, plain);
  const int64_t size = images_in_slice(p, plain);
  const int64_t weights = p.out_channels * (p.in_channels / p.groups) * taps_of(p.window);
  const FloatWeight wide(weight, pairs ? 0 : weights);
  const Slice sources(pairs ? 0 : size, source_size), sums(size, target_size);
  for_each_slice(p, size, [&](const Convolution& part, Range images) {
    const Output to = {target.add ? sums.read(target.data, images) : sums.data(), target.add};
    pairs ? run(kPairPasses, part, source + images.begin * source_size, weight, to)
          : run(conv.floats, part, sources.read(source, images), wide.data(), to);
    sums.write(target.data, images);
  });
}

void sum_channels(const Convolution& p, const uint16_t* grad, Output totals) {
  if (!totals.data) return;
  const Scratch each(p.batch * p.out_channels * sizeof(float));
  const Images images = {p.batch, p.out_channels, output_pixels(p.window)};
  normalization.NormPasses<uint16_t>::spatial_sum(images, grad, each.as<float>());
  for (int64_t channel = 0; channel < p.out_channels; ++channel) {
    double sum = totals.add ? totals.data[channel] : 0;
    for (int64_t i = 0; i < p.batch; ++i) sum += each.as<float>()[i * p.out_channels + channel];
    totals.data[channel] = sum;
  }
}

}  // namespace

void forward_halves(const Convolution& p, const uint16_t* input, const Layout* plain,
                    const uint16_t* weight, const float* bias, OutputOf<uint16_t> output) {
  convolve_slices(p, plain, input, input_size(p, plain), weight, output, output_size(p),
                  [=](const auto& passes, const Convolution& part, auto* source, auto* filters,
                      Output sums) { passes.forward(part, source, plain, filters, bias, sums); });
}

void input_gradient_halves(const Convolution& p, const uint16_t* grad, const uint16_t* weight,
                           const float* bias, OutputOf<uint16_t> input_grad) {
  convolve_slices(p, nullptr, grad, output_size(p), weight, input_grad, input_size(p),
                  [=](const auto& passes, const Convolution& part, auto* source, auto* filters,
                      Output sums) { passes.input_gradient(part, source, filters, bias, sums); });
}

void weight_gradient_halves(const Convolution& p, const uint16_t* grad, const uint16_t* input,
                            const Layout* plain, Output weight_grad, Output bias_grad) {
  if (!weight_grad.data) return sum_channels(p, grad, bias_grad);
  if (takes_pairs(p, plain)) {
    return kPairPasses.weight_gradient(p, grad, input, plain, weight_grad, bias_grad);
  }
  const int64_t size = images_in_slice(p, plain);
  const Slice grads(size, output_size(p)), inputs(size, input_size(p, plain));
  for_each_slice(p, size, [&](const Convolution& part, Range images) {
    conv.floats.weight_gradient(part, grads.read(grad, images), inputs.read(input, images), plain,
                                weight_grad, bias_grad);
    weight_grad.add = bias_grad.add = true;
  });
}

}  // namespace minitorch::MT_ISA::direct
