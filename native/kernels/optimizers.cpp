#include "kernels/optimizers.h"

#include "kernels/row_loop.h"
#include "kernels/simd_math.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// rule_for(parameter) gives that parameter's rule, and rule(place, value, grad) updates the state
// and gives the new value. The gradient comes with its sign and its weight decay.
template <class RuleFor>
void update_all(const OptimizerStep& s, const RuleFor& rule_for) {
  // The threads share the parameters' cache lines as if these were laid end to end.
  int64_t lines = 0;
  for (int64_t i = 0; i < s.count; ++i) lines += ceil_div(s.parameters[i].size, kBlock);
  parallel_ranges(lines, 6, [&](int64_t begin, int64_t end) __attribute__((flatten)) {
    const float sign = s.maximize ? -1 : 1, decay = s.weight_decay;
    for (int64_t i = 0, first = 0; first < end * kBlock; ++i) {
      const Parameter p = s.parameters[i];
      const int64_t from = std::max<int64_t>(begin * kBlock - first, 0);
      const int64_t to = std::min(end * kBlock - first, p.size);
      first += round_up(p.size, kBlock);
      if (from >= to) continue;
      const auto rule = rule_for(p);
      for_each_vector(from, to, [&](auto at) {
        const Vec value = at.load(p.value), grad = at.load(p.grad) * sign;
        at.store(p.value, rule(at, value, decay != 0 ? grad + value * decay : grad));
      });
    }
  });
}

// A momentum that cannot move `value`, in an update that multiplies it by at most `gain`.
MT_INLINE Vec negligible(Vec value, float gain) {
  return abs(value) > gain * 0x1p-80f ? splat(0x1p-120f) : Vec{};
}

// state = keep * state + take * sample
struct Blend {
  Blend(double keep, double take) : keep(keep), take(take) {}
  explicit Blend(double keep) : Blend(keep, 1 - keep) {}

  MT_INLINE Vec operator()(auto at, float* state, Vec sample) const {
    const Vec blended = at.load(state) * keep + sample * take;
    at.store(state, blended);
    return blended;
  }

  // For a momentum. Where the gradient stays zero, as a dead unit's does, it would decay to a
  // subnormal and stick there, which is slow. So it is dropped once it is `negligible`.
  MT_INLINE Vec operator()(auto at, float* state, Vec sample, Vec negligible) const {
    const Vec old = at.load(state);
    const Vec kept = sample == 0.0f && abs(old) < negligible ? Vec{} : old;
    const Vec blended = kept * keep + sample * take;
    at.store(state, blended);
    return blended;
  }

  float keep, take;
};

void sgd(const OptimizerStep& s, double momentum, double dampening, bool nesterov) {
  update_all(s, [&](const Parameter& p) {
    const Blend push(momentum, 1 - dampening);
    const float lr = s.lr;
    const bool first = p.step == 1;
    return [=](auto at, Vec value, Vec grad) {
      if (!p.state[0]) return value - lr * grad;
      if (first) at.store(p.state[0], grad);
      const Vec velocity = first ? grad : push(at, p.state[0], grad, negligible(value, lr));
      return value - lr * (nesterov ? grad + push.keep * velocity : velocity);
    };
  });
}

void adam(const OptimizerStep& s, double beta1, double beta2, double eps, bool decoupled) {
  OptimizerStep coupled = s;
  if (decoupled) coupled.weight_decay = 0;
  update_all(coupled, [&](const Parameter& p) {
    const Blend first_moment(beta1), second_moment(beta2);
    const float shrink = decoupled ? 1 - s.lr * s.weight_decay : 1, floor = eps;
    const float lr = s.lr / (1 - __builtin_pow(beta1, p.step));
    const float correction = 1 / __builtin_sqrt(1 - __builtin_pow(beta2, p.step));
    return [=](auto at, Vec value, Vec grad) {
      const Vec mean = first_moment(at, p.state[0], grad, negligible(value, lr / floor));
      Vec square = second_moment(at, p.state[1], grad * grad);
      if (p.state[2]) {
        square = maximum(square, at.load(p.state[2]));
        at.store(p.state[2], square);
      }
      return value * shrink - lr * mean / (sqrt(square) * correction + floor);
    };
  });
}

void adadelta(const OptimizerStep& s, double rho, double eps) {
  update_all(s, [&](const Parameter& p) {
    const Blend average(rho);
    const float lr = s.lr, floor = eps;
    return [=](auto at, Vec value, Vec grad) {
      const Vec square = average(at, p.state[0], grad * grad);
      const Vec delta = sqrt((at.load(p.state[1]) + floor) / (square + floor)) * grad;
      average(at, p.state[1], delta * delta);
      return value - lr * delta;
    };
  });
}

void adagrad(const OptimizerStep& s, double lr_decay, double eps) {
  update_all(s, [&](const Parameter& p) {
    const Blend total(1, 1);
    const float lr = s.lr / (1 + (p.step - 1) * lr_decay), floor = eps;
    return [=](auto at, Vec value, Vec grad) {
      return value - lr * grad / (sqrt(total(at, p.state[0], grad * grad)) + floor);
    };
  });
}

void rmsprop(const OptimizerStep& s, double alpha, double eps, double momentum) {
  update_all(s, [&](const Parameter& p) {
    const Blend average(alpha), push(momentum, 1);
    const float lr = s.lr, floor = eps;
    return [=](auto at, Vec value, Vec grad) {
      Vec variance = average(at, p.state[0], grad * grad);
      if (p.state[1]) {
        const Vec mean = average(at, p.state[1], grad, negligible(value, 0));
        variance -= mean * mean;
      }
      const Vec scaled = grad / (sqrt(variance) + floor);
      return value -
             lr * (p.state[2] ? push(at, p.state[2], scaled, negligible(value, lr)) : scaled);
    };
  });
}

}  // namespace

const OptimizerKernels optimizers = {sgd, adam, adadelta, adagrad, rmsprop};

}  // namespace minitorch::MT_ISA
