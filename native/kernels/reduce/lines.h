// Kernels that work along lines. A line is the elements that one result of a reduction comes from:
// it fixes the kept dimensions and runs over the reduced ones. Operands have any strides and
// dtypes.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// Neighbouring lines, which a kernel takes through all its passes while they are in the cache.
struct LineTile {
  static constexpr int kMostLines = 512, kMostOperands = 8, kMostNumbers = 3;

  struct Axis {
    int64_t size, strides[kMostOperands];
  };
  struct Operand {
    char* data;  // null if absent
    Element element;
    bool add;
  };
  struct Number {
    double real;
    int64_t whole;
  };

  const Operand* operands;
  const Number* numbers;
  const int64_t* line_strides;
  const Axis* axes;  // the reduced ones, innermost first
  int rank;
  int64_t length;  // of a line
  bool is_across;  // whether a vector holds an element of several lines, or a piece of one
  int threads;     // for each pass

  int lines;
  int64_t offsets[kMostOperands];
};

struct LineKernel {
  const char* name;
  // A letter for each operand: `e` is read at each element, and `l` once for each line. Capitals
  // are written.
  const char* roles;
  // Computing in float32, float64, int64 and bool. Null where it cannot.
  void (*run[4])(const LineTile&);
  double nanoseconds;       // for an element
  bool is_ordered = false;  // it knows positions, so its lines lie along one dimension
  bool is_serial = false;   // it cannot share a line among threads
};

// What the losses throw.
struct ClassOutOfRange {
  const char* op;
  int64_t target, classes;
};

struct LineKernels {
  const LineKernel* all;
  int count;
};
MT_KERNEL_TABLE(LineKernels, line_reductions)
MT_KERNEL_TABLE(LineKernels, line_softmaxes)
MT_KERNEL_TABLE(LineKernels, line_norms)
MT_KERNEL_TABLE(LineKernels, line_distances)
MT_KERNEL_TABLE(LineKernels, line_scans)

struct LineWidening {
  static constexpr int kMostElements = 4096, kMostOperands = 3;

  // Runs a float32 kernel on copies of the chosen operands, a bit for each, whose lines follow each
  // other with no gaps. They are then converted once, and not in each pass.
  void (*run)(const LineKernel&, const LineTile&, unsigned chosen);
};
MT_KERNEL_TABLE(LineWidening, line_widening)

}  // namespace minitorch
