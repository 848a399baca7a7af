// The p-norm of the difference of operands 0 and 1, which is never stored. The number is p.
#include "kernels/reduce/moments.h"

namespace minitorch::MT_ISA {
namespace reduce {
namespace {

[[gnu::noinline]] Doubles power(Doubles base, double exponent) {
  for (int lane = 0; lane < kCount<double>; ++lane)
    base[lane] = __builtin_pow(base[lane], exponent);
  return base;
}

template <class T>
void largest_gaps(const Tile& t, double* gaps) {
  fold<T, Largest>(t, gaps, [](auto a, auto b) { return abs(a - b); }, 0, 1);
}

// In units of the largest gap, so that the powers stay in range.
void of_any_order(const Tile& t, double p, double* sums) {
  double units[kMostLines];
  largest_gaps<double>(t, units);
  for (int i = 0; i < t.lines; ++i) units[i] = units[i] > 0 && units[i] < kInfinity ? units[i] : 1;
  const auto term = [=](Doubles a, Doubles b, Doubles unit) {
    return p == 0 ? (a - b != 0 ? repeated(1.0) : Doubles{}) : power(abs(a - b) / unit, p);
  };
  fold<double>(t, sums, term, 0, 1, +units);
  for (int i = 0; i < t.lines && p != 0; ++i) sums[i] = __builtin_pow(sums[i], 1 / p) * units[i];
}

template <class T>
void distance(const Tile& t) {
  const double p = t.numbers[0].real;
  double sums[kMostLines];
  if (p == 1) {
    fold<T>(t, sums, [](auto a, auto b) { return abs(a - b); }, 0, 1);
  } else if (p == 2) {
    fold_to_lengths<T>(t, sums, [](auto a, auto b) { return (a - b) * (a - b); }, 0, 1);
  } else if (p == kInfinity) {
    largest_gaps<T>(t, sums);
  } else {
    of_any_order(t, p, sums);
  }
  put(t, 2, sums);
}

// The gradient of operand 0, from the distances and theirs. A line is where one element was used.
template <class T>
void distance_backward(const Tile& t) {
  const double p = t.numbers[0].real;
  const auto signed_by = [](auto gap, auto x) {
    return gap > 0 ? x : gap < 0 ? -x : decltype(x){};
  };
  double sums[kMostLines];
  if (p == 1 || p == 2 || p == kInfinity) {
    const int order = p == kInfinity ? 0 : p;
    const auto term = [=](auto a, auto b, auto distance, auto g) {
      if (order == 1) return signed_by(a - b, g);
      if (order == 2) return distance == 0 ? Vector<T>{} : (a - b) / distance * g;
      return abs(a - b) == distance ? signed_by(a - b, g) : Vector<T>{};
    };
    fold<T>(t, sums, term, 0, 1, 2, 3);
  } else {
    const auto term = [=](Doubles a, Doubles b, Doubles distance, Doubles g) {
      return p == 0 ? Doubles{} : signed_by(a - b, power(abs(a - b) / distance, p - 1) * g);
    };
    fold<double>(t, sums, term, 0, 1, 2, 3);
  }
  put(t, 4, sums);
}

constexpr LineKernel kKernels[] = {
    {"distance", "eeL", {distance<float>, distance<double>}, 0.15},
    {"distance_backward", "eeeeL", {distance_backward<float>, distance_backward<double>}, 0.4},
};

}  // namespace
}  // namespace reduce

const LineKernels line_distances = {reduce::kKernels, std::size(reduce::kKernels)};

}  // namespace minitorch::MT_ISA
