// Casts of contiguous elements: a strip at a time, or for bfloat16 also a vector at a time.
#pragma once

#include "kernels/vectors.h"

namespace minitorch::MT_ISA {

using Convert = void (*)(void* to, const void* from, int64_t count);
Convert conversion(Element to, Element from);

// kLanes 16-bit values, each in the lower half of a lane.
MT_INLINE Bits load_halves(const void* from) {
#if defined(__AVX512F__) && MT_LANES == 16
  return (Bits)_mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_si256((const __m256i_u*)from));
#elif defined(__AVX2__) && MT_LANES == 8
  return (Bits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i_u*)from));
#else
  typedef uint16_t Halves __attribute__((vector_size(2 * kLanes), aligned(2), may_alias));
  return __builtin_convertvector(*static_cast<const Halves*>(from), Bits);
#endif
}

// The reverse, for two vectors.
MT_INLINE void store_halves(void* to, Bits first, Bits second) {
#if defined(__AVX2__) && MT_LANES == 8
  store_as(to, (Bits)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)first, (__m256i)second),
                                              0b11011000));
#else
  typedef uint16_t Halves __attribute__((vector_size(2 * kLanes), aligned(2), may_alias));
  static_cast<Halves*>(to)[0] = __builtin_convertvector(first, Halves);
  static_cast<Halves*>(to)[1] = __builtin_convertvector(second, Halves);
#endif
}

// The bits of the nearest bfloat16. The first is not for NaN.
MT_INLINE Bits rounded_numbers(Vec x) { return ((Bits)x + 0x7fff + ((Bits)x >> 16 & 1)) >> 16; }
MT_INLINE Bits rounded_to_halves(Vec x) { return x != x ? Bits{} + 0x7fc0 : rounded_numbers(x); }

// These let a kernel take the bits of bfloat16 in place of floats.
MT_INLINE Vec load(const uint16_t* from) {
#if defined(__AVX2__) && MT_LANES == 8
  // One shuffle, where widening and shifting would be two instructions.
  const Bits order = (Bits)lane_numbers() * 0x0202'0000 + 0x0100'8080;
  const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i_u*)from));
  return (Vec)_mm256_shuffle_epi8(twice, (__m256i)order);
#else
  return (Vec)(load_halves(from) << 16);
#endif
}

MT_INLINE void store(uint16_t* to, Vec value, bool add = false) {
  const Bits rounded = rounded_to_halves(add ? load(to) + value : value);
  uint16_t bits[2 * kLanes];
  store_halves(bits, rounded, rounded);
  std::memcpy(to, bits, kLanes * sizeof(uint16_t));
}

}  // namespace minitorch::MT_ISA
