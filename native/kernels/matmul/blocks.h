// Products of blocks that fit in cache, on the calling thread. Matmul, attention and the
// recurrent layers are all built from these.
#pragma once

#include "kernels/elements.h"
#include "kernels/matmul/matmul.h"
#include "kernels/reals.h"
#include "kernels/tile.h"

namespace minitorch::MT_ISA {

template <class T>
constexpr int kPanelWidthOf = kTileVecs * Reals<T>::kCount;

// A right operand as the tile reads it: in panels of kPanelWidthOf<T> columns, whose rows are
// readable up to a whole vector. With the default stride this is an ordinary row-major matrix.
template <class T>
struct PanelsOf {
  const T* data;
  int64_t depth, columns;
  int64_t row_stride, panel_stride = kPanelWidthOf<T>;

  // `count` columns, from the start of a panel on.
  MT_INLINE PanelsOf slice(int64_t first, int64_t count) const {
    return {data + first / kPanelWidthOf<T> * panel_stride, depth, count, row_stride, panel_stride};
  }
};

// Copies into row-major order, and pads each row with zeros to a whole vector.
template <class T>
void copy_padded(const MatrixOf<T>& from, int64_t rows, int64_t columns, T* to, int64_t to_stride);

// The row stride that `pack` gives, and the elements that it needs.
template <class T = float>
static constexpr int64_t packed_stride(int64_t columns) {
  return columns < kPanelWidthOf<T> ? round_up(columns, Reals<T>::kCount) : kPanelWidthOf<T>;
}
template <class T = float>
static constexpr int64_t packed_size(int64_t depth, int64_t columns) {
  return depth * (columns < kPanelWidthOf<T> ? packed_stride<T>(columns)
                                             : round_up(columns, kPanelWidthOf<T>));
}

// Copies b so that each panel is contiguous.
template <class T>
PanelsOf<T> pack(const MatrixOf<T>& b, int64_t depth, int64_t columns, T* to);

// c = a b, by register tiles.
template <class T>
void multiply_panels(const MatrixOf<T>& a, int64_t rows, const PanelsOf<T>& b,
                     const TargetOf<T>& c);

// bfloat16 is converted as it is copied: each word of the copy is one value as a float, or with
// `pairs` two that follow each other in depth, as they are.
Matrix copy_halves(const MatrixOf<BFloat16>& a, int64_t rows, int64_t depth, bool pairs, float* to,
                   int64_t to_stride);
PanelsOf<float> pack_halves(const MatrixOf<BFloat16>& b, int64_t depth, int64_t columns, bool pairs,
                            float* to);
// multiply_panels, for such pairs.
void multiply_pairs(const Matrix& a, int64_t rows, const PanelsOf<float>& b, const Target& c);
// multiply_panels, with both operands rounded to such pairs. One of a's strides is 1.
void multiply_rounded(const Matrix& a, int64_t rows, const PanelsOf<float>& b, const Target& c,
                      float* scratch);
static constexpr int64_t rounded_size(int64_t rows, int64_t depth, int64_t columns) {
  return round_up(ceil_div(depth, 2), kBlock) *
         (round_up(rows, kBlock) + round_up(columns, kBlock));
}

// c = a b by dot products, for a's rows and b's columns contiguous. It needs no packing and
// wastes no lanes, so it wins when there are only a few of either.
template <class T>
void multiply_dots(const ProductOf<T>&);

// c = a b for a b of at most one vector's columns, and at most kMostHeldRows rows. It stays in
// registers, so a product of 3 x 3 matrices takes a few dozen instructions.
constexpr int kMostHeldRows = 4;
template <class T>
void multiply_held(const ProductOf<T>&);

// Whole products of any size: on as many threads as they deserve, or without threads.
template <class T>
void multiply_batch(const ProductOf<T>&, const Batch&);
template <class T>
void multiply_alone(const ProductOf<T>&);

}  // namespace minitorch::MT_ISA
