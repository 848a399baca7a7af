// GCC vectorises a cast that chooses between values only if it may compute both.
#ifndef __clang__
#pragma GCC optimize("no-trapping-math")
#endif

#include "kernels/convert.h"

#include "kernels/elements.h"

namespace minitorch::MT_ISA {
namespace {

// The vectoriser takes no struct from memory, and puts none there.
MT_INLINE auto raw(auto x) { return x; }
MT_INLINE auto raw(Float16 x) { return x.bits; }
MT_INLINE auto raw(BFloat16 x) { return x.bits; }
MT_INLINE auto raw(Bool x) { return x.byte; }
template <class T>
using Raw = decltype(raw(T{}));

template <class To, class From>
[[gnu::flatten]] void convert(void* __restrict target, const void* __restrict source,
                              int64_t count) {
  Raw<To>* const to = static_cast<Raw<To>*>(target);
  const Raw<From>* const from = static_cast<const Raw<From>*>(source);
  const auto each = [&](const auto& value_of) {
    for (int64_t i = 0; i < count; ++i) to[i] = raw(cast<To>(value_of(From{from[i]})));
  };
  // Before AVX-512 no vector goes between floats and 64-bit integers, but most numbers fit in 32.
  constexpr bool kToWide = std::is_same_v<To, int64_t> || std::is_same_v<To, uint8_t>;
  if constexpr ((std::is_floating_point_v<From> && kToWide) ||
                (std::is_same_v<From, int64_t> && std::is_floating_point_v<To>)) {
    constexpr From kFits = 1 << 30;
    std::conditional_t<sizeof(From) == 8, int64_t, int32_t> misfits = 0;
    for (int64_t i = 0; i < count; ++i) {
      misfits |= ((from[i] > -kFits) & (from[i] < kFits)) ? 0 : -1;
    }
    if (!misfits) return each([](From x) { return int32_t(x); });
  }
  if constexpr (std::is_same_v<From, Bool>) {  // which no vector holds as C++'s bool
    each([](Bool x) { return (int32_t{x.byte} + 255) >> 8; });
  } else {
    each([](From x) { return x; });
  }
}

#ifdef __AVX2__
// Every CPU with AVX2 has instructions for these two.
[[gnu::target("f16c")]] void widen_halves(void* target, const void* source, int64_t count) {
  const auto to = static_cast<float*>(target);
  const auto from = static_cast<const uint16_t*>(source);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(from + i))));
  }
  for (; i < count; ++i) to[i] = _cvtsh_ss(from[i]);
}

[[gnu::target("f16c")]] void round_to_halves(void* target, const void* source, int64_t count) {
  const auto to = static_cast<uint16_t*>(target);
  const auto from = static_cast<const float*>(source);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128((__m128i*)(to + i), _mm256_cvtps_ph(_mm256_loadu_ps(from + i), 0));
  }
  for (; i < count; ++i) to[i] = _cvtss_sh(from[i], 0);
}
#endif

void widen_bfloat16(void* target, const void* source, int64_t count) {
  const auto to = static_cast<float*>(target);
  const auto from = static_cast<const BFloat16*>(source);
  int64_t i = 0;
  const auto widen_vector = [&](int64_t at) { store(to + at, load(&from[at].bits)); };
  for (; i + 2 * kBlock <= count; i += 2 * kBlock) {
    prefetch_stream(reinterpret_cast<const float*>(from + i));
    unroll<2 * kVecsPerBlock>([&](int vec) { widen_vector(i + vec * kLanes); });
  }
  for (; i + kLanes <= count; i += kLanes) widen_vector(i);
  for (; i < count; ++i) to[i] = widen(from[i]);
}

void round_to_bfloat16(void* target, const void* source, int64_t count) {
  const auto to = static_cast<BFloat16*>(target);
  const auto from = static_cast<const float*>(source);
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    if (i % (2 * kBlock) == 0) prefetch_stream(reinterpret_cast<float*>(to + i));
    const Vec first = load(from + i), second = load(from + i + kLanes), sum = first + second;
    if (any_lane(sum != sum)) [[unlikely]] {
      store_halves(to + i, rounded_to_halves(first), rounded_to_halves(second));
    } else {
      store_halves(to + i, rounded_numbers(first), rounded_numbers(second));
    }
  }
  for (; i < count; ++i) to[i] = to_bfloat16(from[i]);
}

}  // namespace

Convert conversion(Element to, Element from) {
#ifdef __AVX2__
  if (to == Element::float32 && from == Element::float16) return widen_halves;
  if (to == Element::float16 && from == Element::float32) return round_to_halves;
#endif
  if (to == Element::float32 && from == Element::bfloat16) return widen_bfloat16;
  if (to == Element::bfloat16 && from == Element::float32) return round_to_bfloat16;
  return with_type(to, [&]<class To>(To) {
    return with_type(from, []<class From>(From) -> Convert {
      if constexpr (std::is_same_v<To, From> && !std::is_same_v<To, Bool>) {
        return [](void* to, const void* from, int64_t count) {
          std::memcpy(to, from, count * sizeof(To));
        };
      } else {
        return convert<To, From>;
      }
    });
  });
}

}  // namespace minitorch::MT_ISA
