// Independent multiply-adds and nothing else: the most that one core can do.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kChains = 24;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kChains = 12;
#else
constexpr int kLanes = 4, kChains = 12;
#endif
using Vec = float __attribute__((vector_size(4 * kLanes)));

// Returns the number of floating-point operations.
extern "C" double burn(long rounds, float factor, float* sink) {
  Vec sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = Vec{} + factor * i;
  for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
    for (Vec& sum : sums) sum = sum * factor + factor;
  }
  for (const Vec& sum : sums) *sink += sum[0] + sum[kLanes - 1];
  return 2.0 * kLanes * kChains * rounds;
}
