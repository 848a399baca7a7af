#include "kernels/random.h"

#include <numbers>

#include "kernels/row_loop.h"
#include "kernels/simd_math.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

typedef uint32_t UnalignedBits __attribute__((vector_size(4 * kLanes), aligned(4)));

MT_INLINE Bits load_bits(const uint32_t* from) {
  return *reinterpret_cast<const UnalignedBits*>(from);
}
MT_INLINE void store_bits(uint32_t* to, Bits bits) { *reinterpret_cast<UnalignedBits*>(to) = bits; }

// Turns words of the state, singly or in vectors, into words of the stream.
MT_INLINE auto temper(auto word) {
  word ^= word >> 11;
  word ^= word << 7 & 0x9d2c5680u;
  word ^= word << 15 & 0xefc60000u;
  return word ^ word >> 18;
}

// Writes the 624 words that follow these 624. None depends on the 226 before it.
void twist(uint32_t* words) {
  constexpr int kMiddle = 397;
  static_assert(kTwisterWords % kLanes == 0);
  for (int i = 0; i < kTwisterWords; i += kLanes) {
    const Bits next = load_bits(words + i + 1);
    const Bits joined = (load_bits(words + i) & 0x80000000u) | (next & 0x7fffffffu);
    const Bits matrix = (Bits)((Ints)(next << 31) >> 31) & 0x9908b0dfu;
    store_bits(words + i + kTwisterWords, load_bits(words + i + kMiddle) ^ joined >> 1 ^ matrix);
  }
}

// Calls consume(untempered words, first item, items) until `count` items have had `width` words
// each. The words may be read two vectors past their end.
template <class Consume>
void draw(TwisterState& state, int64_t count, int width, const Consume& consume) {
  if (count > 0 && state.position + count * width + 2 * kLanes <= kTwisterWords) {
    consume(state.words + state.position, 0, count);
    state.position += count * width;
    return;
  }
  // The sequence is laid out straight, so that no vector and no pair of words wraps around.
  constexpr int kRounds = 4, kSpan = kRounds * kTwisterWords;
  alignas(64) uint32_t words[kTwisterWords + kSpan + 2 * kLanes];
  std::memcpy(words, state.words, sizeof(state.words));
  int64_t position = state.position;
  for (int64_t first = 0; first < count;) {
    const int64_t items = std::min<int64_t>(count - first, kSpan / width);
    const int64_t end = position + items * width, rounds = (end - 1) / kTwisterWords;
    for (int64_t round = 0; round < rounds; ++round) twist(words + round * kTwisterWords);
    std::fill_n(words + (rounds + 1) * kTwisterWords, 2 * kLanes, 0);
    consume(words + position, first, items);
    std::memmove(words, words + rounds * kTwisterWords, sizeof(state.words));
    position = end - rounds * kTwisterWords;
    first += items;
  }
  std::memcpy(state.words, words, sizeof(state.words));
  state.position = position;
}

void words(TwisterState& state, uint32_t* out, int64_t count) {
  draw(state, count, 1, [=](const uint32_t* raw, int64_t first, int64_t items) {
    for (int64_t i = 0; i < items; ++i) out[first + i] = temper(raw[i]);
  });
}

// A float takes the low 24 bits of one word. A double takes the low 53 of two, high half first.
constexpr uint32_t kFloatBits = (1 << 24) - 1, kDoubleHighBits = (1 << 21) - 1;

// Rounds once on every CPU: where the instruction is missing, the C library does the work.
MT_INLINE Vec fused_multiply_add(Vec x, float factor, float term) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_fmadd_ps(x, splat(factor), splat(term));
#elif defined(__FMA__) && MT_LANES == 8
  return _mm256_fmadd_ps(x, splat(factor), splat(term));
#else
  return by_lane([=](float value) { return __builtin_fmaf(value, factor, term); }, x);
#endif
}

[[gnu::flatten]] void uniform(TwisterState& state, float* out, int64_t count, float low,
                              float high) {
  draw(state, count, 1, [=](const uint32_t* raw, int64_t first, int64_t items) {
    for_each_vector(0, items, [=](auto at) {
      const Vec unit =
          to_floats((Ints)(temper(load_bits(raw + at.column)) & kFloatBits)) * 0x1p-24f;
      const Vec value = fused_multiply_add(unit, high - low, low);
      at.store(out + first, value == high ? splat(low) : value);
    });
  });
}

void uniform(TwisterState& state, double* out, int64_t count, double low, double high) {
  draw(state, count, 2, [=](const uint32_t* raw, int64_t first, int64_t items) {
    for (int64_t i = 0; i < items; ++i) {
      // As signed 32-bit integers, the halves become doubles a vector at a time.
      const int32_t upper = temper(raw[2 * i]) & kDoubleHighBits;
      const int32_t lower = temper(raw[2 * i + 1]) ^ 0x80000000u;
      const double unit = (upper + 0.5) * 0x1p-21 + lower * 0x1p-53;
      const double value = __builtin_fma(unit, high - low, low);
      out[first + i] = value == high ? low : value;
    }
  });
}

// Box and Muller's transform of one group: the first half gives radii and the second angles.
constexpr int kPairs = kNormalGroup / 2;

void box_muller(float* group, float mean, float deviation) {
  constexpr int kStep = std::min(kLanes, kPairs);
  for (int i = 0; i < kPairs; i += kStep) {
    const Vec radius = sqrt(-2.0f * log(1.0f - load_first(group + i, kStep)));
    const Vec angle = 2 * std::numbers::pi_v<float> * load_first(group + kPairs + i, kStep);
    store_first(group + i, radius * turned_sine(angle, 1) * deviation + mean, kStep);
    store_first(group + kPairs + i, radius * turned_sine(angle, 0) * deviation + mean, kStep);
  }
}

void box_muller(double* group, double mean, double deviation) {
  for (int i = 0; i < kPairs; ++i) {
    const double radius = __builtin_sqrt(-2 * __builtin_log(1 - group[i]));
    const double angle = 2 * std::numbers::pi * group[kPairs + i];
    group[i] = __builtin_fma(radius * __builtin_cos(angle), deviation, mean);
    group[kPairs + i] = __builtin_fma(radius * __builtin_sin(angle), deviation, mean);
  }
}

template <class T>
void normal(TwisterState& state, T* out, int64_t count, T mean, T deviation) {
  uniform(state, out, count, 0, 1);
  parallel_ranges(count / kNormalGroup, 30, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) box_muller(out + i * kNormalGroup, mean, deviation);
  });
  if (count % kNormalGroup == 0) return;
  T* last = out + count - kNormalGroup;
  uniform(state, last, kNormalGroup, 0, 1);
  box_muller(last, mean, deviation);
}

template <int Half>
constexpr int pair_lane(int lane) {
  return 2 * lane + Half;
}

// The first (0) or the second (1) word of each of kLanes pairs, tempered.
template <int Half>
MT_INLINE Bits half_of_pairs(const uint32_t* raw) {
  return temper((Bits)shuffle<pair_lane<Half>>((Vec)load_bits(raw), (Vec)load_bits(raw + kLanes)));
}

// True where a uniform double is below p. Compared as integers, the first word nearly always
// decides, so the second is seldom even tempered.
[[gnu::flatten]] void bernoulli(TwisterState& state, float* out, int64_t count, double p,
                                float scale) {
  const uint64_t limit = __builtin_ceil(p * 0x1p53);
  const int32_t upper_limit = limit >> 32;
  const uint32_t lower_limit = limit;
  draw(state, count, 2, [=](const uint32_t* raw, int64_t first, int64_t items) {
    for_each_vector(0, items, [=](auto at) {
      const uint32_t* pairs = raw + 2 * at.column;
      const Ints upper = (Ints)(half_of_pairs<0>(pairs) & kDoubleHighBits);
      Vec mask = upper < upper_limit ? splat(scale) : Vec{};
      if (any(upper == upper_limit)) [[unlikely]] {
        const Vec by_lower = half_of_pairs<1>(pairs) < lower_limit ? splat(scale) : Vec{};
        mask = upper == upper_limit ? by_lower : mask;
      }
      at.store(out + first, mask);
    });
  });
}

// Fisher and Yates's shuffle.
void permutation(TwisterState& state, int64_t* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = i;
  draw(state, count - 1, 1, [=](const uint32_t* raw, int64_t first, int64_t items) {
    for (int64_t i = first; i < first + items; ++i) {
      std::swap(out[i], out[i + temper(raw[i - first]) % static_cast<uint32_t>(count - i)]);
    }
  });
}

}  // namespace

const RandomKernels random = {words,          uniform,   normal<float>, uniform,
                              normal<double>, bernoulli, permutation};

}  // namespace minitorch::MT_ISA
