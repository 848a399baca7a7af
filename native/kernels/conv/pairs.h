// The tile's arithmetic for int16. Each 32-bit lane of an operand holds a pair of values, and one
// instruction adds both products to a wrapping 32-bit sum.
#pragma once

#include <type_traits>

#include "kernels/tile.h"

namespace minitorch::MT_ISA::direct {

// These may point into arrays of int16.
typedef uint32_t UnalignedPair __attribute__((aligned(2), may_alias));
typedef uint32_t UnalignedBits __attribute__((vector_size(4 * kLanes), aligned(2), may_alias));

MT_INLINE Bits load_words(const int32_t* from) {
  return *reinterpret_cast<const UnalignedBits*>(from);
}
MT_INLINE Vec load_words(const float* from) { return load(from); }
MT_INLINE void store_words(int32_t* to, Bits value) {
  *reinterpret_cast<UnalignedBits*>(to) = value;
}
MT_INLINE void store_words(float* to, Vec value) { store(to, value); }

// kLanes values, sign-extended.
MT_INLINE Bits load_widened(const int16_t* from) {
  typedef int16_t Shorts __attribute__((vector_size(2 * kLanes), aligned(2)));
  return (Bits) __builtin_convertvector(*reinterpret_cast<const Shorts*>(from), Ints);
}

MT_INLINE Bits pair_up(Bits low, Bits high) { return (low & 0xffff) | high << 16; }

struct Pairs {
  using Scalar = int32_t;
  using Vector = Bits;
  MT_INLINE static Bits broadcast(const int32_t* from) {
    return Bits{} + *reinterpret_cast<const UnalignedPair*>(from);
  }
  MT_INLINE static Bits load_vector(const int32_t* from) { return load_words(from); }

  MT_INLINE static Bits multiply_add(Bits a, Bits b, Bits sum) {
#if defined(__AVX512BW__) && MT_LANES == 16
    return sum + (Bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__) && MT_LANES == 8
    return sum + (Bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__) && MT_LANES == 4
    return sum + (Bits)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return sum +
           (Bits)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    const auto high = [](Bits pair) { return (Bits)((Ints)pair >> 16); };
    return sum + high(a) * high(b) + high(a << 16) * high(b << 16);
#endif
  }
};

#if defined(__AVX512BW__) && MT_LANES == 16
// In assembly, so that the rest of the AVX-512 build does not come to need VNNI.
struct VnniPairs : Pairs {
  MT_INLINE static Bits multiply_add(Bits a, Bits b, Bits sum) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};
#else
using VnniPairs = Pairs;
#endif

// Drivers address arrays in 32-bit words: a float, a pair of int16 or an int32 sum.
template <class Word>
using ArithmeticOf = std::conditional_t<std::is_same_v<Word, float>, Floats, Pairs>;
template <class Word>
using VectorOf = typename ArithmeticOf<Word>::Vector;

}  // namespace minitorch::MT_ISA::direct
