#include "kernels/copy.h"

#include <algorithm>
#include <bit>

#include "kernels/convert.h"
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
