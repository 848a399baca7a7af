// Softmax, its logarithm and cross entropy, along the rows of a plain matrix.
#pragma once

#include "kernels/common.h"

namespace minitorch {

struct Softmax {
  int64_t rows, columns;
  bool logarithm;
};

// A row's logsumexp as its two terms: adding them would round away the small one.
struct LogSumExp {
  float largest, log_sum;
};

struct CrossEntropy {
  int64_t rows, columns;
  const float* logits;
  const int64_t* targets;  // each one a column, or `ignore_index`
  const float* weight;     // of each column, or null
  int64_t ignore_index;
  float smoothing;
};

struct ReducedLoss {
  float loss, divisor;  // a mean divides by the weight of the targets that count, and a sum by 1
};

// The gradient of a row's loss is grad[row * stride] / divisor.
struct LossGradient {
  const float* grad;
  int64_t stride;
  float divisor;
};

struct SoftmaxKernels {
  void (*forward)(const Softmax&, const float* input, float* output);
  void (*backward)(const Softmax&, const float* grad, const float* output, Output grad_input);
  ReducedLoss (*cross_entropy_forward)(const CrossEntropy&, bool mean, float* losses, LogSumExp*);
  void (*cross_entropy_backward)(const CrossEntropy&, LossGradient, const LogSumExp*,
                                 Output grad_logits);
};
MT_KERNEL_TABLE(SoftmaxKernels, softmax)

}  // namespace minitorch
