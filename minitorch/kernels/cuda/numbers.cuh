// The element types, under their dtypes' names, and the casts between them. No CUDA header is
// needed, since NVRTC may be installed without them.
#pragma once

#define MT_DEVICE __device__ __forceinline__

namespace minitorch {

using int8 = signed char;
using uint8 = unsigned char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

// These two are only stored. Arithmetic on them is float32's.
struct float16 {
  unsigned short bits;
};
struct bfloat16 {
  unsigned short bits;
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T>
constexpr bool kIsFloat = kSame<T, float32> || kSame<T, float64>;

// A build for the host supplies these three itself.
#ifdef __CUDA_ARCH__
MT_DEVICE float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

MT_DEVICE unsigned short round_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

MT_DEVICE unsigned short round_to_half(double value) {
  unsigned short bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
}
#endif

// To the nearest, and halves to the even neighbour.
MT_DEVICE bfloat16 round_to_bfloat(float value) {
#if __CUDA_ARCH__ >= 800
  unsigned short rounded;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
  return {rounded};
#else
  const unsigned bits = __float_as_uint(value);
  const unsigned rounded = (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
  // The carry would turn some NaNs into numbers.
  return {static_cast<unsigned short>(value == value ? rounded : 0x7fc0u)};
#endif
}

template <class T>
MT_DEVICE T widen(T value) {
  return value;
}
MT_DEVICE float widen(float16 value) { return half_to_float(value.bits); }
MT_DEVICE float widen(bfloat16 value) { return __uint_as_float(unsigned{value.bits} << 16); }

template <class To, class From>
MT_DEVICE To convert(From value) {
  if constexpr (kSame<To, From>) {
    return value;
  } else if constexpr (kSame<To, float16> && kSame<From, float64>) {
    return {round_to_half(value)};
  } else if constexpr (kSame<To, float16>) {
    return {round_to_half(static_cast<float>(widen(value)))};
  } else if constexpr (kSame<To, bfloat16>) {
    return round_to_bfloat(static_cast<float>(widen(value)));
  } else if constexpr (sizeof(To) < sizeof(int32) && !kSame<To, bool>) {
    return static_cast<To>(static_cast<int32>(widen(value)));  // wraps, where a GPU would clamp
  } else {
    return static_cast<To>(widen(value));
  }
}

template <class Index>
MT_DEVICE Index thread_number() {
  return static_cast<Index>(blockIdx.x) * static_cast<Index>(blockDim.x) +
         static_cast<Index>(threadIdx.x);
}

}  // namespace minitorch
