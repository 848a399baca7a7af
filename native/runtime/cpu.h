// What this CPU offers, and which build of the kernels runs on it.
#pragma once

#include <cstdint>

namespace minitorch {

enum class Isa { baseline, avx2, avx512 };

bool cpu_supports(Isa isa);
bool cpu_has_vnni();
// Whether it takes a 512-bit instruction as two halves, as AMD's Zen 4 does.
bool cpu_halves_avx512();

// The best supported one, until set_isa picks another.
Isa active_isa();
void set_isa(Isa isa);

// One core's level-2 cache, for cost models and tile sizes.
int64_t l2_cache_bytes();

// Whether this thread treats subnormal numbers as zero, which spares some CPUs a slow path.
void set_flush_subnormals(bool flush);

// The pool's workers take the mode of the thread that called them.
uint64_t float_mode();
void set_float_mode(uint64_t mode);

}  // namespace minitorch
