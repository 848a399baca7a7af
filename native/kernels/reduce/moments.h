// Sums of squares that keep their digits at any scale and any offset.
#pragma once

#include "kernels/reduce/passes.h"

namespace minitorch::MT_ISA::reduce {

// Whether a sum of squares in float32 has neither overflowed, nor lost something to underflow.
MT_INLINE bool is_sound(double squares) { return (squares > 1e-25) & (squares < kInfinity); }

template <class T>
bool needs_doubles(const Tile& t, const double* squares) {
  int unsound = 0;
  for (int i = 0; i < t.lines; ++i) unsound |= !is_sound(squares[i]);
  return std::is_same_v<T, float> && unsound;
}

// The root of each line's sum of a formula that gives squares.
template <class T>
void fold_to_lengths(const Tile& t, double* lengths, auto square, auto... sources) {
  fold<T>(t, lengths, square, sources...);
  if (needs_doubles<T>(t, lengths)) {
    double wide[kMostLines];
    fold<double>(t, wide, square, sources...);
    for (int i = 0; i < t.lines; ++i) lengths[i] = is_sound(lengths[i]) ? lengths[i] : wide[i];
  }
  for (int i = 0; i < t.lines; ++i) lengths[i] = __builtin_sqrt(lengths[i]);
}

// Of operand 0. The mean is centre + shift, since rounding it to T may cost as much as the spread.
template <class T>
struct Moments {
  [[gnu::noinline]] explicit Moments(const Tile& t) {
    double sums[2 * kMostLines];
    const double count = t.length;
    fold_input<T>(t, sums);
    for (int i = 0; i < t.lines; ++i) centre[i] = sums[i] / count;
    fold<T>(t, sums, [](auto x, auto c) { return Both{x - c, (x - c) * (x - c)}; }, 0, +centre);
    for (int i = 0; i < t.lines; ++i) {
      const double error = sums[i] / count, rest = sums[kMostLines + i] - error * sums[i];
      shift[i] = error, squares[i] = rest < 0 ? 0 : rest;
    }
    if (!needs_doubles<T>(t, squares)) return;
    const Moments<double> wide(t);
    for (int i = 0; i < t.lines; ++i) {
      if (is_sound(squares[i])) continue;
      centre[i] = wide.centre[i], shift[i] = wide.centre[i] - centre[i] + wide.shift[i];
      squares[i] = wide.squares[i];
    }
  }

  T centre[kMostLines], shift[kMostLines];
  double squares[kMostLines];  // of the deviations
};

}  // namespace minitorch::MT_ISA::reduce
