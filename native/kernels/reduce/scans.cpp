// Scans go through each line in order, so their results depend on neither threads nor vectors.
// Operand 0 is the input, 1 the result, and 2 a factor for each element, which is 1 if absent.
#include <cstddef>
#include <new>

#include "kernels/reduce/passes.h"

namespace minitorch::MT_ISA {
namespace reduce {
namespace {

// A scan's State starts as it is constructed. `advance(x, factor, position)` gives the next result.
template <class State>
[[gnu::flatten]] void scan(const Tile& t) {
  using T = typename State::Input;
  using Result = decltype(State().advance(T{}, T{}, 0));
  struct Line {
    Strips<T> input, factors;
    Strips<Result> result;
  };
  const auto new_line = [&] { return Line{{t, 0}, {t, 2, 1}, {t, 1}}; };
  const auto ordered = [](int64_t i, int64_t count) {
    return State::kIsReversed ? count - 1 - i : i;
  };
  alignas(64) std::byte memory[sizeof(State[kMostLines])];  // a short tile sets only its own
  State* __restrict states = reinterpret_cast<State*>(memory);
  for (int i = 0; i < t.lines; ++i) new (states + i) State;

  Line lines[] = {new_line(), new_line(), new_line(), new_line()};
  const auto across = [&](const Run& run, int strip, int64_t position) {
    const T* x = lines[0].input.get(run, strip).data;
    const T* factors = State::kHasFactors ? lines[0].factors.get(run, strip).data : x;
    Result* y = lines[0].result.start(run, strip);
    for (int i = 0, size = run.size; i < size; ++i)
      y[i] = states[i].advance(x[i], factors[i], position);
    lines[0].result.finish(run, strip);
  };
  // Several lines abreast, since each step of one waits for the step before.
  const auto along = [&]<int kAbreast>(const Run& run, int first, int64_t begin) {
    const T *x[kAbreast], *factors[kAbreast];
    Result* y[kAbreast];
    State state[kAbreast];
    unroll<kAbreast>([&](auto k) {
      x[k] = lines[k].input.get(run, first + k).data, y[k] = lines[k].result.start(run, first + k);
      factors[k] = State::kHasFactors ? lines[k].factors.get(run, first + k).data : x[k];
      state[k] = states[first + k];
    });
    for (int64_t step = 0, size = run.size; step < size; ++step) {
      const int64_t i = ordered(step, size);
      Result next[kAbreast];
      unroll<kAbreast>(
          [&](auto k) { next[k] = state[k].advance(x[k][i], factors[k][i], begin + i); });
      unroll<kAbreast>([&](auto k) { y[k][i] = next[k]; });
    }
    unroll<kAbreast>(
        [&](auto k) { states[first + k] = state[k], lines[k].result.finish(run, first + k); });
  };
  for (int64_t i = 0, runs = ceil_div(t.length, kStrip<T>); i < runs; ++i) {
    const int64_t begin = ordered(i, runs) * kStrip<T>;
    const Run run(t, begin, kStrip<T>);
    int next = 0;
    for (; t.is_across && next < run.strips; ++next) {
      across(run, ordered(next, run.strips), begin + ordered(next, run.strips));
    }
    for (; next + 4 <= run.strips; next += 4) along.template operator()<4>(run, next, begin);
    for (; next < run.strips; ++next) along.template operator()<1>(run, next, begin);
  }
}

template <class T>
struct Forwards {
  using Input = T;
  static constexpr bool kIsReversed = false, kHasFactors = false;
};

template <class T, class Merge>
struct Running : Forwards<T> {
  T advance(T x, T, int64_t) { return total = Merge::of(total, Total<T>(x)); }
  Total<T> total = Merge::template kNeutral<T>;
};

// The position of the extreme so far. The later of equals wins, and a NaN beats any number.
template <class T, class Merge>
struct Leader : Forwards<T> {
  int64_t advance(T x, T, int64_t here) {
    best = Merge::of(best, x);
    return position = ((x == best) | (x != x)) ? here : position;
  }
  T best = Merge::template kNeutral<T>;
  int64_t position = 0;
};

struct LogSum : Forwards<double> {
  double advance(double x, double, int64_t) {
    if (x == total && __builtin_isinf(x)) return x;
    const double larger = Largest::of(total, x);
    return total = larger + __builtin_log1p(__builtin_exp(-__builtin_fabs(total - x)));
  }
  double total = -kInfinity;
};

// sum[i] = x[i] + factor[i] * sum[i + 1]: what the gradients of scans are made of.
template <class T, bool kFactors>
struct Trailing {
  using Input = T;
  static constexpr bool kIsReversed = true, kHasFactors = kFactors;
  T advance(T x, T factor, int64_t) { return total = kFactors ? x + factor * total : x + total; }
  double total = 0;
};

// The rarer scans take float32 through their loops for float64.
template <class Double, class Integer = void, class Float = Double>
constexpr LineKernel kernel(const char* name, double nanoseconds) {
  LineKernel made = {name, "eEe", {scan<Float>, scan<Double>}, nanoseconds, true, true};
  if constexpr (!std::is_void_v<Integer>) made.run[2] = scan<Integer>;
  return made;
}

constexpr LineKernel kKernels[] = {
    kernel<Running<double, Add>, Running<uint64_t, Add>, Running<float, Add>>("cumsum", 0.5),
    kernel<Running<double, Multiply>, Running<uint64_t, Multiply>>("cumprod", 0.7),
    kernel<Leader<double, Largest>, Leader<int64_t, Largest>>("cummax", 1),
    kernel<Leader<double, Smallest>, Leader<int64_t, Smallest>>("cummin", 1),
    kernel<LogSum>("logcumsumexp", 15),
    kernel<Trailing<double, false>, void, Trailing<float, false>>("trailing_sums", 0.5),
    kernel<Trailing<double, true>>("discounted_sums", 1),
};

}  // namespace
}  // namespace reduce

const LineKernels line_scans = {reduce::kKernels, std::size(reduce::kKernels)};

}  // namespace minitorch::MT_ISA
