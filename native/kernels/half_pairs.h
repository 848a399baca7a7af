// The tile's arithmetic for bfloat16. Each lane of an operand holds two values, and one instruction
// adds both products to a float32 sum. The narrower builds have a portable twin of it.
#pragma once

#include <bit>

#include "kernels/reals.h"

namespace minitorch::MT_ISA {

struct HalfPairs : Reals<float> {
  MT_INLINE static Vec multiply_add(Vec a, Vec b, Vec sum) {
#if defined(__AVX512F__) && MT_LANES == 16
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));  // the rest of this build needs less
    return sum;
#else
    sum += (Vec)((Bits)a >> 16 << 16) * (Vec)((Bits)b >> 16 << 16);
    return sum + (Vec)((Bits)a << 16) * (Vec)((Bits)b << 16);
#endif
  }
  // By integers, since a pair may look like a signalling NaN or a subnormal.
  MT_INLINE static Vec broadcast(const float* from) {
    return (Vec)(Bits{} + std::bit_cast<uint32_t>(*from));
  }
};

}  // namespace minitorch::MT_ISA
