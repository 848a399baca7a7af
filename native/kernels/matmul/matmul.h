// Matrix products in float32 and float64. Operands may have any strides and are never copied whole.
#pragma once

#include "kernels/common.h"

namespace minitorch {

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

  [[gnu::always_inline]] TargetOf from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column, row_stride, add, bias ? bias + column : nullptr};
  }
};

// c = a b, where a is rows x depth and b is depth x columns.
template <class T>
struct ProductOf {
  int64_t rows, depth, columns;
  MatrixOf<T> a, b;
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

struct MatmulKernels {
  void (*multiply)(const Product&, const Batch&);
  void (*multiply_doubles)(const ProductOf<double>&, const Batch&);
  void (*multiply_doubles_alone)(const ProductOf<double>&);  // without threads
};
MT_KERNEL_TABLE(MatmulKernels, matmul)

}  // namespace minitorch
