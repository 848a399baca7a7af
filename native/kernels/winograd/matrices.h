// The Toom-Cook matrices of F(outputs, taps), built by the compiler from the points
// 0, +p, -p, +q, -q, ..., infinity. With an odd count, the last finite point has no partner.
// A matrix has a row for each point.
#pragma once

#include "kernels/simd.h"

namespace minitorch::MT_ISA {

constexpr int kMostPoints = 10;

struct Matrix {
  int points, columns;
  float at[kMostPoints][kMostPoints];
};

// p, q, ... for 4 to 10 points, where a scheme has that many: the eighths that amplify rounding
// errors least. For F(4x4, 3x3) they give a quarter of the error of the customary 1 and 2.
constexpr double kPositivePoints[7][4] = {
    {1}, {0.75, 1.625}, {0.75, 1.375}, {}, {0.5, 1, 2}, {}, {0.375, 0.875, 1.25, 2.25}};

static constexpr double finite_point(int points, int index) {
  if (index == 0) return 0;
  return kPositivePoints[points - 4][(index - 1) / 2] * (index % 2 ? 1 : -1);
}

// B. A row holds the coefficients of the polynomial that is zero at all other finite points.
static constexpr Matrix interpolation(int points) {
  Matrix matrix{points, points, {}};
  for (int row = 0; row < points; ++row) {
    double product[kMostPoints] = {1};
    for (int other = 0; other < points - 1; ++other) {
      if (other == row) continue;
      for (int power = points - 1; power >= 0; --power) {
        product[power] =
            (power ? product[power - 1] : 0) - finite_point(points, other) * product[power];
      }
    }
    for (int power = 0; power < points; ++power) matrix.at[row][power] = product[power];
  }
  return matrix;
}

// A, whose rows are the powers of each point; or G, which also takes on the divisors that B left
// out.
static constexpr Matrix evaluation(int points, int columns, bool divided) {
  Matrix matrix{points, columns, {}};
  for (int row = 0; row < points - 1; ++row) {
    double value = 1;
    for (int other = 0; divided && other < points - 1; ++other) {
      if (other != row) value /= finite_point(points, row) - finite_point(points, other);
    }
    for (int power = 0; power < columns; ++power) {
      matrix.at[row][power] = value;
      value *= finite_point(points, row);
    }
  }
  matrix.at[points - 1][columns - 1] = 1;
  return matrix;
}

// For random values: the variance of a weight gradient at its worst point, over that of its taps.
static constexpr float variance_growth(const Matrix& a, const Matrix& b) {
  float worst = 0;
  for (int row = 0; row < a.points; ++row) {
    float of_a = 0, of_b = 0;
    for (int j = 0; j < a.columns; ++j) of_a += a.at[row][j] * a.at[row][j];
    for (int j = 0; j < b.columns; ++j) of_b += b.at[row][j] * b.at[row][j];
    if (of_a * of_b > worst) worst = of_a * of_b;
  }
  return worst / a.columns;
}

// F(1, 1) leaves an axis as it is.
template <int Outputs, int Taps>
struct Filtering {
  static constexpr int kOutputs = Outputs, kTaps = Taps, kPoints = Outputs + Taps - 1;
  static constexpr Matrix A = evaluation(kPoints, Outputs, false);
  static constexpr Matrix B = interpolation(kPoints);
  static constexpr Matrix G = evaluation(kPoints, Taps, true);
  static constexpr float kGrowth = variance_growth(A, B);
};

// Adding to -0 changes nothing, so a sum that starts from it costs one addition less.
MT_INLINE Vec empty_sum() { return -Vec{}; }

// The sum of factor(i) * value(i), for constant factors. Those that are 0 cost nothing, and those
// that are 1 come first, so that the others can fuse their multiplication.
template <int Count, class Factor, class Value>
MT_INLINE Vec weighted_sum(const Factor& factor, const Value& value) {
  Vec sum = empty_sum();
#pragma GCC unroll 10
  for (int i = 0; i < Count; ++i) {
    if (factor(i) == 1) sum += value(i);
  }
#pragma GCC unroll 10
  for (int i = 0; i < Count; ++i) {
    if (factor(i) != 1 && factor(i) != 0) sum += factor(i) * value(i);
  }
  return sum;
}

// Rows 1 and 2, 3 and 4, ... are pairs if they differ in the sign of their odd columns alone, as
// those of p and -p do. If a point lacks its partner, only A has pairs.
static constexpr int pairs_of(const Matrix& matrix) {
  if (matrix.points < 4) return 0;
  for (int j = 0; j < matrix.columns; ++j) {
    if (matrix.at[2][j] != (j % 2 ? -matrix.at[1][j] : matrix.at[1][j])) return 0;
  }
  return matrix.points / 2 - 1;
}

// out = M in. The rows of a pair share their work.
template <const Matrix& M>
MT_INLINE void to_points(const Vec (&in)[M.columns], Vec (&out)[M.points]) {
  const auto part = [&](int row, int first, int step) __attribute__((always_inline)) {
    return weighted_sum<M.columns>([=](int j) { return j % step == first ? M.at[row][j] : 0; },
                                   [&](int j) { return in[j]; });
  };
  unroll<M.points>([&](auto row) __attribute__((always_inline)) {
    if constexpr (row == 0 || row > 2 * pairs_of(M)) {
      out[row] = part(row, 0, 1);
    } else if constexpr (row % 2 == 1) {
      const Vec even = part(row, 0, 2), odd = part(row, 1, 2);
      out[row] = even + odd;
      out[row + 1] = even - odd;
    }
  });
}

// out = M' in, with the same sharing.
template <const Matrix& M>
MT_INLINE void from_points(const Vec (&in)[M.points], Vec (&out)[M.columns]) {
  constexpr int kPairs = pairs_of(M);
  unroll<M.columns>([&](int j) __attribute__((always_inline)) {
    // A term is a pair, or a point that has no partner.
    const auto row = [&](int term) {
      return term > kPairs ? term + kPairs : term ? 2 * term - 1 : 0;
    };
    const auto value = [&](int term) __attribute__((always_inline)) {
      const int i = row(term);
      if (term == 0 || term > kPairs) return in[i];
      return j % 2 ? in[i] - in[i + 1] : in[i] + in[i + 1];
    };
    out[j] = weighted_sum<M.points - kPairs>([=](int term) { return M.at[row(term)][j]; }, value);
  });
}

}  // namespace minitorch::MT_ISA
