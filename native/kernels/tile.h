// The register tile that does nearly all multiplication: direct convolution, Winograd's products
// and matmul differ only in where its operands lie and in what becomes of its sums.
#pragma once

#include "kernels/simd.h"

namespace minitorch::MT_ISA {

// The register budget is Rows x Vecs sums, Vecs vectors of B and one broadcast value of A:
//   32 registers: 6 x 4 + 4 + 1 = 29, or 12 x 2 + 2 + 1 = 27, or 12 x 1 + 1 + 1 = 14
//   16 registers: 6 x 2 + 2 + 1 = 15, or 12 x 1 + 1 + 1 = 14
// Twelve rows at most, since each may need a general register for its address.
constexpr int kTileVecs = kRegisters / 8;  // the widest tile, which loads least for each product
static constexpr int tile_rows(int vecs) { return vecs > kTileVecs / 2 ? 6 : 12; }

// What a tile computes with.
struct Floats {
  using Scalar = float;
  using Vector = Vec;
  MT_INLINE static Vec broadcast(const float* from) { return splat(*from); }
  MT_INLINE static Vec load_vector(const float* from) { return load(from); }
  MT_INLINE static Vec multiply_add(Vec a, Vec b, Vec sum) { return a * b + sum; }
};

// Rows x Vecs vectors of sums of the product A B, which start at zero. A tile stays in registers
// as long as it is a local variable, and any lambda that touches it is inlined.
template <int Rows, int Vecs, class Arithmetic = Floats>
struct Tile {
  using Scalar = typename Arithmetic::Scalar;
  using Vector = typename Arithmetic::Vector;
  static constexpr int kWidth = sizeof(Vec) / sizeof(Scalar);

  // Row k of B starts at data + k * stride, and its blocks of 64 bytes lie `block_stride` apart.
  // The defaults describe a packed panel.
  struct Panel {
    const Scalar* data;
    int64_t stride = Vecs * kWidth, block_stride = kVecsPerBlock * kWidth;
  };

  Vector sums[Rows][Vecs];

  MT_INLINE Tile() {
    for_each([](int, int, Vector& sum) __attribute__((always_inline)) { sum = Vector{}; });
  }

  // Calls visit(row, vec, sum) with constant indices and a reference to the sum: the epilogue.
  template <class Visit>
  MT_INLINE void for_each(Visit&& visit) {
    unroll<Rows>([&](auto row) __attribute__((always_inline)) {
      unroll<Vecs>([&](auto vec)
                       __attribute__((always_inline)) { visit(row, vec, sums[row][vec]); });
    });
  }

  // Adds column k of A times row k of B, where a(row, k) is the address of an element of A.
  template <class Address>
  MT_INLINE void step(const Address& a, const Panel& b, int64_t k) {
    Vector right[Vecs];
    unroll<Vecs>([&](int vec) __attribute__((always_inline)) {
      const int64_t column = vec / kVecsPerBlock * b.block_stride + vec % kVecsPerBlock * kWidth;
      right[vec] = Arithmetic::load_vector(b.data + k * b.stride + column);
    });
    unroll<Rows>([&](int row) __attribute__((always_inline)) {
      const Vector left = Arithmetic::broadcast(a(row, k));
      unroll<Vecs>([&](int vec) __attribute__((always_inline)) {
        sums[row][vec] = Arithmetic::multiply_add(left, right[vec], sums[row][vec]);
      });
    });
  }

  // Adds the product over k in [0, depth).
  template <class Address>
  MT_INLINE void multiply(const Address& a, const Panel& b, int64_t depth) {
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k) step(a, b, k);
  }

  // The same, with A's element (row, k) at rows[row][k * depth_stride]. Rows may lie anywhere, and
  // a ragged tile repeats its last one.
  MT_INLINE void multiply(const Scalar* const (&rows)[Rows], int64_t depth_stride, const Panel& b,
                          int64_t depth) {
    multiply([&](int row, int64_t k) { return rows[row] + k * depth_stride; }, b, depth);
  }

  // The same, with A's element (row, k) at a[row * row_stride + k * depth_stride].
  MT_INLINE void multiply(const Scalar* a, int64_t row_stride, int64_t depth_stride, const Panel& b,
                          int64_t depth) {
    multiply([=](int row, int64_t k) { return a + row * row_stride + k * depth_stride; }, b, depth);
  }
};

}  // namespace minitorch::MT_ISA
