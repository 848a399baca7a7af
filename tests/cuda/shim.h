// What CUDA gives a kernel, for a build on the host. <cmath> would be slow to compile.
#pragma once

#include <setjmp.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)

static struct {
  unsigned x;
} blockIdx, blockDim, threadIdx;

#define SHIM_UNARY(name)                                        \
  static float name(float x) { return __builtin_##name##f(x); } \
  static double name(double x) { return __builtin_##name(x); }
#define SHIM_BINARY(name)                                                   \
  static float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static double name(double x, double y) { return __builtin_##name(x, y); }

// clang-format off
SHIM_UNARY(fabs) SHIM_UNARY(floor) SHIM_UNARY(ceil) SHIM_UNARY(trunc) SHIM_UNARY(rint)
SHIM_UNARY(sqrt) SHIM_UNARY(exp) SHIM_UNARY(expm1) SHIM_UNARY(log) SHIM_UNARY(log1p)
SHIM_UNARY(sin) SHIM_UNARY(cos) SHIM_UNARY(tan) SHIM_UNARY(tanh) SHIM_UNARY(erf)
SHIM_UNARY(log2) SHIM_UNARY(log10) SHIM_UNARY(sinh) SHIM_UNARY(cosh) SHIM_UNARY(erfc)
SHIM_BINARY(pow) SHIM_BINARY(fmod) SHIM_BINARY(atan2) SHIM_BINARY(hypot) SHIM_BINARY(copysign)

static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
// clang-format on
static unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }

static float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }

template <class T>
static unsigned short round_to_half(T value) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}

enum ShimStatus { kDone, kMisaligned, kWrongArgumentSize };
static jmp_buf shim_escape;

// -fsanitize=alignment calls this before each access that would fault on a GPU.
extern "C" __attribute__((visibility("hidden"))) void __ubsan_handle_type_mismatch_v1(void*,
                                                                                      void*) {
  _longjmp(shim_escape, 1);
}

template <class Launch>
static int shim_launch(void (*kernel)(Launch), unsigned blocks, unsigned threads,
                       const char* argument, unsigned long size) {
  if (size != sizeof(Launch)) return kWrongArgumentSize;
  Launch launch;
  __builtin_memcpy(&launch, argument, size);
  if (_setjmp(shim_escape)) return kMisaligned;
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) kernel(launch);
  }
  return kDone;
}

#define SHIM_EXPORT(kernel)                                                             \
  extern "C" int shim_##kernel(unsigned blocks, unsigned threads, const char* argument, \
                               unsigned long size) {                                    \
    return shim_launch(kernel, blocks, threads, argument, size);                        \
  }
