// One vector type for every instruction set, on GCC's and Clang's vector extensions.
// The build defines MT_ISA, the namespace, and MT_LANES, the floats in a register.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "kernels/common.h"

#define MT_INLINE [[gnu::always_inline]] inline

namespace minitorch::MT_ISA {

constexpr int kLanes = MT_LANES;
constexpr int kVecsPerBlock = kBlock / kLanes;
#if defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = kLanes == 16 ? 32 : 16;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
// What comparing two Vecs gives: -1 where true, 0 elsewhere. `mask ? a : b` selects by lane.
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

// Calls body(i) for i in [0, Count) with i a constant, so that arrays of Vec stay in registers.
template <int Count, class Body>
MT_INLINE void unroll(Body&& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

MT_INLINE Vec splat(float value) { return value - Vec{}; }
MT_INLINE Vec to_floats(Ints value) { return __builtin_convertvector(value, Vec); }
MT_INLINE Ints to_ints(Vec value) { return __builtin_convertvector(value, Ints); }

// 0, 1, 2, ...
MT_INLINE Ints lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return Ints{I...};
  }(std::make_integer_sequence<int, kLanes>{});
}

// 1, 2, 4, ... Clang gives a shifted scalar another type of vector.
MT_INLINE Ints lane_bits() { return (Ints{} + 1) << lane_numbers(); }

// Unlike memcpy, a store of this type is known to change no pointer and no size.
// Such types must be typedefs, here and elsewhere: Clang ignores the alignment in a `using`.
typedef float UnalignedVec __attribute__((vector_size(4 * kLanes), aligned(4)));

MT_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
MT_INLINE void store(float* to, Vec value) { *reinterpret_cast<UnalignedVec*>(to) = value; }

// Stores under a write request.
MT_INLINE void store(float* to, Vec value, bool add) { store(to, add ? load(to) + value : value); }

// For a loop that goes through memory a line at a time. A CPU's own prefetching stops at each page.
MT_INLINE void prefetch_stream(const float* at) { __builtin_prefetch(at + 32 * kBlock, 0, 2); }

// The first `count` floats (0 to kLanes), and zeros. Touches no memory past them.
MT_INLINE Vec load_first(const float* from, int count) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1u << count) - 1), from);
#elif defined(__AVX2__) && MT_LANES == 8
  return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < count));
#else
  if (count == kLanes) return load(from);
  Vec value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
#endif
}

MT_INLINE void store_first(float* to, Vec value, int count) {
#if defined(__AVX512F__) && MT_LANES == 16
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1u << count) - 1), value);
#else
  if (count == kLanes) return store(to, value);
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
#endif
}

MT_INLINE bool any(Ints mask) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(__AVX2__) && MT_LANES == 8
  return _mm256_movemask_ps((__m256)mask) != 0;
#else
  int32_t merged = 0;
  for (int lane = 0; lane < kLanes; ++lane) merged |= mask[lane];
  return merged != 0;
#endif
}

// Bit i is set unless lane i is at most zero.
MT_INLINE uint32_t positive_bits(Vec x) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_cmp_ps_mask(x, Vec{}, _CMP_NLE_UQ);
#elif defined(__AVX2__) && MT_LANES == 8
  return _mm256_movemask_ps((__m256) ~(x <= 0));
#elif defined(__x86_64__) && MT_LANES == 4
  return _mm_movemask_ps((__m128) ~(x <= 0));
#else
  const Ints bits = ~(x <= 0) & lane_bits();
  int32_t merged = 0;
  for (int lane = 0; lane < kLanes; ++lane) merged += bits[lane];
  return merged;
#endif
}

// Lane i of x if bit i is set, and else zero.
MT_INLINE Vec at_bits(Vec x, int32_t bits) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_maskz_mov_ps(bits, x);
#else
  return (bits & lane_bits()) != 0 ? x : Vec{};
#endif
}

MT_INLINE Vec sqrt(Vec x) {
#if defined(__AVX512F__) && MT_LANES == 16
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__) && MT_LANES == 8
  return _mm256_sqrt_ps(x);
#elif defined(__x86_64__) && MT_LANES == 4
  return _mm_sqrt_ps(x);
#elif defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

// Lane i of the result is lane Source(i) of a and b laid end to end.
template <int (*Source)(int)>
MT_INLINE Vec shuffle(Vec a, Vec b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source(I)...);
#else
    return __builtin_shuffle(a, b, Ints{Source(I)...});
#endif
  }(std::make_integer_sequence<int, kLanes>{});
}

template <int Span>
constexpr int partner_lane(int lane) {
  return lane ^ Span;
}

// Folds the lanes with `combine`, pairwise, and leaves the result in all of them.
template <int Span = kLanes / 2, class Combine>
MT_INLINE Vec fold_lanes(Vec x, Combine combine) {
  x = combine(x, shuffle<partner_lane<Span>>(x, x));
  if constexpr (Span > 1) return fold_lanes<Span / 2>(x, combine);
  return x;
}

MT_INLINE float sum_lanes(Vec x) {
  return fold_lanes(x, [](Vec a, Vec b) { return a + b; })[0];
}

template <int Span, int Half>
constexpr int exchanged_lane(int lane) {
  return (lane & Span ? kLanes + lane - Span : lane) + Half * Span;
}

// Transposes a square of floats in registers, by exchanging ever smaller off-diagonal squares.
template <int Span = kLanes / 2>
MT_INLINE void transpose(Vec (&rows)[kLanes]) {
  unroll<kLanes>([&](auto row) __attribute__((always_inline)) {
    if constexpr ((row & Span) == 0) {
      const Vec upper = rows[row], lower = rows[row + Span];
      rows[row] = shuffle<exchanged_lane<Span, 0>>(upper, lower);
      rows[row + Span] = shuffle<exchanged_lane<Span, 1>>(upper, lower);
    }
  });
  if constexpr (Span > 1) transpose<Span / 2>(rows);
}

}  // namespace minitorch::MT_ISA
