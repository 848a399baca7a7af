// Sums, products and extrema. Operand 0 is the input.
#include "kernels/reduce/passes.h"

namespace minitorch::MT_ISA {
namespace reduce {
namespace {

template <class T, class Merge>
void total(const Tile& t) {
  Total<T> totals[kMostLines];
  fold_input<T, Merge>(t, totals);
  put(t, 1, totals);
}

template <class T>
void mean(const Tile& t) {
  double sums[kMostLines];
  fold_input<T>(t, sums);
  for (int i = 0; i < t.lines; ++i) sums[i] /= t.length;
  put(t, 1, sums);
}

template <class Merge>
void truth(const Tile& t) {
  uint8_t bytes[kMostLines];
  fold_input<uint8_t, Merge>(t, bytes);
  for (int i = 0; i < t.lines; ++i) bytes[i] = bytes[i] != 0;
  put(t, 1, bytes);
}

// A line that has a NaN has that for its extreme.
MT_INLINE auto ties(auto x, auto extreme) { return (x == extreme) | (x != x); }

// Where each line first has its extreme.
template <class T>
void locate(const Tile& t, const T* extremes, int64_t* __restrict positions) {
  Strips<T> input(t, 0);
  for (int i = 0; i < t.lines; ++i) positions[i] = t.length;
  for (int64_t begin = 0; begin < t.length; begin += kStrip<T>) {
    const Run run(t, begin, std::min<int64_t>(t.length - begin, kStrip<T>));
    for (int strip = 0, size = run.size; strip < run.strips; ++strip) {
      if (!t.is_across && positions[strip] < begin) continue;
      const T* x = input.get(run, strip).data;
      if (t.is_across) {
        for (int64_t i = 0, here = begin + strip; i < size; ++i) {
          positions[i] = (ties(x[i], extremes[i]) & (here < positions[i])) ? here : positions[i];
        }
        continue;
      }
      const T extreme = extremes[strip];
      int i = 0;
      while (i + kCount<T> <= size && !any((Ints)ties(read(x + i), extreme))) i += kCount<T>;
      while (i < size && !ties(x[i], extreme)) ++i;
      if (i < size) positions[strip] = begin + i;
    }
  }
}

template <class T, class Merge>
void extreme(const Tile& t) {
  enum { kValues = 1, kPositions };
  Total<T> totals[kMostLines];
  fold_input<T, Merge>(t, totals);
  put(t, kValues, totals);
  T extremes[kMostLines];
  int64_t positions[kMostLines];
  for (int i = 0; i < t.lines; ++i) extremes[i] = totals[i];
  locate(t, extremes, positions);
  put(t, kPositions, positions);
}

// Ties share the gradient.
template <class T>
void extreme_backward(const Tile& t) {
  enum { kExtreme = 1, kGrad, kResult };
  T extremes[kMostLines], shares[kMostLines];
  double counts[kMostLines];
  get(t, kExtreme, extremes), get(t, kGrad, shares);
  const auto at_ties = [](auto x, auto e, auto value) { return ties(x, e) ? value : Vector<T>{}; };
  fold<T>(t, counts, [=](auto x, auto e) { return at_ties(x, e, repeated<T>(1)); }, 0, +extremes);
  for (int i = 0; i < t.lines; ++i) shares[i] /= T(counts[i]);
  map<T>(t, kResult, at_ties, 0, +extremes, +shares);
}

constexpr LineKernel kKernels[] = {
    {"sum", "eL", {total<float, Add>, total<double, Add>, total<uint64_t, Add>}, 0.08},
    {"mean", "eL", {mean<float>, mean<double>}, 0.08},
    {"prod",
     "eL",
     {total<double, Multiply>, total<double, Multiply>, total<uint64_t, Multiply>},
     0.3},
    {"any", "eL", {nullptr, nullptr, nullptr, truth<Largest>}, 0.03},
    {"all", "eL", {nullptr, nullptr, nullptr, truth<Smallest>}, 0.03},
    {"amax", "eL", {total<float, Largest>, total<double, Largest>, total<int64_t, Largest>}, 0.1},
    {"amin",
     "eL",
     {total<float, Smallest>, total<double, Smallest>, total<int64_t, Smallest>},
     0.1},
    {"max",
     "eLL",
     {extreme<float, Largest>, extreme<double, Largest>, extreme<int64_t, Largest>},
     0.2,
     true},
    {"min",
     "eLL",
     {extreme<float, Smallest>, extreme<double, Smallest>, extreme<int64_t, Smallest>},
     0.2,
     true},
    {"extreme_backward", "ellE", {extreme_backward<float>, extreme_backward<double>}, 0.3},
};

}  // namespace
}  // namespace reduce

const LineKernels line_reductions = {reduce::kKernels, std::size(reduce::kKernels)};

}  // namespace minitorch::MT_ISA
