// Sorting, and searching what is sorted. Sorts are stable, and NaN is the largest value.
#pragma once

#include "kernels/index.h"

namespace minitorch {

// Which places [start, stop) of each line's order are wanted. An axis has its stride in the values
// for `table`, and that in the positions for `dense`. A line is shorter than 2^32.
struct Sort {
  Element element;
  const IndexAxis* axes;  // from line to line
  int rank;
  IndexAxis line;
  bool descending;
  int64_t start, stop;
};

// Contiguous rows: each of `length` boundaries serves one of `count` values.
struct Search {
  Element element;
  int64_t rows, length, count;
  bool right;
};

struct SortKernels {
  void (*argsort)(const Sort&, const void* values, int64_t* positions);
  void (*search)(const Search&, const void* boundaries, const void* values, int64_t* places);
};
MT_KERNEL_TABLE(SortKernels, sorting)

}  // namespace minitorch
