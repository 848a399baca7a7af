// One layer and direction of a recurrent network, over a whole batch of sequences.
#pragma once

#include "kernels/matmul/matmul.h"

namespace minitorch {

enum class CellKind { lstm, gru, rnn_tanh, rnn_relu };

// In vectors of the hidden size.
struct CellSizes {
  int gates;   // rows of each weight
  int states;  // carried from step to step: h, and an LSTM's c
  int saved;   // kept for backward, besides the states that a step began with
};
constexpr int kMostStates = 2;

static constexpr CellSizes sizes_of(CellKind cell) {
  if (cell == CellKind::lstm) return {4, 2, 4};
  if (cell == CellKind::gru) return {3, 1, 4};
  return {1, 1, 1};
}

static constexpr int64_t workspace_width(CellKind cell, int64_t hidden) {
  return (sizes_of(cell).saved + sizes_of(cell).states) * hidden;
}

// Rows are time-major, as in a packed sequence: step t has a row for each of the first
// batch_sizes[t] sequences, and batch_sizes never grows. All arrays but the input are contiguous.
template <class T>
struct Recurrence {
  CellKind cell;
  bool reverse;
  int64_t steps, batch, rows, input_size, hidden;
  const int64_t* batch_sizes;
  MatrixOf<T> input;     // (rows, input_size)
  const T *w_ih, *w_hh;  // (gates * hidden, input_size) and (gates * hidden, hidden)
  T* workspace;          // (rows, workspace_width); forward can do without
};

template <class T>
struct RecurrentForward {
  const T *b_ih, *b_hh;           // (gates * hidden) or null
  const T* initial[kMostStates];  // (batch, hidden)
  T* output;                      // (rows, hidden)
  T* last[kMostStates];           // (batch, hidden)
};

// The gradient of each of the above. A null one that is read counts as zero.
template <class T>
struct RecurrentGradients {
  const T* output;
  const T* last[kMostStates];
  OutputOf<T> input, initial[kMostStates], w_ih, w_hh, b_ih, b_hh;
};

template <class T>
struct RecurrentPasses {
  void (*forward)(const Recurrence<T>&, const RecurrentForward<T>&);
  void (*backward)(const Recurrence<T>&, const RecurrentGradients<T>&);
};
struct RecurrentKernels : RecurrentPasses<float>, RecurrentPasses<double> {};
MT_KERNEL_TABLE(RecurrentKernels, recurrent)

}  // namespace minitorch
