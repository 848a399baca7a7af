#include "kernels/optimizers.h"

#include "kernels/reals.h"
#include "kernels/simd_math.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

// One step of any optimizer. Each of them is a function that gives a parameter's rule, and
// rule(place, value, grad) updates the state and gives the new value.
template <class T>
class Update {
 public:
  static void step(Optimizer optimizer, const OptimizerOptions& o, const Parameter<T>* parameters,
                   int64_t count) {
    switch (optimizer) {
      case Optimizer::sgd:
        return apply<sgd>(o, parameters, count);
      case Optimizer::adam:
        return apply<adam>(o, parameters, count);
      case Optimizer::adadelta:
        return apply<adadelta>(o, parameters, count);
      case Optimizer::adagrad:
        return apply<adagrad>(o, parameters, count);
      case Optimizer::rmsprop:
        return apply<rmsprop>(o, parameters, count);
      case Optimizer::adamax:
        return apply<adamax>(o, parameters, count);
      case Optimizer::nadam:
        return apply<nadam>(o, parameters, count);
      case Optimizer::radam:
        return apply<radam>(o, parameters, count);
    }
  }

 private:
  using R = Reals<T>;
  using Vector = typename R::Vector;
  static constexpr int64_t kLine = 64 / sizeof(T);

  // Where one vector lies in each array. The last may have fewer lanes.
  template <bool Tail>
  struct Place {
    int64_t first;
    int count;

    MT_INLINE Vector load(const T* array) const {
      return Tail ? R::load_first(array + first, count) : R::load(array + first);
    }
    MT_INLINE void store(T* array, Vector value) const {
      Tail ? R::store_first(array + first, value, count) : R::store(array + first, value);
    }
  };

  // A rule gets the gradient with its sign. Weight decay has joined that, or shrunk the value.
  template <auto rule_for>
  static void apply(const OptimizerOptions& o, const Parameter<T>* parameters, int64_t count) {
    // The threads share the parameters' cache lines as if these were laid end to end.
    int64_t lines = 0;
    for (int64_t i = 0; i < count; ++i) lines += ceil_div(parameters[i].size, kLine);
    parallel_ranges(lines, 6, [&](int64_t begin, int64_t end) __attribute__((flatten)) {
      const T sign = o.maximize ? -1 : 1, decay = o.decoupled ? 0 : o.weight_decay;
      const T shrink = o.decoupled ? 1 - o.lr * o.weight_decay : 1;
      for (int64_t i = 0, first = 0; first < end * kLine; ++i) {
        const Parameter<T> p = parameters[i];
        int64_t from = std::max<int64_t>(begin * kLine - first, 0);
        const int64_t to = std::min(end * kLine - first, p.size);
        first += round_up(p.size, kLine);
        if (from >= to) continue;
        const auto rule = rule_for(o, p);
        const auto update = [&](auto at) {
          const Vector value = at.load(p.value), grad = at.load(p.grad) * sign;
          at.store(p.value, rule(at, value * shrink, decay != 0 ? grad + value * decay : grad));
        };
        for (; from + R::kCount <= to; from += R::kCount) update(Place<false>{from, R::kCount});
        if (from < to) update(Place<true>{from, int(to - from)});
      }
    });
  }

  // A momentum that cannot move `value`, in an update that multiplies it by at most `gain`.
  MT_INLINE static Vector negligible(Vector value, T gain) {
    constexpr T kSmall = R::kIsFloat ? 0x1p-120 : 0x1p-1016;
    constexpr T kUnmoved = R::kIsFloat ? 0x1p-80 : 0x1p-940;
    return abs(value) > gain * kUnmoved ? R::splat(kSmall) : Vector{};
  }

  // state = keep * state + take * sample
  struct Blend {
    Blend(double keep, double take) : keep(keep), take(take) {}
    explicit Blend(double keep) : Blend(keep, 1 - keep) {}

    MT_INLINE Vector operator()(auto at, T* state, Vector sample) const {
      const Vector blended = at.load(state) * keep + sample * take;
      at.store(state, blended);
      return blended;
    }

    // For a momentum. Where the gradient stays zero, as a dead unit's does, it would decay to a
    // subnormal and stick there, which is slow. So it is dropped once it is `negligible`.
    MT_INLINE Vector operator()(auto at, T* state, Vector sample, Vector negligible) const {
      const Vector old = at.load(state);
      const Vector kept = sample == T{0} && abs(old) < negligible ? Vector{} : old;
      const Vector blended = kept * keep + sample * take;
      at.store(state, blended);
      return blended;
    }

    T keep, take;
  };

  // The weight that a running mean has gathered.
  static double filled(double beta, double step) { return 1 - __builtin_pow(beta, step); }

  static auto sgd(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend push(o.momentum, 1 - o.dampening);
    const T lr = o.lr;
    const bool first = o.first, nesterov = o.nesterov;
    return [=](auto at, Vector value, Vector grad) {
      if (!p.state[0]) return value - lr * grad;
      if (first) at.store(p.state[0], grad);
      const Vector velocity = first ? grad : push(at, p.state[0], grad, negligible(value, lr));
      return value - lr * (nesterov ? grad + push.keep * velocity : velocity);
    };
  }

  static auto adam(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend first_moment(o.beta1), second_moment(o.beta2);
    const T lr = o.lr / filled(o.beta1, p.step), eps = o.eps;
    const T correction = 1 / __builtin_sqrt(filled(o.beta2, p.step));
    return [=](auto at, Vector value, Vector grad) {
      const Vector mean = first_moment(at, p.state[0], grad, negligible(value, lr / eps));
      Vector square = second_moment(at, p.state[1], grad * grad);
      if (p.state[2]) {
        square = maximum(square, at.load(p.state[2]));
        at.store(p.state[2], square);
      }
      return value - lr * mean / (sqrt(square) * correction + eps);
    };
  }

  static auto adadelta(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend average(o.rho);
    const T lr = o.lr, eps = o.eps;
    return [=](auto at, Vector value, Vector grad) {
      const Vector square = average(at, p.state[0], grad * grad);
      const Vector delta = sqrt((at.load(p.state[1]) + eps) / (square + eps)) * grad;
      average(at, p.state[1], delta * delta);
      return value - lr * delta;
    };
  }

  static auto adagrad(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend total(1, 1);
    const T lr = o.lr / (1 + (p.step - 1) * o.lr_decay), eps = o.eps;
    return [=](auto at, Vector value, Vector grad) {
      return value - lr * grad / (sqrt(total(at, p.state[0], grad * grad)) + eps);
    };
  }

  static auto rmsprop(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend average(o.alpha), push(o.momentum, 1);
    const T lr = o.lr, eps = o.eps;
    return [=](auto at, Vector value, Vector grad) {
      Vector variance = average(at, p.state[0], grad * grad);
      if (p.state[1]) {
        const Vector mean = average(at, p.state[1], grad, negligible(value, 0));
        variance -= mean * mean;
      }
      const Vector scaled = grad / (sqrt(variance) + eps);
      return value -
             lr * (p.state[2] ? push(at, p.state[2], scaled, negligible(value, lr)) : scaled);
    };
  }

  static auto adamax(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend first_moment(o.beta1);
    const T lr = o.lr / filled(o.beta1, p.step), fade = o.beta2, eps = o.eps;
    return [=](auto at, Vector value, Vector grad) {
      const Vector mean = first_moment(at, p.state[0], grad, negligible(value, lr / eps));
      const Vector largest = maximum(at.load(p.state[1]) * fade, abs(grad) + eps);
      at.store(p.state[1], largest);
      return value - lr * mean / largest;
    };
  }

  static auto nadam(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend first_moment(o.beta1), second_moment(o.beta2);
    const double mu = nadam_mu(o, p.step), next_mu = nadam_mu(o, p.step + 1);
    const T of_grad = o.lr * (1 - mu) / (1 - p.mu_product), eps = o.eps;
    const T of_mean = o.lr * next_mu / (1 - p.mu_product * next_mu);
    const T correction = 1 / __builtin_sqrt(filled(o.beta2, p.step));
    return [=](auto at, Vector value, Vector grad) {
      const Vector mean = first_moment(at, p.state[0], grad, negligible(value, of_mean / eps));
      const Vector square = second_moment(at, p.state[1], grad * grad);
      return value - (of_grad * grad + of_mean * mean) / (sqrt(square) * correction + eps);
    };
  }

  static auto radam(const OptimizerOptions& o, const Parameter<T>& p) {
    const Blend first_moment(o.beta1), second_moment(o.beta2);
    const double weight = filled(o.beta2, p.step), most = 2 / (1 - o.beta2) - 1;
    const double n = most - 2 * p.step * __builtin_pow(o.beta2, p.step) / weight;
    const double trust = (n - 4) * (n - 2) * most / ((most - 4) * (most - 2) * n);
    const bool adapts = n > 5;
    const T lr = o.lr / filled(o.beta1, p.step) * (adapts ? __builtin_sqrt(trust * weight) : 1);
    const T eps = o.eps, gain = adapts ? lr / eps : lr;
    return [=](auto at, Vector value, Vector grad) {
      const Vector mean = first_moment(at, p.state[0], grad, negligible(value, gain));
      const Vector square = second_moment(at, p.state[1], grad * grad);
      return value - lr * (adapts ? mean / (sqrt(square) + eps) : mean);
    };
  }
};

}  // namespace

const OptimizerKernels optimizers = {{Update<float>::step}, {Update<double>::step}};

}  // namespace minitorch::MT_ISA
