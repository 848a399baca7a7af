// Variates whose number of draws depends on their luck. `source` gives `uniform()` and `normal()`.
// Each returns NaN for a parameter that is NaN, since its loop would not end.
#pragma once

#include <cmath>

namespace minitorch::variates {

// The logarithm of a gamma variate, which itself underflows for a small shape.
// Marsaglia and Tsang, "A simple method for generating gamma variables", 2000.
double log_gamma(auto& source, double shape) {
  if (!(shape > 0)) return std::log(shape);
  if (shape < 1) {
    const double shrinking = std::log(1 - source.uniform()) / shape;
    return shrinking + log_gamma(source, shape + 1);
  }
  const double d = shape - 1. / 3, c = 1 / std::sqrt(9 * d);
  while (true) {
    const double x = source.normal(), v = (1 + c * x) * (1 + c * x) * (1 + c * x);
    if (v <= 0) continue;
    const double u = 1 - source.uniform(), square = x * x;
    const bool is_sure = u < 1 - 0.0331 * square * square;
    if (is_sure || std::log(u) < square / 2 + d * (1 - v + std::log(v))) return std::log(d * v);
  }
}

// log(k!), less Stirling's (k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2.
inline double stirling_error(double k) {
  const double n = k + 1;
  if (k >= 10) return (1. / 12 - (1. / 360 - 1 / (1260 * n * n)) / (n * n)) / n;
  return std::log(std::tgamma(n)) - (k + 0.5) * std::log(n) + n - 0.918938533204672742;
}

// log((k + 1) / mean), in a form that stays accurate when both are huge.
inline double log_ratio(double k, double mean) { return std::log1p((k + 1 - mean) / mean); }

// Hormann, "The transformed rejection method for generating Poisson random variables", 1993.
double poisson_by_rejection(auto& source, double rate) {
  const double b = 0.931 + 2.53 * std::sqrt(rate), a = 0.02483 * b - 0.059;
  const double height = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
  while (true) {
    const double u = source.uniform() - 0.5, v = source.uniform(), rim = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / rim + b) * u + rate + 0.43);
    if (rim >= 0.07 && v <= squeeze) return k;
    if (k < 0 || (rim < 0.013 && v > rim)) continue;
    const double log_mass = k + 1 - rate - k * log_ratio(k, rate) - stirling_error(k) -
                            std::log(k + 1) / 2 - 0.918938533204672742;
    if (std::log(v * height / (a / (rim * rim) + b)) <= log_mass) return k;
  }
}

double poisson(auto& source, double rate) {
  if (rate == 0 || !std::isfinite(rate)) return rate;
  if (rate >= 10) return poisson_by_rejection(source, rate);
  const double floor = std::exp(-rate);
  double count = 0;
  for (double product = source.uniform(); product > floor; product *= source.uniform()) ++count;
  return count;
}

// Hormann, "The generation of binomial random variates", 1993.
double binomial_by_rejection(auto& source, double n, double p) {
  const double deviation = std::sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * deviation;
  const double a = 0.0248 * b + 0.01 * p - 0.0873, squeeze = 0.92 - 4.2 / b;
  const double height = (2.83 + 5.1 / b) * deviation, mode = std::floor((n + 1) * p);
  const auto log_mass = [&](double k) {  // but for a constant
    return -(k + 0.5) * log_ratio(k, n * p) - (n - k + 0.5) * log_ratio(n - k, n - n * p) -
           stirling_error(k) - stirling_error(n - k);
  };
  while (true) {
    const double u = source.uniform() - 0.5, v = source.uniform(), rim = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / rim + b) * u + n * p + 0.5);
    if (k < 0 || k > n) continue;
    if (rim >= 0.07 && v <= squeeze) return k;
    if (std::log(v * height / (a / (rim * rim) + b)) <= log_mass(k) - log_mass(mode)) return k;
  }
}

double binomial(auto& source, double n, double p) {
  if (n <= 0 || p <= 0) return 0;
  if (p >= 1) return n;
  if (!std::isfinite(n * p)) return n * p;
  if (p > 0.5) return n - binomial(source, n, 1 - p);
  if (n * p >= 10) return binomial_by_rejection(source, n, p);
  const auto wait = [&] { return std::ceil(std::log(source.uniform()) / std::log1p(-p)); };
  double successes = 0;
  for (double trials = wait(); trials <= n; trials += wait()) ++successes;
  return successes;
}

}  // namespace minitorch::variates
