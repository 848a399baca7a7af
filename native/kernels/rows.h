// Updating chosen rows of a table, from row-sparse gradients.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// `count` indices, each below `size`, into a (size, width) table. Values are (count, width).
struct Rows {
  int64_t size, width, count;
  const int64_t* indices;
};

struct RowsKernels {
  void (*scatter_add)(const Rows&, const float* values, float scale, float* table);
  // Returns how many distinct rows it wrote.
  int64_t (*coalesce)(const Rows&, const float* values, int64_t* distinct, float* sums);
  // These two need distinct indices.
  void (*adagrad)(const Rows&, const float* grad, float* table, float* sum, float lr, float eps);
  void (*adam)(const Rows&, const float* grad, bool maximize, float* table, float* exp_avg,
               float* exp_avg_sq, float lr, double beta1, double beta2, float eps);
};
MT_KERNEL_TABLE(RowsKernels, rows)

}  // namespace minitorch
