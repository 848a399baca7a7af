// The blocked arrays of a pass: floats, or bfloat16 that is converted as it is loaded and stored.
// They tell which at run time, since a second copy of the transforms would be slow to compile.
#pragma once

#include "kernels/convert.h"

namespace minitorch::MT_ISA {

struct Operand {
  const void* data;
  bool has_halves;

  template <class T>
  Operand(const T* data) : data(data), has_halves(sizeof(T) == 2) {}

  const float* floats() const { return static_cast<const float*>(data); }
  const uint16_t* halves() const { return static_cast<const uint16_t*>(data); }

  int64_t bytes(int64_t elements) const { return elements * (has_halves ? 2 : 4); }
  const char* address(int64_t offset) const {
    return static_cast<const char*>(data) + bytes(offset);
  }
  MT_INLINE Vec vector(int64_t offset) const {
    return has_halves ? load(halves() + offset) : load(floats() + offset);
  }
};

struct Result : Operand {
  bool add;

  template <class T>
  Result(OutputOf<T> output) : Operand(output.data), add(output.add) {}

  float* floats() const { return const_cast<float*>(Operand::floats()); }
  uint16_t* halves() const { return const_cast<uint16_t*>(Operand::halves()); }

  MT_INLINE void add_vector(int64_t offset, Vec value) const {
    has_halves ? store(halves() + offset, value, true) : store(floats() + offset, value, true);
  }
};

}  // namespace minitorch::MT_ISA
