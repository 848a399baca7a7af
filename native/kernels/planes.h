// Resampling and pooling of plain images, which needs no padding to blocks of channels.
#pragma once

#include "kernels/common.h"
#include "kernels/window.h"

namespace minitorch {

// A sparse matrix that maps one axis. Output o is the sum of weights[k] * input[sources[k]] over
// the k of its row, divided by that row's divisor.
struct AxisMap {
  struct Row {
    int64_t begin, end;
    double divisor;
  };

  int64_t input, output, links;
  const Row* rows;
  const int64_t* sources;  // null for k itself
  const double* weights;   // null for ones
};

// All arrays are contiguous.
template <class T>
struct PlaneKernelsOf {
  // From (outer, input, inner) to (outer, output, inner).
  void (*map_axis)(const AxisMap&, int64_t outer, int64_t inner, const T* from, T* to);
  // The winning taps are numbered row by row through the window.
  void (*max_forward)(const Window&, int64_t planes, const T* input, T* output, int32_t* taps);
  void (*max_backward)(const Window&, int64_t planes, const T* grad, const int32_t* taps,
                       T* grad_input);
};

struct PlaneKernels {
  PlaneKernelsOf<float> floats;
  PlaneKernelsOf<double> doubles;
};
MT_KERNEL_TABLE(PlaneKernels, planes)

}  // namespace minitorch
