#include "kernels/softmax.h"

#include "kernels/row_loop.h"
#include "kernels/simd_math.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

template <class Body>
void for_each_row(int64_t rows, int64_t columns, const Body& body) {
  parallel_ranges(rows, 15 + 0.4 * columns,
                  [&](int64_t begin, int64_t end) __attribute__((flatten)) {
                    for (int64_t row = begin; row < end; ++row) body(row);
                  });
}

// A NaN is passed over here, for it reaches the whole row through the sum.
MT_INLINE float largest_of(const float* x, int64_t columns) {
  const auto larger = [](Vec a, Vec b) { return a > b ? a : b; };
  Vec largest = splat(-kInfinity);
  for_each_vector(0, columns,
                  [&](auto at) { largest = larger(at.padded(at.load(x), -kInfinity), largest); });
  return fold_lanes(largest, larger)[0];
}

MT_INLINE LogSumExp log_sum_exp(const float* x, int64_t columns) {
  const float largest = largest_of(x, columns);
  const float sum = sum_along(columns, [&](auto at) { return exp(at.load(x) - largest); });
  return {largest, __builtin_logf(sum)};
}

MT_INLINE auto log_probability(auto logit, LogSumExp total) {
  return logit - total.largest - total.log_sum;
}

void forward(const Softmax& p, const float* input, float* output) {
  for_each_row(p.rows, p.columns, [&](int64_t row) {
    const float* x = input + row * p.columns;
    float* y = output + row * p.columns;
    if (p.logarithm) {
      const LogSumExp total = log_sum_exp(x, p.columns);
      for_each_vector(0, p.columns,
                      [&](auto at) { at.store(y, log_probability(at.load(x), total)); });
    } else {
      const float largest = largest_of(x, p.columns);
      const float scale = 1 / sum_along(p.columns, [&](auto at) {
                            const Vec power = exp(at.load(x) - largest);
                            at.store(y, power);
                            return power;
                          });
      for_each_vector(0, p.columns, [&](auto at) { at.store(y, at.load(y) * scale); });
    }
  });
}

void backward(const Softmax& p, const float* grad, const float* output, Output grad_input) {
  for_each_row(p.rows, p.columns, [&](int64_t row) {
    const float *g = grad + row * p.columns, *y = output + row * p.columns;
    float* target = grad_input.data + row * p.columns;
    if (p.logarithm) {
      const float sum = sum_along(p.columns, [&](auto at) { return at.load(g); });
      for_each_vector(0, p.columns, [&](auto at) {
        at.store(target, at.load(g) - exp(at.load(y)) * sum, grad_input.add);
      });
    } else {
      const float sum = sum_along(p.columns, [&](auto at) { return at.load(g) * at.load(y); });
      for_each_vector(0, p.columns, [&](auto at) {
        at.store(target, (at.load(g) - sum) * at.load(y), grad_input.add);
      });
    }
  });
}

// A row's loss is -sum(mass * log_probability). Smoothing gives each column the mass
// weight * smoothing / columns, and the target gets this on top.
float target_mass(const CrossEntropy& p, int64_t target) {
  return (1 - p.smoothing) * (p.weight ? p.weight[target] : 1);
}

ReducedLoss reduce(const CrossEntropy& p, bool mean, const float* losses) {
  double sum = 0, weight = 0;
  for (int64_t row = 0; row < p.rows; ++row) {
    sum += losses[row];
    if (p.targets[row] != p.ignore_index) weight += p.weight ? p.weight[p.targets[row]] : 1;
  }
  const double divisor = mean ? weight : 1;
  return {static_cast<float>(sum / divisor), static_cast<float>(divisor)};
}

ReducedLoss cross_entropy_forward(const CrossEntropy& p, bool mean, float* losses,
                                  LogSumExp* totals) {
  for_each_row(p.rows, p.columns, [&](int64_t row) {
    const int64_t target = p.targets[row];
    if (target == p.ignore_index) {
      losses[row] = 0;
      totals[row] = {};
      return;
    }
    const float* x = p.logits + row * p.columns;
    const LogSumExp total = log_sum_exp(x, p.columns);
    float loss = -target_mass(p, target) * log_probability(x[target], total);
    if (p.smoothing != 0) {
      loss -= p.smoothing / p.columns * sum_along(p.columns, [&](auto at) {
                return at.load_or(p.weight, 1) * log_probability(at.load(x), total);
              });
    }
    losses[row] = loss;
    totals[row] = total;
  });
  return reduce(p, mean, losses);
}

void cross_entropy_backward(const CrossEntropy& p, LossGradient from, const LogSumExp* totals,
                            Output grad_logits) {
  const float spread = p.smoothing / p.columns;
  const float spread_mass =
      spread * sum_along(p.columns, [&](auto at) { return at.load_or(p.weight, 1); });
  for_each_row(p.rows, p.columns, [&](int64_t row) {
    const int64_t target = p.targets[row];
    float* result = grad_logits.data + row * p.columns;
    if (target == p.ignore_index) {
      if (!grad_logits.add) std::fill_n(result, p.columns, 0.0f);
      return;
    }
    const float* x = p.logits + row * p.columns;
    const float g = from.grad[row * from.stride] / from.divisor, mass = target_mass(p, target);
    const LogSumExp total = totals[row];
    for_each_vector(0, p.columns, [&](auto at) {
      const Vec expected = exp(log_probability(at.load(x), total)) * (mass + spread_mass);
      at.store(result, (expected - at.load_or(p.weight, 1) * spread) * g, grad_logits.add);
    });
    result[target] -= mass * g;
  });
}

}  // namespace

const SoftmaxKernels softmax = {forward, backward, cross_entropy_forward, cross_entropy_backward};

}  // namespace minitorch::MT_ISA
