// Wraps each formula of the table in a loop, for each type that it computes in.
#include "kernels/elementwise.h"

#include "kernels/integer_math.h"
#include "kernels/simd_math.h"

namespace minitorch::MT_ISA {
namespace {

template <int Number>
using OutputNumber = std::integral_constant<int, Number>;

// A bool from NumPy may be any byte, and arithmetic may carry ours beyond 1.
template <class V>
MT_INLINE V normalized(V x) {
  if constexpr (std::is_same_v<V, Truths>) return minimum(x, number<V>(1));
  return x;
}

template <class Formula, class V, int... Input>
void run_formula(const Strip& strip) {
  constexpr int kOutputs = Formula::kOutputs, kOperands = kOutputs + Formula::kInputs;
  char* data[kOperands];
  int64_t step[kOperands];
  bool add[kOutputs];
  unroll<kOperands>([&](int k) { data[k] = strip.data[k], step[k] = strip.step[k]; });
  unroll<kOutputs>([&](int k) { add[k] = FloatVector<V> && strip.add[k]; });
  // The CPU reads far enough ahead of a cheap formula. Of the cheapest, the loop is most of the
  // cost.
  if constexpr (Formula::kCost == 1 && kOutputs == 1 && std::is_same_v<V, Vec>) {
    if (!add[0]) {
      for (int64_t blocks = strip.blocks; blocks > 0; --blocks) {
        prefetch_stream((const float*)data[0]);
        unroll<kVecsPerBlock>([&](int vec) __attribute__((always_inline)) {
          const int at = vec * sizeof(V);
          store_as(data[0] + at,
                   Formula::value(OutputNumber<0>{}, load_as<V>(data[1 + Input] + at)...));
        });
        unroll<kOperands>([&](int k) { data[k] += step[k]; });
      }
      return;
    }
  }
  for (int64_t blocks = strip.blocks; blocks > 0; --blocks) {
    unroll<kOperands>([&](int k) {
      const bool fetches = k >= kOutputs ? Formula::kCost > 3 : kOutputs == 1 || data[k];
      if (fetches) prefetch_stream((const float*)data[k]);
    });
    int64_t at = 0;
    asm("" : "+r"(at));  // or the body may be copied, and round differently at each place
    do {
      const V inputs[] = {normalized(load_as<V>(data[kOutputs + Input] + at))...};
      unroll<kOutputs>([&](auto k) __attribute__((always_inline)) {
        if (kOutputs > 1 && !data[k]) return;
        const V value = normalized(Formula::value(k, inputs[Input]...));
        store_as(data[k] + at, add[k] ? load_as<V>(data[k] + at) + value : value);
      });
    } while (sizeof(V) < kBlockBytes && (at += sizeof(V)) < kBlockBytes);
    unroll<kOperands>([&](int k) { data[k] += step[k]; });
  }
}

template <class Formula, class... Vectors>
constexpr Loop make_loop(const char* name) {
  static_assert(Formula::kInputs <= kMaxInputs && Formula::kOutputs <= kMaxOutputs);
  const auto on = []<class V, int... Input>(V*, std::integer_sequence<int, Input...>) -> Loop::Run {
    if constexpr ((std::is_same_v<V, Vectors> || ...)) return run_formula<Formula, V, Input...>;
    return nullptr;
  };
  constexpr auto inputs = std::make_integer_sequence<int, Formula::kInputs>{};
  return {name,
          Formula::kInputs,
          Formula::kOutputs,
          Formula::kCost,
          Formula::kDivisor,
          on((Vec*)nullptr, inputs),
          on((Doubles*)nullptr, inputs),
          on((Longs*)nullptr, inputs),
          on((Words*)nullptr, inputs),
          on((Truths*)nullptr, inputs)};
}

struct Masking {
  static constexpr int kInputs = 2, kOutputs = 1, kCost = 1, kDivisor = -1;
  template <class V>
  MT_INLINE static V value(OutputNumber<0>, V mask, V x) {
    return mask != 0 ? x : V{};
  }
};

#include "generated/formulas.h"

}  // namespace

constinit const ElementwiseKernels elementwise = {kLoops, sizeof(kLoops) / sizeof(Loop),
                                                  make_loop<Masking, Vec, Doubles>("masking")};

}  // namespace minitorch::MT_ISA
