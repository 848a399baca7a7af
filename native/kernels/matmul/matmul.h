// Matrix products in float32 and float64, and of bfloat16 into float32. Operands may have any
// strides, but a bfloat16 matrix needs one of 1.
#pragma once

#include "kernels/common.h"

namespace minitorch {

struct BFloat16;
class Lookahead;

// A view of a matrix whose sizes are given elsewhere.
template <class T>
struct MatrixOf {
  const T* data;
  int64_t row_stride, column_stride = 1;

  // The part that starts at this element.
  [[gnu::always_inline]] MatrixOf from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  [[gnu::always_inline]] MatrixOf transposed() const { return {data, column_stride, row_stride}; }
};

// Where a product goes, after `bias` (null, or a value for each column) has been added to it.
template <class T>
struct TargetOf {
  T* data;
  int64_t row_stride;
  bool add = false;
  const T* bias = nullptr;
  Lookahead* ahead = nullptr;  // what to fetch meanwhile

  [[gnu::always_inline]] TargetOf from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column, row_stride, add, bias ? bias + column : nullptr,
            ahead};
  }
};

// c = a b, where a is rows x depth and b is depth x columns.
template <class T, class Factor = T>
struct ProductOf {
  int64_t rows, depth, columns;
  MatrixOf<Factor> a, b;
  TargetOf<T> c;
};

using Matrix = MatrixOf<float>;
using Target = TargetOf<float>;
using Product = ProductOf<float>;

// The dimensions over which a product repeats, outermost first. Results lie one below the other.
struct Batch {
  int rank = 0;
  const int64_t *sizes = nullptr, *a_strides = nullptr, *b_strides = nullptr;
};

constexpr int kRowsInTile = 6;

template <class T, class Factor = T>
struct ProductKernels {
  using Product = ProductOf<T, Factor>;
  static constexpr int64_t packed_size(int64_t depth, int64_t columns) {
    return depth * round_up(columns, 64);
  }

  void (*multiply)(const Product&, const Batch&);
  // These two run on the calling thread: some items of a batch, and some rows of a product whose b
  // has been packed for all of them.
  void (*multiply_items)(const Product&, const Batch&, int64_t begin, int64_t end);
  void (*multiply_rows)(const Product&, const T* packed, int64_t begin, int64_t end);
  void (*pack)(const Product&, T* packed);
};

struct MatmulKernels {
  ProductKernels<float> floats;
  ProductKernels<double> doubles;
  ProductKernels<float, BFloat16> halves;
  void (*multiply_doubles_alone)(const ProductOf<double>&);  // without threads
};
MT_KERNEL_TABLE(MatmulKernels, matmul)

}  // namespace minitorch
