// Scaled dot-product attention, softmax(scale q k^T + mask) v, without the full score matrix.
#pragma once

#include "kernels/matmul/matmul.h"

namespace minitorch {

// A view of (batch, heads, rows, columns), with any strides.
struct Heads {
  float* data = nullptr;  // null for an absent mask or a skipped gradient
  int64_t batch_stride = 0, head_stride = 0, row_stride = 0, column_stride = 0;
  bool add = false;  // for a gradient that is written
};

// Every view but the mask has a unit column stride.
struct Attention {
  int64_t batch, heads, queries, keys, key_width, value_width;
  float scale;
  bool causal;  // query i sees the keys up to i
  Heads q, k, v, mask;
  // Forward writes these, and backward reads them. Both are zero for a query that sees no key.
  Heads output;
  // Contiguous (batch, heads, 2, queries): the largest score, and the rest of the sum. Added up, a
  // large mask would round the rest away.
  float* logsumexp;
};

struct AttentionGradients {
  Heads output, q, k, v;
};

struct AttentionKernels {
  void (*forward)(const Attention&);
  void (*backward)(const Attention&, const AttentionGradients&);
};
MT_KERNEL_TABLE(AttentionKernels, attention)

}  // namespace minitorch
