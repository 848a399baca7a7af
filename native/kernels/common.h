// What the kernels and their bindings agree on.
//
// Each family of kernels has a header with its problem structs and a table of function pointers.
// Its source is compiled once for each instruction set, into the namespace MT_ISA, and exports
// that table alone. Keep standard containers and global vectors out of those sources: the linker
// or the loader could run their AVX-512 copy on any CPU.
#pragma once

#include <cstdint>

#include "runtime/cpu.h"

namespace minitorch {

// A blocked array is [batch][channel / 16][pixel][16]. Lanes past the last real channel are zero
// when a kernel starts and when it ends. Sizes and offsets count elements, in 64 bits.
constexpr int kBlock = 16;

constexpr int kMaxRank = 64;  // NumPy's

// The dtypes.
enum class Element {
  float32,
  float64,
  float16,
  bfloat16,
  int64,
  int32,
  int16,
  int8,
  uint8,
  boolean
};
struct ElementInfo {
  const char* name;
  int bytes;
  bool is_floating;
};
constexpr ElementInfo kElements[] = {
    {"float32", 4, true}, {"float64", 8, true}, {"float16", 2, true}, {"bfloat16", 2, true},
    {"int64", 8, false},  {"int32", 4, false},  {"int16", 2, false},  {"int8", 1, false},
    {"uint8", 1, false},  {"bool", 1, false}};

static constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
static constexpr int64_t blocks_of(int64_t channels) { return ceil_div(channels, kBlock); }

// One output with its write request: skip it (no data), write it, or add to it.
template <class T>
struct OutputOf {
  T* data = nullptr;
  bool add = false;
};
using Output = OutputOf<float>;

// Declares a family's table in each build, and `name_kernels()`, which picks the active one.
#if defined(__x86_64__)
#define MT_KERNEL_TABLE(Table, name)                     \
  namespace baseline {                                   \
  extern const Table name;                               \
  }                                                      \
  namespace avx2 {                                       \
  extern const Table name;                               \
  }                                                      \
  namespace avx512 {                                     \
  extern const Table name;                               \
  }                                                      \
  inline const Table& name##_kernels() {                 \
    return active_isa() == Isa::avx512 ? avx512::name    \
           : active_isa() == Isa::avx2 ? avx2::name      \
                                       : baseline::name; \
  }
#else
#define MT_KERNEL_TABLE(Table, name) \
  namespace baseline {               \
  extern const Table name;           \
  }                                  \
  inline const Table& name##_kernels() { return baseline::name; }
#endif

}  // namespace minitorch
