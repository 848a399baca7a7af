#include "kernels/conv/product.h"

namespace minitorch::MT_ISA::direct {
namespace {

template <class Word>
struct Epilogue {
  Word bias[kPanelColumns];
  Ints own[kTileVecs];
};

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

    Tile<Rows, Vecs, Arithmetic> tile;
    const Word* const b = p.b;
    const int64_t b_block_stride = p.b_block_stride;
    for (const Offsets *k = p.depth.entries, *end = k + p.depth.size; k < end; ++k) {
      tile.step([&](int row, int64_t) { return starts[row] + k->source; },
                {b + k->other, 0, b_block_stride}, 0);
    }

    Word* const c = p.c;
    const int64_t c_block_stride = p.c_block_stride;
    const bool add = p.add;
    tile.for_each([&](int row, int vec, Vector sum) __attribute__((always_inline)) {
      Word* to =
          c + rows[row].other + vec / kVecsPerBlock * c_block_stride + vec % kVecsPerBlock * kLanes;
      sum = (Vector)((Ints)(sum + load_words(epilogue.bias + vec * kLanes)) & epilogue.own[vec]);
      store_words(to, add ? load_words(to) + sum : sum);
    });
  }
  if constexpr (Rows > 1) {
    if (count > 0) multiply_rows<Rows - 1, Vecs, Arithmetic>(p, epilogue, rows, count);
  }
}

template <class Arithmetic, class Word>
void multiply_with(const Product<Word>& p) {
  const auto& [index, first, vecs, own] = p.panel;
  Epilogue<Word> epilogue;
  for (int vec = 0; vec < kTileVecs; ++vec) {
    const Ints lanes = lane_numbers() + vec * kLanes;
    epilogue.own[vec] =
        (lanes >= static_cast<int>(own.begin)) & (lanes < static_cast<int>(own.end));
    store_words(epilogue.bias + vec * kLanes, VectorOf<Word>{});
  }
  if (p.bias) {
    std::memcpy(epilogue.bias + own.begin, p.bias + first + own.begin, own.size() * sizeof(Word));
  }
  unroll<kTileVecs>([&](auto last) {
    if (p.panel.vecs != last + 1) return;
    multiply_rows<rows_for(last + 1), last + 1, Arithmetic>(p, epilogue, p.rows.entries,
                                                            p.rows.size);
  });
}

}  // namespace

void multiply(const Product<float>& product) { multiply_with<Floats>(product); }

void multiply(const Product<int32_t>& product) {
  cpu_has_vnni() ? multiply_with<VnniPairs>(product) : multiply_with<Pairs>(product);
}

}  // namespace minitorch::MT_ISA::direct
