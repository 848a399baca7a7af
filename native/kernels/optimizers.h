// One optimizer step over a list of parameters, in one pass over memory.
#pragma once

#include "kernels/common.h"

namespace minitorch {

struct Parameter {
  float* value;
  const float* grad;
  float* state[3];  // as each optimizer lists them below; null where an option is off
  int64_t size;
  double step;  // 1 on this parameter's first step
};

// What all the optimizers share.
struct OptimizerStep {
  const Parameter* parameters;
  int64_t count;
  double lr, weight_decay;
  bool maximize;
};

struct OptimizerKernels {
  // momentum_buffer
  void (*sgd)(const OptimizerStep&, double momentum, double dampening, bool nesterov);
  // exp_avg, exp_avg_sq, max_exp_avg_sq
  void (*adam)(const OptimizerStep&, double beta1, double beta2, double eps, bool decoupled);
  // square_avg, acc_delta
  void (*adadelta)(const OptimizerStep&, double rho, double eps);
  // sum
  void (*adagrad)(const OptimizerStep&, double lr_decay, double eps);
  // square_avg, grad_avg, momentum_buffer
  void (*rmsprop)(const OptimizerStep&, double alpha, double eps, double momentum);
};
MT_KERNEL_TABLE(OptimizerKernels, optimizers)

}  // namespace minitorch
