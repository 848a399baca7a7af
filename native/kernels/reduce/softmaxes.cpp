// What is made of sums of exponentials: logsumexp, softmax and cross entropy.
#include "kernels/reduce/passes.h"

namespace minitorch::MT_ISA {
namespace reduce {
namespace {

// It passes over a NaN, which reaches the whole line through the sum.
struct Peak : Largest {
  MT_INLINE static auto of(auto a, auto b) { return b > a ? b : a; }
};

template <class T, class Merge = Peak>
void find_peaks(const Tile& t, T* peaks) {
  double totals[kMostLines];
  fold_input<T, Merge>(t, totals);
  for (int i = 0; i < t.lines; ++i) peaks[i] = totals[i];
}

template <class T>
void sum_powers(const Tile& t, const T* peaks, double* sums) {
  fold<T>(t, sums, [](auto x, auto peak) { return decay(x - peak); }, 0, peaks);
}

// The logsumexp of operand 0 is peak + this. Adding the two would round away the small one.
template <class T>
void find_log_sums(const Tile& t, const T* peaks, T* logs) {
  double sums[kMostLines];
  sum_powers(t, peaks, sums);
  if constexpr (std::is_same_v<T, float>) {
    for (int i = 0; i < t.lines; ++i) logs[i] = sums[i];
    for (int i = 0; i < t.lines; i += kLanes) {
      write(logs + i, log(read(logs + i, std::min(t.lines - i, kLanes))));
    }
  } else {
    for (int i = 0; i < t.lines; ++i) logs[i] = __builtin_log(sums[i]);
  }
}

template <class T>
void logsumexp(const Tile& t) {
  T peaks[kMostLines], logs[kMostLines];
  find_peaks<T, Largest>(t, peaks), find_log_sums(t, peaks, logs);
  for (int i = 0; i < t.lines; ++i) logs[i] = peaks[i] + (__builtin_isinf(peaks[i]) ? 0 : logs[i]);
  put(t, 1, logs);
}

// With a factor for each line, this is the gradient of logsumexp.
template <class T>
void softmax(const Tile& t) {
  enum { kResult = 1, kFactor };
  T peaks[kMostLines], scales[kMostLines];
  double sums[kMostLines];
  const auto power = [](auto x, auto peak, auto scale) { return decay(x - peak) * scale; };
  const Tile::Operand& result = t.operands[kResult];
  const bool holds_powers = result.element == kElementOf<T> && !result.add;
  find_peaks(t, peaks);
  if (holds_powers) {
    for (int i = 0; i < t.lines; ++i) scales[i] = 1;
    map<T>(t, kResult, power, 0, +peaks, +scales);
    fold<T>(t, sums, Itself{}, int{kResult});
  } else {
    sum_powers(t, peaks, sums);
  }
  get(t, kFactor, scales, 1);
  const bool is_gradient = t.operands[kFactor].data;  // which is 0 beside an infinity
  for (int i = 0; i < t.lines; ++i)
    scales[i] /= (is_gradient & (peaks[i] == kInfinity)) ? 1 : sums[i];
  if (holds_powers) {
    map<T>(t, kResult, [](auto y, auto scale) { return y * scale; }, int{kResult}, +scales);
  } else {
    map<T>(t, kResult, power, 0, +peaks, +scales);
  }
}

template <class T>
void log_softmax(const Tile& t) {
  T peaks[kMostLines], logs[kMostLines];
  find_peaks(t, peaks), find_log_sums(t, peaks, logs);
  map<T>(t, 1, [](auto x, auto peak, auto log) { return x - peak - log; }, 0, +peaks, +logs);
}

// The operands are the output, its gradient and the input's.
template <class T, bool kIsLogarithm>
void softmax_backward(const Tile& t) {
  double totals[kMostLines];
  T sums[kMostLines];
  if constexpr (kIsLogarithm) {
    fold<T>(t, totals, Itself{}, 1);
  } else {
    fold<T>(t, totals, [](auto y, auto g) { return y * g; }, 0, 1);
  }
  for (int i = 0; i < t.lines; ++i) sums[i] = totals[i];
  const auto formula = [](auto y, auto g, auto sum) {
    return kIsLogarithm ? g - decay(y) * sum : (g - sum) * y;
  };
  map<T>(t, 2, formula, 0, 1, +sums);
}

// A line's loss is -sum(mass * log_probability). Smoothing gives each class the mass
// weight * smoothing / classes, and the target gets (1 - smoothing) * weight on top.
enum { kClass = 1, kWeight, kPeak, kLogSum };

template <class T>
struct Loss {
  explicit Loss(const Tile& tile)
      : t(tile),
        ignored(t.numbers[0].whole),
        smoothing(t.numbers[1].real),
        has_logits(t.numbers[2].whole) {
    get(t, kClass, classes);
    for (int i = 0; i < t.lines; ++i) {
      if (counts(i) && (classes[i] < 0 || classes[i] >= t.length)) {
        throw ClassOutOfRange{has_logits ? "cross_entropy" : "nll_loss", classes[i], t.length};
      }
    }
  }

  bool counts(int line) const { return classes[line] != ignored; }

  int64_t target_offset(int operand, int line) const {
    return t.offsets[operand] + line * t.line_strides[operand] +
           classes[line] * t.axes[0].strides[operand];
  }

  T at_target(int operand, int line) const {
    const Tile::Operand& from = t.operands[operand];
    T value = 1;
    if (!from.data) return value;
    const int64_t offset = target_offset(operand, line);
    if (from.element == kElementOf<T>) return reinterpret_cast<const T*>(from.data)[offset];
    gather(from, offset, 1, 1, &value);
    return value;
  }

  const Tile& t;
  int64_t ignored;
  double smoothing;
  bool has_logits;  // or else log-probabilities
  int64_t classes[kMostLines];
};

template <class T>
void cross_entropy(const Tile& t) {
  enum { kLoss = kLogSum + 1, kShare };
  const Loss<T> loss(t);
  T peaks[kMostLines], logs[kMostLines], shares[kMostLines];
  double losses[kMostLines];
  for (int i = 0; i < t.lines; ++i) peaks[i] = logs[i] = losses[i] = 0;
  if (loss.has_logits) find_peaks(t, peaks), find_log_sums(t, peaks, logs);
  if (loss.smoothing != 0) {
    const auto term = [](auto x, auto peak, auto log, auto w) { return (x - peak - log) * w; };
    fold<T>(t, losses, term, 0, +peaks, +logs, OrOne{kWeight});
  }
  const double spread = loss.smoothing / t.length;
  for (int i = 0; i < t.lines; ++i) {
    if (!loss.counts(i)) {
      shares[i] = losses[i] = 0;
      continue;
    }
    shares[i] = loss.at_target(kWeight, i);
    const T log_probability = loss.at_target(0, i) - peaks[i] - logs[i];
    losses[i] = -(1 - loss.smoothing) * shares[i] * log_probability - spread * losses[i];
  }
  put(t, kPeak, peaks), put(t, kLogSum, logs), put(t, kLoss, losses), put(t, kShare, shares);
}

// The sum of the losses, over that of the shares if there are any; and that divisor.
template <class T>
void reduce_losses(const Tile& t) {
  double sums[kMostLines], divisors[kMostLines];
  fold<T>(t, sums, Itself{}, 0), fold<T>(t, divisors, Itself{}, 1);
  for (int i = 0; i < t.lines; ++i) sums[i] /= divisors[i] = t.operands[1].data ? divisors[i] : 1;
  put(t, 2, sums), put(t, 3, divisors);
}

template <class T>
void cross_entropy_backward(const Tile& t) {
  enum { kGrad = kLogSum + 1, kDivisor, kResult };
  const Loss<T> loss(t);
  T peaks[kMostLines], logs[kMostLines], grads[kMostLines], divisors[kMostLines];
  T masses[kMostLines], totals[kMostLines], spreads[kMostLines], counts[kMostLines];
  double weights[kMostLines];
  get(t, kPeak, peaks), get(t, kLogSum, logs), get(t, kGrad, grads), get(t, kDivisor, divisors, 1);
  if (loss.smoothing != 0) fold<T>(t, weights, Itself{}, OrOne{kWeight});
  const double spread = loss.smoothing / t.length;
  for (int i = 0; i < t.lines; ++i) {
    const T g = grads[i] / divisors[i];
    counts[i] = loss.counts(i), spreads[i] = spread * g;
    masses[i] = loss.counts(i) ? (1 - loss.smoothing) * loss.at_target(kWeight, i) * g : 0;
    totals[i] = masses[i] + (loss.smoothing != 0 ? spreads[i] * weights[i] : 0);
  }
  const auto formula = [](auto x, auto w, auto peak, auto log, auto total, auto each, auto count) {
    return count != 0 ? decay(x - peak - log) * total - w * each : Vector<T>{};
  };
  if (loss.has_logits) {
    map<T>(t, kResult, formula, 0, OrOne{kWeight}, +peaks, +logs, +totals, +spreads, +counts);
  } else {
    map<T>(t, kResult, [] { return Vector<T>{}; });
  }
  Tile::Operand result = t.operands[kResult];
  // In 16 bits, what the pass has left at the target is too coarse to subtract from.
  result.add |= result.element == kElementOf<T> || !loss.has_logits;
  for (int i = 0; i < t.lines; ++i) {
    if (!loss.counts(i)) continue;
    T value = -masses[i];
    if (!result.add) {
      value += __builtin_exp(loss.at_target(0, i) - peaks[i] - logs[i]) * totals[i] -
               loss.at_target(kWeight, i) * spreads[i];
    }
    scatter(result, loss.target_offset(kResult, i), 1, 1, &value);
  }
}

constexpr LineKernel kKernels[] = {
    {"logsumexp", "eL", {logsumexp<float>, logsumexp<double>}, 0.4},
    {"softmax", "eEl", {softmax<float>, softmax<double>}, 0.5},
    {"log_softmax", "eE", {log_softmax<float>, log_softmax<double>}, 0.5},
    {"softmax_backward",
     "eeE",
     {softmax_backward<float, false>, softmax_backward<double, false>},
     0.3},
    {"log_softmax_backward",
     "eeE",
     {softmax_backward<float, true>, softmax_backward<double, true>},
     0.5},
    {"cross_entropy", "eleLLLL", {cross_entropy<float>, cross_entropy<double>}, 0.5, true},
    {"reduce_losses", "eeLL", {reduce_losses<float>, reduce_losses<double>}, 0.2},
    {"cross_entropy_backward",
     "elellllE",
     {cross_entropy_backward<float>, cross_entropy_backward<double>},
     0.5,
     true},
};

}  // namespace
}  // namespace reduce

const LineKernels line_softmaxes = {reduce::kKernels, std::size(reduce::kKernels)};

}  // namespace minitorch::MT_ISA
