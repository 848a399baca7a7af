// PyTorch's random streams, from the 32-bit Mersenne Twister.
#pragma once

#include "kernels/common.h"

namespace minitorch {

constexpr int kTwisterWords = 624;

// As NumPy's RandomState lays it out. A position of 624 means that all the words are used.
struct TwisterState {
  uint32_t words[kTwisterWords];
  uint32_t position;
};

// Normal variates come in groups of this many, and a call makes at least one group.
constexpr int kNormalGroup = 16;

// Fills `count` values, given the bounds or else the mean and the standard deviation.
template <class T>
using Distribution = void (*)(TwisterState&, T* out, int64_t count, T, T);

struct RandomKernels {
  void (*words)(TwisterState&, uint32_t* out, int64_t count);
  Distribution<float> uniform_float, normal_float;
  Distribution<double> uniform_double, normal_double;
  void (*bernoulli)(TwisterState&, float* out, int64_t count, double p, float scale);
  void (*permutation)(TwisterState&, int64_t* out, int64_t count);
};
MT_KERNEL_TABLE(RandomKernels, random)

}  // namespace minitorch
