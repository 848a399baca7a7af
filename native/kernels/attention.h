// Scaled dot-product attention, (softmax(scale q k^T + mask) * kept) v, without the full score
// matrix.
#pragma once

#include "kernels/matmul/matmul.h"

namespace minitorch {

// A view of (batch, heads, rows, columns), with any strides.
template <class T>
struct Heads {
  T* data = nullptr;  // null for an absent operand or a skipped gradient
  int64_t batch_stride = 0, head_stride = 0, row_stride = 0, column_stride = 0;
};

// Every view but `mask` and `kept` has a unit column stride.
template <class T>
struct Attention {
  int64_t batch, heads, queries, keys, key_width, value_width;
  T scale;
  bool causal;                   // query i sees the keys up to i
  bool in_halves;                // whether the products take their operands rounded to bfloat16
  Heads<T> q, k, v, mask, kept;  // the last has the factors of dropout
  // Forward writes these, and backward reads them. Both are zero for a query that sees no key.
  Heads<T> output;
  // Contiguous (batch, heads, 2, queries): the largest score, and the rest of the sum. Added up, a
  // large mask would round the rest away.
  T* logsumexp;
};

template <class T>
struct AttentionGradients {
  Heads<T> output, q, k, v;
};

template <class T>
struct AttentionPasses {
  void (*forward)(const Attention<T>&);
  void (*backward)(const Attention<T>&, const AttentionGradients<T>&);
};
struct AttentionKernels : AttentionPasses<float>, AttentionPasses<double> {};
MT_KERNEL_TABLE(AttentionKernels, attention)

}  // namespace minitorch
