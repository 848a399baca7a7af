// Vectors of float or double, for kernels that take the element type as a parameter.
#pragma once

#include <type_traits>

#include "kernels/vectors.h"

namespace minitorch::MT_ISA {

// It is also what a Tile of that type computes with.
template <class T>
struct Reals {
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  static constexpr int kCount = sizeof(Vec) / sizeof(T);
  using Scalar = T;
  using Integer = std::conditional_t<kIsFloat, int32_t, int64_t>;
  using Vector = VectorOf<T>;
  using Mask = VectorOf<Integer>;
  typedef T Unaligned __attribute__((vector_size(sizeof(Vec)), aligned(sizeof(T))));

  // How many of the next `count` elements one vector holds.
  MT_INLINE static int within(int64_t count) { return count < kCount ? count : kCount; }

  MT_INLINE static Vector splat(T value) { return number<Vector>(value); }
  MT_INLINE static Mask lane_numbers() {
    return []<int... I>(std::integer_sequence<int, I...>) {
      return Mask{I...};
    }(std::make_integer_sequence<int, kCount>{});
  }

  MT_INLINE static Vector load(const T* from) { return *reinterpret_cast<const Unaligned*>(from); }
  MT_INLINE static void store(T* to, Vector value) { *reinterpret_cast<Unaligned*>(to) = value; }

  // The first `count` elements (0 to kCount), and zeros. Touches no memory past them.
  MT_INLINE static Vector load_first(const T* from, int count) {
    if constexpr (kIsFloat) {
      return MT_ISA::load_first(from, count);
    } else {
#if defined(__AVX512F__) && MT_LANES == 16
      return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1u << count) - 1), from);
#elif defined(__AVX2__) && MT_LANES == 8
      return _mm256_maskload_pd(from, (__m256i)(lane_numbers() < Integer{count}));
#else
      if (count == kCount) return load(from);
      Vector value{};
      for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
      return value;
#endif
    }
  }

  MT_INLINE static void store_first(T* to, Vector value, int count) {
#if defined(__AVX512F__) && MT_LANES == 16
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1u << count * sizeof(T) / 4) - 1),
                          (Vec)value);
#else
    if (count == kCount) return store(to, value);
    // In pieces of a fixed size: AVX2's masked store is slow on AMD, and a loop becomes a call.
    const T* from = reinterpret_cast<const T*>(&value);
    unroll<4>([&](auto halvings) __attribute__((always_inline)) {
      constexpr int kPiece = kCount / 2 >> halvings;
      if (!(count & kPiece)) return;
      std::memcpy(to, from, kPiece * sizeof(T));
      to += kPiece, from += kPiece;
    });
#endif
  }

  // Folds the lanes with `combine`, pairwise, and leaves the result in all of them.
  template <int Span = kLanes / 2, class Combine>
  MT_INLINE static Vector fold(Vector x, Combine combine) {
    x = combine(x, (Vector)shuffle<partner_lane<Span>>((Vec)x, (Vec)x));
    if constexpr (Span > kWords) return fold<Span / 2>(x, combine);
    return x;
  }
  MT_INLINE static T sum(Vector x) {
    return fold(x, [](Vector a, Vector b) { return a + b; })[0];
  }

  // Transposes a square in registers, by exchanging ever smaller off-diagonal squares.
  template <int Span = kCount / 2>
  MT_INLINE static void transpose(Vector (&rows)[kCount]) {
    unroll<kCount>([&](auto row) __attribute__((always_inline)) {
      if constexpr ((row & Span) == 0) {
        const Vec upper = (Vec)rows[row], lower = (Vec)rows[row + Span];
        rows[row] = (Vector)shuffle<exchanged_lane<Span * kWords, 0>>(upper, lower);
        rows[row + Span] = (Vector)shuffle<exchanged_lane<Span * kWords, 1>>(upper, lower);
      }
    });
    if constexpr (Span > 1) transpose<Span / 2>(rows);
  }

  MT_INLINE static Vector broadcast(const T* from) { return splat(*from); }
  MT_INLINE static Vector load_vector(const T* from) { return load(from); }
  MT_INLINE static Vector multiply_add(Vector a, Vector b, Vector sum) {
// Clang may leave a tile of one sum unfused, and a row would then round by where its tile ends.
#if defined(__clang__) && defined(__FMA__) && MT_LANES == 8
    if constexpr (kIsFloat) return _mm256_fmadd_ps(a, b, sum);
    if constexpr (!kIsFloat) return _mm256_fmadd_pd(a, b, sum);
#elif defined(__clang__) && defined(__AVX512F__) && MT_LANES == 16
    if constexpr (kIsFloat) return _mm512_fmadd_ps(a, b, sum);
    if constexpr (!kIsFloat) return _mm512_fmadd_pd(a, b, sum);
#else
    return a * b + sum;
#endif
  }

 private:
  static constexpr int kWords = kLanes / kCount;  // shuffles move 32-bit words
};

}  // namespace minitorch::MT_ISA
