#include "runtime/cpu.h"

#include <unistd.h>

#include <atomic>
#include <stdexcept>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace minitorch {
namespace {

std::atomic<Isa>& chosen_isa() {
  static std::atomic<Isa> isa = cpu_supports(Isa::avx512) ? Isa::avx512
                                : cpu_supports(Isa::avx2) ? Isa::avx2
                                                          : Isa::baseline;
  return isa;
}

std::atomic<bool> wants_pairs = false;

}  // namespace

#if defined(__x86_64__)

constexpr uint64_t kFlushBits = 0x8040;  // flush to zero, denormals are zero

bool cpu_supports(Isa isa) {
#ifdef MT_PORTABLE_VECTORS
  return true;
#endif
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return isa == Isa::baseline || (avx2 && (isa == Isa::avx2 || avx512));
}
bool cpu_has_vnni() { return __builtin_cpu_supports("avx512vnni"); }
static bool has_pair_products() { return __builtin_cpu_supports("avx512bf16"); }
static bool is_amd() { return __builtin_cpu_is("amd"); }
bool cpu_halves_avx512() { return cpu_supports(Isa::avx512) && __builtin_cpu_is("amdfam19h"); }
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }

#elif defined(__aarch64__)

constexpr uint64_t kFlushBits = 1 << 24;

bool cpu_supports(Isa isa) { return isa == Isa::baseline; }
bool cpu_has_vnni() { return false; }
static bool has_pair_products() { return false; }
static bool is_amd() { return false; }
bool cpu_halves_avx512() { return false; }
uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else
#error "minitorch builds for x86-64 and aarch64"
#endif

Isa active_isa() { return chosen_isa().load(std::memory_order_relaxed); }

void set_isa(Isa isa) {
  if (!cpu_supports(isa)) throw std::runtime_error("this CPU lacks that instruction set");
  chosen_isa() = isa;
}

bool multiplies_pairs() {
  if (active_isa() != Isa::avx512) return wants_pairs;
  return has_pair_products() && (wants_pairs || is_amd());
}

void set_multiplies_pairs(bool wanted) { wants_pairs = wanted; }

int64_t l2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) return reported;
#endif
  return 1 << 20;
}

bool flushes_subnormals() { return float_mode() & kFlushBits; }

void set_flush_subnormals(bool flush) {
  set_float_mode(flush ? float_mode() | kFlushBits : float_mode() & ~kFlushBits);
}

}  // namespace minitorch
