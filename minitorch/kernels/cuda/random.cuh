// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). An element's bits follow from the seed, the
// number of the draw and the element's own number, so threads share no state.
#pragma once

#include "numbers.cuh"

namespace minitorch {

MT_DEVICE uint64 philox(uint64 seed, uint64 draw, uint64 element) {
  unsigned key0 = seed, key1 = seed >> 32;
  unsigned c0 = element, c1 = element >> 32, c2 = draw, c3 = draw >> 32;
  for (int round = 0; round < 10; ++round) {
    const uint64 first = 0xD2511F53ull * c0, second = 0xCD9E8D57ull * c2;
    c0 = static_cast<unsigned>(second >> 32) ^ c1 ^ key0;
    c2 = static_cast<unsigned>(first >> 32) ^ c3 ^ key1;
    c1 = static_cast<unsigned>(second);
    c3 = static_cast<unsigned>(first);
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
  return static_cast<uint64>(c1) << 32 | c0;
}

// Floats are uniform in [0, 1). Integers are the bits as they come.
template <class T>
struct Draw {
  T* values;
  uint64 count, seed, draw;

  MT_DEVICE void run() const {
    const uint64 element = thread_number<uint64>();
    if (element >= count) return;
    const uint64 bits = philox(seed, draw, element);
    if constexpr (kSame<T, float32>) {
      values[element] = static_cast<float>(bits >> 40) * 0x1p-24f;
    } else if constexpr (kSame<T, float64>) {
      values[element] = static_cast<double>(bits >> 11) * 0x1p-53;
    } else {
      values[element] = bits;
    }
  }
};

}  // namespace minitorch
