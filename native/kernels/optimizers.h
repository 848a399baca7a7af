// One optimizer step over a list of parameters, in one pass over memory.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// Each with its states. One in brackets is null where its option is off.
enum class Optimizer {
  sgd,       // [momentum_buffer]
  adam,      // exp_avg, exp_avg_sq, [max_exp_avg_sq]
  adadelta,  // square_avg, acc_delta
  adagrad,   // sum
  rmsprop,   // square_avg, [grad_avg], [momentum_buffer]
  adamax,    // exp_avg, exp_inf
  nadam,     // exp_avg, exp_avg_sq
  radam,     // exp_avg, exp_avg_sq
};
constexpr int kMostOptimizerStates = 3;

// An optimizer reads those that it has in PyTorch. A flag is 0 or 1.
struct OptimizerOptions {
  double lr, weight_decay, eps, momentum, dampening, beta1, beta2, rho, alpha, lr_decay;
  double momentum_decay;
  double maximize, nesterov, decoupled, first;
};

template <class T>
struct Parameter {
  T* value;
  const T* grad;
  T* state[kMostOptimizerStates];
  int64_t size;
  double step;        // 1 on this parameter's first step
  double mu_product;  // NAdam's, up to this step
};

// NAdam's momentum, which grows towards beta1.
static inline double nadam_mu(const OptimizerOptions& o, double step) {
  return o.beta1 * (1 - __builtin_pow(0.96, step * o.momentum_decay) / 2);
}

template <class T>
struct OptimizerKernel {
  void (*step)(Optimizer, const OptimizerOptions&, const Parameter<T>*, int64_t count);
};
struct OptimizerKernels : OptimizerKernel<float>, OptimizerKernel<double> {};
MT_KERNEL_TABLE(OptimizerKernels, optimizers)

}  // namespace minitorch
