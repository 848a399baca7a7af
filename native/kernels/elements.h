// The C++ type of each dtype, and the casts between them.
#pragma once

#include <bit>
#include <type_traits>

#include "kernels/common.h"

namespace minitorch {

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};
// Memory from NumPy may hold any byte for true.
struct Bool {
  uint8_t byte;
};

// Calls body(T{}) with the type of this element.
template <class Body>
static auto with_type(Element element, const Body& body) {
  switch (element) {
    case Element::float32:
      return body(float{});
    case Element::float64:
      return body(double{});
    case Element::float16:
      return body(Float16{});
    case Element::bfloat16:
      return body(BFloat16{});
    case Element::int64:
      return body(int64_t{});
    case Element::int32:
      return body(int32_t{});
    case Element::int16:
      return body(int16_t{});
    case Element::int8:
      return body(int8_t{});
    case Element::uint8:
      return body(uint8_t{});
    default:
      return body(Bool{});
  }
}

// As a type that C++ can compute with. These are static, since each build needs its own copy.
template <class T>
static inline T widen(T x) {
  return x;
}
static inline bool widen(Bool x) { return x.byte; }
static inline float widen(BFloat16 x) { return std::bit_cast<float>(uint32_t{x.bits} << 16); }
static inline float widen(Float16 x) {
  const uint32_t size = x.bits & 0x7fff, sign = uint32_t{x.bits} >> 15 << 31;
  const uint32_t normal = (size << 13) + (size >= 0x7c00 ? 224 << 23 : 112 << 23);
  const uint32_t subnormal = std::bit_cast<uint32_t>(float(int32_t(size)) * 0x1p-24f);
  return std::bit_cast<float>(sign | (size < 0x400 ? subnormal : normal));
}

static inline BFloat16 to_bfloat16(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x);
  return {uint16_t(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

static inline Float16 to_float16(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x), size = bits & 0x7fffffff;
  const uint32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // Adding a half leaves a small number's digits just where a subnormal has them.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5f) - (126 << 23);
  const uint32_t rest = size > 0x7f800000   ? 0x7e00
                        : size >= 143 << 23 ? 0x7c00
                        : size < 113 << 23  ? subnormal
                                            : normal;
  return {uint16_t(bits >> 31 << 15 | rest)};
}

// A float that an integer cannot hold becomes what x86 makes of it, on every CPU.
template <class To, class From>
static inline To cast(From value) {
  if constexpr (std::is_same_v<To, From> && !std::is_same_v<To, Bool>) return value;
  const auto x = widen(value);
  if constexpr (std::is_same_v<To, Bool>) {
    return {x != 0};
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(x);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(x);
  } else if constexpr (std::is_floating_point_v<To> || std::is_integral_v<decltype(x)>) {
    return To(x);
  } else if constexpr (sizeof(To) == 8 || std::is_unsigned_v<To>) {
    return To(x >= -0x1p63f && x < 0x1p63f ? int64_t(x) : INT64_MIN);
  } else {
    return To(x >= -0x1p31f && x < 0x1p31f ? int32_t(x) : INT32_MIN);
  }
}

}  // namespace minitorch
