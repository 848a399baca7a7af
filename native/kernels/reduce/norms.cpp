// Norms and variances, and the layers that normalize by them. Operand 0 is the input.
#include "kernels/reduce/moments.h"

namespace minitorch::MT_ISA {
namespace reduce {
namespace {

template <class T>
void norm(const Tile& t) {
  double lengths[kMostLines];
  fold_to_lengths<T>(t, lengths, [](auto x) { return x * x; }, 0);
  put(t, 1, lengths);
}

// Its numbers are the degrees of freedom, and whether to take the root.
template <class T>
void variance(const Tile& t) {
  Moments<T> moments(t);
  const double freedom = t.numbers[0].real;
  const bool is_root = t.numbers[1].whole;
  for (int i = 0; i < t.lines; ++i) {
    const double spread = moments.squares[i] / freedom;
    moments.squares[i] = is_root ? __builtin_sqrt(spread) : spread;
  }
  put(t, 1, moments.squares);
}

// The operands of both gradients. Where a root is 0 so is the gradient, and an absent one is 1.
enum { kRoot = 1, kRootGrad, kInputGrad };

template <class T>
void get_root(const Tile& t, double factor, T* roots, T* grads) {
  get(t, kRoot, roots, 1), get(t, kRootGrad, grads);
  for (int i = 0; i < t.lines; ++i) {
    grads[i] = roots[i] == 0 ? 0 : grads[i] * factor;
    roots[i] = roots[i] == 0 ? 1 : roots[i];
  }
}

template <class T>
void norm_backward(const Tile& t) {
  T roots[kMostLines], grads[kMostLines];
  get_root(t, 1, roots, grads);
  map<T>(t, kInputGrad, [](auto x, auto root, auto g) { return x / root * g; }, 0, +roots, +grads);
}

template <class T>
void variance_backward(const Tile& t) {
  T roots[kMostLines], grads[kMostLines];
  get_root(t, (t.operands[kRoot].data ? 1 : 2) / t.numbers[0].real, roots, grads);
  const Moments<T> moments(t);
  const auto formula = [](auto x, auto centre, auto shift, auto root, auto g) {
    return (x - centre - shift) / root * g;
  };
  map<T>(t, kInputGrad, formula, 0, +moments.centre, +moments.shift, +roots, +grads);
}

// The layers: (input - mean) * invstd * weight + bias. Their numbers are eps and the momentum.
enum { kWeight = 1, kMean, kInvstd, kBias, kOutput, kRunningMean, kRunningVariance };

template <class T>
void apply(const Tile& t, const T* centres, const T* shifts, const double* variances) {
  T means[kMostLines], invstds[kMostLines];
  for (int i = 0; i < t.lines; ++i) {
    means[i] = centres[i] + shifts[i];
    invstds[i] = 1 / __builtin_sqrt(variances[i] + t.numbers[0].real);
  }
  put(t, kMean, means), put(t, kInvstd, invstds);
  const auto formula = [](auto x, auto centre, auto shift, auto invstd, auto weight, auto bias) {
    return (x - centre - shift) * invstd * weight + bias;
  };
  map<T>(t, kOutput, formula, 0, centres, shifts, +invstds, OrOne{kWeight}, int{kBias});
}

void blend(const Tile& t, int running, const auto& seen) {
  if (!t.operands[running].data) return;
  const double momentum = t.numbers[1].real;
  double averages[kMostLines];
  get(t, running, averages);
  for (int i = 0; i < t.lines; ++i) averages[i] = (1 - momentum) * averages[i] + momentum * seen(i);
  put(t, running, averages);
}

template <class T>
void normalize(const Tile& t) {
  Moments<T> moments(t);
  blend(t, kRunningMean, [&](int i) { return double{moments.centre[i]} + moments.shift[i]; });
  blend(t, kRunningVariance, [&](int i) { return moments.squares[i] / (t.length - 1); });
  for (int i = 0; i < t.lines; ++i) moments.squares[i] /= t.length;
  apply(t, moments.centre, moments.shift, moments.squares);
}

template <class T>
void normalize_by_running(const Tile& t) {
  T means[kMostLines], zeros[kMostLines];
  double variances[kMostLines];
  get(t, kRunningMean, means), get(t, kRunningVariance, variances);
  for (int i = 0; i < t.lines; ++i) zeros[i] = 0;
  apply(t, means, zeros, variances);
}

// Its number says whether the statistics were the input's own. The sums that it takes on the way
// are the parameters' gradients, if each line has a weight and a bias to itself.
template <class T>
void normalize_backward(const Tile& t) {
  enum { kGrad = kBias, kResult, kWeightGrad, kBiasGrad };
  T means[kMostLines], invstds[kMostLines], plain[kMostLines], centred[kMostLines];
  double sums[2 * kMostLines];
  get(t, kMean, means), get(t, kInvstd, invstds);
  const bool is_own = t.numbers[0].whole;
  const bool sums_parameters = t.operands[kWeightGrad].data || t.operands[kBiasGrad].data;
  if (is_own || sums_parameters) {
    const auto terms = [=](auto x, auto mean, auto invstd, auto grad, auto weight) {
      if (!sums_parameters) grad *= weight;
      return Both{grad, grad * ((x - mean) * invstd)};
    };
    fold<T>(t, sums, terms, 0, +means, +invstds, int{kGrad}, OrOne{kWeight});
    put(t, kBiasGrad, sums), put(t, kWeightGrad, sums + kMostLines);
  }
  if (!t.operands[kResult].data) return;
  if (!is_own) {
    const auto formula = [](auto grad, auto weight, auto invstd) { return grad * weight * invstd; };
    return map<T>(t, kResult, formula, int{kGrad}, OrOne{kWeight}, +invstds);
  }
  T weights[kMostLines];
  if (sums_parameters && t.length) get(t, kWeight, weights, 1);
  for (int i = 0; i < t.lines && t.length; ++i) {
    const double share = (sums_parameters ? weights[i] : 1.0) / t.length;
    plain[i] = sums[i] * share, centred[i] = sums[kMostLines + i] * share;
  }
  const auto formula = [](auto x, auto mean, auto invstd, auto grad, auto weight, auto p, auto c) {
    return (grad * weight - p - (x - mean) * invstd * c) * invstd;
  };
  map<T>(t, kResult, formula, 0, +means, +invstds, int{kGrad}, OrOne{kWeight}, +plain, +centred);
}

// For parameters that cut across the statistics. Here a line is the elements that share a weight.
template <class T>
void affine_backward(const Tile& t) {
  const auto terms = [](auto x, auto mean, auto invstd, auto grad) {
    return Both{grad * ((x - mean) * invstd), grad};
  };
  double sums[2 * kMostLines];
  fold<T>(t, sums, terms, 0, 1, 2, 3);
  put(t, 4, sums), put(t, 5, sums + kMostLines);
}

constexpr LineKernel kKernels[] = {
    {"norm", "eL", {norm<float>, norm<double>}, 0.1},
    {"variance", "eL", {variance<float>, variance<double>}, 0.2},
    {"norm_backward", "ellE", {norm_backward<float>, norm_backward<double>}, 0.2},
    {"variance_backward", "ellE", {variance_backward<float>, variance_backward<double>}, 0.4},
    {"normalize", "eeLLeELL", {normalize<float>, normalize<double>}, 0.4},
    {"normalize_by_running",
     "eeLLeEll",
     {normalize_by_running<float>, normalize_by_running<double>},
     0.2},
    {"normalize_backward",
     "eelleELL",
     {normalize_backward<float>, normalize_backward<double>},
     0.5},
    {"affine_backward", "eeeeLL", {affine_backward<float>, affine_backward<double>}, 0.3},
};

}  // namespace
}  // namespace reduce

const LineKernels line_norms = {reduce::kKernels, std::size(reduce::kKernels)};

}  // namespace minitorch::MT_ISA
