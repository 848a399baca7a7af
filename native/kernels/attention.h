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

// It computes in T, on heads that are stored as E: the same, or bfloat16 for float. Every view but
// `mask` and `kept` has a unit column stride.
template <class T, class E = T>
struct Attention {
  int64_t batch, heads, queries, keys, key_width, value_width;
  T scale;
  bool causal;  // query i sees the keys up to i
  Heads<E> q, k, v;
  Heads<T> mask, kept;  // the last has the factors of dropout
  // Forward writes these, and backward reads them. Both are zero for a query that sees no key.
  Heads<E> output;
  // Contiguous (batch, heads, 2, queries): the largest score, and the rest of the sum. Added up, a
  // large mask would round the rest away.
  T* logsumexp;
};

template <class E>
struct AttentionGradients {
  Heads<E> output, q, k, v;
};

template <class T, class E = T>
struct AttentionPasses {
  void (*forward)(const Attention<T, E>&);
  void (*backward)(const Attention<T, E>&, const AttentionGradients<E>&);
};
struct AttentionKernels : AttentionPasses<float>,
                          AttentionPasses<double>,
                          AttentionPasses<float, BFloat16> {};
MT_KERNEL_TABLE(AttentionKernels, attention)

}  // namespace minitorch
