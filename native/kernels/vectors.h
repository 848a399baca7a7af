// A register of any element type, for code that is written once for all of them.
#pragma once

#include <concepts>
#include <type_traits>

#include "kernels/simd.h"

namespace minitorch::MT_ISA {

template <class T>
struct VectorTypes {
  typedef T Aligned __attribute__((vector_size(sizeof(Vec))));
  typedef T Anywhere __attribute__((vector_size(sizeof(Vec)), aligned(1), may_alias));
};
template <class T>
using VectorOf = typename VectorTypes<T>::Aligned;
template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

using Doubles = VectorOf<double>;

template <class V>
concept FloatVector = std::is_same_v<V, Vec> || std::is_same_v<V, Doubles>;

template <class V>
MT_INLINE V load_as(const void* from) {
  return *static_cast<const typename VectorTypes<LaneOf<V>>::Anywhere*>(from);
}

template <class V>
MT_INLINE void store_as(void* to, V value) {
  *static_cast<typename VectorTypes<LaneOf<V>>::Anywhere*>(to) = value;
}

// The same number in every lane.
template <class V>
MT_INLINE V number(auto value) {
  return LaneOf<V>(value) - V{};
}

// For a comparison of any vectors.
MT_INLINE bool any_lane(auto mask) { return any((Ints)mask); }

// For what is too rare to deserve a vector form.
template <class V, class... Others>
MT_INLINE V by_lane(auto function, V x, Others... others) {
  for (size_t i = 0; i < sizeof(V) / sizeof(x[0]); ++i) x[i] = function(x[i], others[i]...);
  return x;
}

// A function of doubles, on floats.
template <class... Vecs>
MT_INLINE Vec in_doubles(auto function, Vecs... x) {
#if defined(__AVX512F__) && MT_LANES == 16
  const Doubles low =
      function((Doubles)_mm512_maskz_cvtps_pd(0xff, _mm512_maskz_extractf32x8_ps(0xff, x, 0))...);
  const Doubles high =
      function((Doubles)_mm512_maskz_cvtps_pd(0xff, _mm512_maskz_extractf32x8_ps(0xff, x, 1))...);
  return _mm512_insertf32x8(_mm512_insertf32x8(Vec{}, _mm512_maskz_cvtpd_ps(0xff, low), 0),
                            _mm512_maskz_cvtpd_ps(0xff, high), 1);
#elif defined(__AVX2__) && MT_LANES == 8
  const Doubles low = function((Doubles)_mm256_cvtps_pd(_mm256_castps256_ps128(x))...);
  const Doubles high = function((Doubles)_mm256_cvtps_pd(_mm256_extractf128_ps(x, 1))...);
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#else
  const auto widened = [](Vec all, int first) {
    Doubles half{};
    unroll<kLanes / 2>([&](int i) { half[i] = all[first + i]; });
    return half;
  };
  const Doubles low = function(widened(x, 0)...), high = function(widened(x, kLanes / 2)...);
  Vec result{};
  unroll<kLanes / 2>([&](int i) { result[i] = low[i], result[kLanes / 2 + i] = high[i]; });
  return result;
#endif
}

}  // namespace minitorch::MT_ISA
