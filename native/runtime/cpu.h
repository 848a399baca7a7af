// What this CPU offers, and which build of the kernels runs on it.
#pragma once

#include <cstdint>

namespace minitorch {

enum class Isa { baseline, avx2, avx512 };

bool cpu_supports(Isa isa);
bool cpu_has_vnni();
// Whether products of bfloat16 take them in pairs. By default that is where the instruction for it
// is quicker than two float32 ones, as on AMD's cores. The narrower builds have a slow twin of it.
bool multiplies_pairs();
void set_multiplies_pairs(bool);
// Whether it takes a 512-bit instruction as two halves, as AMD's Zen 4 does.
bool cpu_halves_avx512();

// The best supported one, until set_isa picks another.
Isa active_isa();
void set_isa(Isa isa);

// One core's level-2 cache, for cost models and tile sizes.
int64_t l2_cache_bytes();

// Whether this thread treats subnormal numbers as zero, which spares some CPUs a slow path.
bool flushes_subnormals();
void set_flush_subnormals(bool flush);

// The pool's workers take the mode of the thread that called them.
uint64_t float_mode();
void set_float_mode(uint64_t mode);

}  // namespace minitorch
