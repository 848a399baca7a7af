// The drivers, which cut a pass into tasks for the threads and into pieces that fit the caches.
// They count in 32-bit words: a float, a pair of 16-bit values or an int32 sum.
#pragma once

#include "kernels/conv/regions.h"
#include "kernels/simd.h"

namespace minitorch::MT_ISA::direct {

// The weight as a sweep sees it: [group], then its two channel axes by these strides, then [tap].
template <class Element>
struct Filter {
  const Element* data;
  int64_t source_stride, target_stride;
};

// target = bias + filter * source: the forward pass and the input gradient.
template <class Element, class Word>
void convolve(const Sweep& sweep, const Word* source, const Filter<Element>& filter,
              const Word* bias, OutputOf<Word> target);

// The same, for a sweep whose target channels would leave most of a vector empty.
bool has_few_targets(const Sweep& sweep);
void convolve_to_few(const Sweep& sweep, const float* source, const Filter<float>& filter,
                     const float* bias, Output target);

// Sums over the pixels: of source times target, into `weight` as [target channel][source channel]
// [tap], and of the target alone, into `bias`.
template <class Word>
void correlate(const Sweep& sweep, const Word* source, const Word* target, OutputOf<Word> weight,
               OutputOf<Word> bias);

// The passes that multiply bfloat16 in pairs and give floats, and those that give bfloat16.
extern const ConvPasses<uint16_t, float, float> kPairPasses;
void forward_halves(const Convolution&, const uint16_t* input, const Layout* plain,
                    const uint16_t* weight, const float* bias, OutputOf<uint16_t> output);
void input_gradient_halves(const Convolution&, const uint16_t* grad, const uint16_t* weight,
                           const float* bias, OutputOf<uint16_t> input_grad);
void weight_gradient_halves(const Convolution&, const uint16_t* grad, const uint16_t* input,
                            const Layout* plain, Output weight_grad, Output bias_grad);

// A rough figure, to choose a thread count and to weigh arithmetic against memory traffic.
constexpr double kNanosecondsPerProduct = 0.3 / kLanes;

// How many words of weights, and how many of activations, may expect to stay in the level-2 cache.
inline int64_t cache_room() { return l2_cache_bytes() / 4 / sizeof(float); }

// How many pixels of the source are read for each one of the target: more than one with a stride.
inline int64_t source_pixels_each(const Sweep& s) {
  return std::clamp<int64_t>(s.source.area / std::max<int64_t>(s.target.area, 1), 1, s.taps());
}

// How many pixels to take in a step, if this many of their channels are to stay in the cache.
inline int64_t step_pixels(const Sweep& s, int64_t sources, int64_t targets) {
  return std::clamp<int64_t>(cache_room() / (sources * source_pixels_each(s) + targets), 128, 2048);
}

// Uncleared arrays of one size, such as one for each thread, that share no cache line.
template <class T>
class Buffers {
 public:
  Buffers(int64_t count, int64_t size)
      : size_(round_up(size, kBlock)), memory_(count * size_ * sizeof(T)) {}
  T* operator[](int64_t index) const { return memory_.as<T>() + index * size_; }

 private:
  int64_t size_;
  Scratch memory_;
};

}  // namespace minitorch::MT_ISA::direct
