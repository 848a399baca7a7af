#include "kernels/conv/product.h"

#include "kernels/half_pairs.h"

namespace minitorch::MT_ISA::direct {
namespace {

template <class Word>
struct Epilogue {
  Word bias[kPanelColumns];
  Ints own[kTileVecs];  // masks
};

template <class Vector>
MT_INLINE Vector widened(Vector sum) {
  return sum;
}

#if defined(__AVX512DQ__) && MT_LANES == 16
// For panels whose own lanes lie in one half of a vector, as with small groups. Many processors
// multiply half vectors twice as fast.
struct HalfFloats {
  using Scalar = float;
  using Vector = __m256;
  MT_INLINE static Vector broadcast(const float* from) { return _mm256_set1_ps(*from); }
  MT_INLINE static Vector load_vector(const float* from) { return _mm256_loadu_ps(from); }
  MT_INLINE static Vector multiply_add(Vector a, Vector b, Vector sum) { return a * b + sum; }
};

MT_INLINE Vec widened(__m256 sum) { return _mm512_maskz_broadcast_f32x8(0xffff, sum); }
#endif

// Takes Rows rows at a time, and leaves the rest to a lower tile.
template <int Rows, int Vecs, class Arithmetic, class Word>
[[gnu::noinline]] void multiply_rows(const Product<Word>& p, const Epilogue<Word>& epilogue,
                                     const Offsets* rows, int64_t count) {
  using Vector = VectorOf<Word>;
  for (; count >= Rows; rows += Rows, count -= Rows) {
    const Word* starts[Rows];
    unroll<Rows>([&](int row) __attribute__((always_inline)) {
      starts[row] = p.a + rows[row].source;
      asm("" : "+r"(starts[row]));  // or the compiler may add p.a again in every step
    });

    if (p.c_is_cold && count >= 2 * Rows) {
      unroll<Rows * ceil_div(Vecs, kVecsPerBlock)>([&](int line) __attribute__((always_inline)) {
        __builtin_prefetch(p.c + rows[Rows + line % Rows].other + line / Rows * p.c_block_stride,
                           1);
      });
    }

    Tile<Rows, Vecs, Arithmetic> tile;
    const Word* const b = p.b;
    const int64_t b_block_stride = p.b_block_stride;
#pragma GCC unroll 2
    for (const Offsets *k = p.depth.entries, *end = k + p.depth.size; k < end; ++k) {
      // A deep 1x1 layer reads more channel blocks at once than the CPU's prefetcher can follow. So
      // each of a block's channels fetches one of the next pixels, where the tile has time for it.
      if constexpr (Vecs == 4) {
        const int64_t lane = k->source & (kBlock - 1);
        __builtin_prefetch(starts[Rows - 1] + k->source + (lane + 1) * kBlock);
      }
      tile.step([&](int row, int64_t) { return starts[row] + k->source; },
                {b + k->other, 0, b_block_stride}, 0);
    }

    Word* const c = p.c;
    const int64_t c_block_stride = p.c_block_stride;
    const bool add = p.add;
    unroll<Rows>([&](int row) __attribute__((always_inline)) {
      Word* start = c + rows[row].other;
      asm volatile("" : "+r"(start));  // or it may work out all addresses first, and spill them
      unroll<Vecs>([&](int vec) __attribute__((always_inline)) {
        Word* to = start + vec / kVecsPerBlock * c_block_stride + vec % kVecsPerBlock * kLanes;
        const Vector sum = widened(tile.sums[row][vec]) + load_words(epilogue.bias + vec * kLanes);
        const Vector own = (Vector)((Ints)sum & epilogue.own[vec]);
        store_words(to, add ? load_words(to) + own : own);
      });
    });
  }
  if constexpr (Rows > 1) {
    if (count > 0) multiply_rows<Rows - 1, Vecs, Arithmetic>(p, epilogue, rows, count);
  }
}

template <class Arithmetic, int Vecs = kTileVecs, class Word>
void multiply_with(const Product<Word>& p) {
  if constexpr (Vecs > 1) {
    if (p.panel.vecs < Vecs) return multiply_with<Arithmetic, Vecs - 1>(p);
  }
  const Range own = p.panel.own;
  Epilogue<Word> epilogue;
  for (int vec = 0; vec < Vecs; ++vec) {
    const Ints lanes = lane_numbers() + vec * kLanes;
    epilogue.own[vec] =
        (lanes >= static_cast<int>(own.begin)) & (lanes < static_cast<int>(own.end));
    store_words(epilogue.bias + vec * kLanes, VectorOf<Word>{});
  }
  if (p.bias) {
    std::memcpy(epilogue.bias + own.begin, p.bias + p.panel.first + own.begin,
                own.size() * sizeof(Word));
  }
  multiply_rows<rows_for(Vecs), Vecs, Arithmetic>(p, epilogue, p.rows.entries, p.rows.size);
}

}  // namespace

void multiply(const Product<float>& product) {
  if (product.has_halves) return multiply_with<HalfPairs>(product);
#if defined(__AVX512DQ__) && MT_LANES == 16
  const int64_t half = product.panel.own.begin / 8 * 8;
  if (product.panel.own.end <= half + 8) {
    Product<float> narrow = product;
    narrow.b += half;
    return multiply_with<HalfFloats, 1>(narrow);
  }
#endif
  multiply_with<Floats>(product);
}

void multiply(const Product<int32_t>& product) {
  cpu_has_vnni() ? multiply_with<VnniPairs>(product) : multiply_with<Pairs>(product);
}

}  // namespace minitorch::MT_ISA::direct
