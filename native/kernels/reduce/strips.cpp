#include "kernels/reduce/strips.h"

#include "kernels/convert.h"
#include "kernels/elements.h"

namespace minitorch::MT_ISA::reduce {

template <class T>
void gather(const Tile::Operand& operand, int64_t offset, int64_t stride, int count,
            T* __restrict to, T absent) {
  if (operand.data) {
    with_type(operand.element, [&]<class From>(From) {
      const From* from = reinterpret_cast<const From*>(operand.data) + offset;
      const auto converted = [](From x) { return sizeof(T) == 1 ? T(widen(x) != 0) : cast<T>(x); };
      if (stride == 0) {
        absent = converted(*from);
      } else if (stride == 1) {
        conversion(kElementOf<T>, operand.element)(to, from, count);
      } else {
        for (int i = 0; i < count; ++i) to[i] = converted(from[i * stride]);
      }
    });
    if (stride != 0) return;
  }
  for (int i = 0; i < count; ++i) to[i] = absent;
}

template <class T>
void scatter(const Tile::Operand& operand, int64_t offset, int64_t stride, int count,
             const T* __restrict from) {
  if (!operand.data) return;
  with_type(operand.element, [&]<class To>(To) {
    To* to = reinterpret_cast<To*>(operand.data) + offset;
    constexpr bool kIsFloating = std::is_floating_point_v<decltype(widen(To{}))>;
    if (kIsFloating && operand.add) {
      for (int i = 0; i < count; ++i) to[i * stride] = cast<To>(widen(to[i * stride]) + from[i]);
    } else if (stride == 1 && kIsFloating && std::is_floating_point_v<T>) {
      conversion(operand.element, kElementOf<T>)(to, from, count);
    } else {
      for (int i = 0; i < count; ++i) to[i * stride] = cast<To>(from[i]);
    }
  });
}

#define MT_STRIPS_OF(T)                                                     \
  template void gather(const Tile::Operand&, int64_t, int64_t, int, T*, T); \
  template void scatter(const Tile::Operand&, int64_t, int64_t, int, const T*);
MT_STRIPS_OF(float)
MT_STRIPS_OF(double)
MT_STRIPS_OF(int64_t)
MT_STRIPS_OF(uint64_t)
MT_STRIPS_OF(uint8_t)

}  // namespace minitorch::MT_ISA::reduce
