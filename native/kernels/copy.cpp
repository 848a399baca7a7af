// GCC vectorises a cast that chooses between values only if it may compute both.
#ifndef __clang__
#pragma GCC optimize("no-trapping-math")
#endif

#include "kernels/copy.h"

#include <algorithm>

#include "kernels/elements.h"
#include "kernels/simd.h"

namespace minitorch::MT_ISA {
namespace {

template <class T, int Count>
struct Pack {
  typedef T Lanes __attribute__((vector_size(Count * sizeof(T))));

  MT_INLINE static Lanes load(const T* from) {
    Lanes lanes;
    std::memcpy(&lanes, from, sizeof(lanes));
    return lanes;
  }
  MT_INLINE static void store(T* to, Lanes lanes) { std::memcpy(to, &lanes, sizeof(lanes)); }

  // Lane i of the result is lane Source(i) of a and b laid end to end.
  template <int (*Source)(int)>
  MT_INLINE static Lanes shuffle(Lanes a, Lanes b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
#ifdef __clang__
      return __builtin_shufflevector(a, b, Source(I)...);
#else
      return __builtin_shuffle(a, b, Lanes{T(Source(I))...});
#endif
    }(std::make_integer_sequence<int, Count>{});
  }
};

template <int Count>
constexpr int mirrored_lane(int lane) {
  return Count - 1 - lane;
}

template <int Count, int Half>
constexpr int zipped_lane(int lane) {
  return lane % 2 * Count + Half * Count / 2 + lane / 2;
}

// Contiguous rows of two or more elements, from a source that moves by Step along them. They take
// the widest vector that fits, and the last one overlaps the one before it.
template <int Step, class T, int Count = sizeof(Vec) / sizeof(T)>
void move_rows(int64_t size, CopyDim rows, T* to, const T* from) {
  if constexpr (Count > 2) {
    if (size < Count) return move_rows<Step, T, Count / 2>(size, rows, to, from);
  }
  using P = Pack<T, Count>;
  for (int64_t row = 0; row < rows.size; ++row) {
    const T* const source = from + row * rows.from;
    T* const target = to + row * rows.to;
    const auto repeated = typename P::Lanes{} + *source;
    const auto move = [&](int64_t i) __attribute__((always_inline)) {
      if constexpr (Step < 0) {
        const auto lanes = P::load(source - i - (Count - 1));
        P::store(target + i, P::template shuffle<mirrored_lane<Count>>(lanes, lanes));
      } else {
        P::store(target + i, Step ? P::load(source + i) : repeated);
      }
    };
    for (int64_t i = 0; i < size - Count; i += Count) move(i);
    move(size - Count);
  }
}

// Every instruction set can zip vectors of 16 bytes in one step.
template <class T>
constexpr int kSide = 16 / sizeof(T);

template <class T>
MT_INLINE void transpose_square(T* to, int64_t to_stride, const T* from, int64_t from_stride) {
  constexpr int kCount = kSide<T>;
  using P = Pack<T, kCount>;
  typename P::Lanes rows[kCount], zipped[kCount];
  unroll<kCount>([&](int i) { rows[i] = P::load(from + i * from_stride); });
  unroll<std::countr_zero(unsigned{kCount})>([&](int) {
    unroll<kCount / 2>([&](int i) {
      const auto upper = rows[i], lower = rows[i + kCount / 2];
      zipped[2 * i] = P::template shuffle<zipped_lane<kCount, 0>>(upper, lower);
      zipped[2 * i + 1] = P::template shuffle<zipped_lane<kCount, 1>>(upper, lower);
    });
    unroll<kCount>([&](int i) { rows[i] = zipped[i]; });
  });
  unroll<kCount>([&](int i) { P::store(to + i * to_stride, rows[i]); });
}

// Whole cache lines of the target, one after the other. Squares at the edges overlap.
template <class T>
[[gnu::flatten]] void transpose_plane(CopyDim a, CopyDim b, T* to, const T* from) {
  constexpr int64_t kCount = kSide<T>, kLine = 4 * kCount;
  for (int64_t line = 0; line < a.size; line += kLine) {
    for (int64_t row = 0; row < b.size; row += kCount) {
      for (int64_t column = line; column < std::min(line + kLine, a.size); column += kCount) {
        const int64_t i = std::min(column, a.size - kCount), j = std::min(row, b.size - kCount);
        transpose_square(to + i + j * b.to, b.to, from + i * a.from + j, a.from);
      }
    }
  }
}

template <class T>
void move_plane(CopyDim a, CopyDim b, T* to, const T* from) {
  if (a.to == 1 && a.size > 1) {
    if (a.from == 1) return move_rows<1>(a.size, b, to, from);
    if (a.from == 0) return move_rows<0>(a.size, b, to, from);
    if (a.from == -1) return move_rows<-1>(a.size, b, to, from);
    if (b.from == 1 && std::min(a.size, b.size) >= kSide<T>) return transpose_plane(a, b, to, from);
  }
  if (a.size < std::min<int64_t>(b.size, 8)) std::swap(a, b);
  for (int64_t j = 0; j < b.size; ++j) {
    const T* const source = from + j * b.from;
    T* const target = to + j * b.to;
#pragma GCC unroll 4
    for (int64_t i = 0; i < a.size; ++i)
      std::memcpy(target + i * a.to, source + i * a.from, sizeof(T));
  }
}

template <class T>
void move_planes(const CopyDim* dims, void* to, const void* from) {
  for (int64_t k = 0; k < dims[2].size; ++k) {
    move_plane(dims[0], dims[1], static_cast<T*>(to) + k * dims[2].to,
               static_cast<const T*>(from) + k * dims[2].from);
  }
}

void move(const CopyDim* dims, Element element, void* to, const void* from) {
  const int bytes = kElements[int(element)].bytes;
  (bytes == 4   ? move_planes<uint32_t>
   : bytes == 8 ? move_planes<uint64_t>
   : bytes == 2 ? move_planes<uint16_t>
                : move_planes<uint8_t>)(dims, to, from);
}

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

using Convert = void (*)(void*, const void*, int64_t);

Convert conversion(Element to, Element from) {
#ifdef __AVX2__
  if (to == Element::float32 && from == Element::float16) return widen_halves;
  if (to == Element::float16 && from == Element::float32) return round_to_halves;
#endif
  return with_type(to, [&]<class To>(To) {
    return with_type(from, []<class From>(From) -> Convert {
      if constexpr (std::is_same_v<To, From>) {
        return nullptr;
      } else {
        return convert<To, From>;
      }
    });
  });
}

// Casts are of contiguous elements, so a side that lies otherwise goes through a buffer.
[[gnu::noinline]] void cast_block(const CopyDim* dims, Element to, char* target, Element from,
                                  const char* source) {
  const Convert convert = conversion(to, from);
  const CopyDim a = dims[0], b = dims[1], c = dims[2];
  if (a.to == 1 && a.from == 1 && a.size >= 64) {
    for (int64_t k = 0; k < c.size; ++k) {
      for (int64_t j = 0; j < b.size; ++j) {
        convert(target + (j * b.to + k * c.to) * kElements[int(to)].bytes,
                source + (j * b.from + k * c.from) * kElements[int(from)].bytes, a.size);
      }
    }
    return;
  }
  alignas(64) char gathered[8 * kCopyBlock], converted[8 * kCopyBlock];
  CopyDim gather[3], scatter[3];
  bool is_source_dense = true, is_target_dense = true;
  int64_t count = 1;
  for (int i = 0; i < 3; count *= dims[i++].size) {
    gather[i] = {dims[i].size, count, dims[i].from}, scatter[i] = {dims[i].size, dims[i].to, count};
    is_source_dense &= dims[i].size == 1 || dims[i].from == count;
    is_target_dense &= dims[i].size == 1 || dims[i].to == count;
  }
  if (!is_source_dense) move(gather, from, gathered, source);
  convert(is_target_dense ? target : converted, is_source_dense ? source : gathered, count);
  if (!is_target_dense) move(scatter, to, target, converted);
}

void block(const CopyDim* dims, Element to, void* target, Element from, const void* source) {
  if (to == from) return move(dims, to, target, source);
  cast_block(dims, to, static_cast<char*>(target), from, static_cast<const char*>(source));
}

}  // namespace

const CopyKernels copy = {block};

}  // namespace minitorch::MT_ISA
