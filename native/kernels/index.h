// Reading and writing at positions that a tensor gives, for any strides and dtype.
#pragma once

#include "kernels/common.h"

namespace minitorch {

// One dimension of a loop, and how far a step along it moves in each of the three operands.
struct IndexAxis {
  int64_t size, dense, table, index;
};

// Every gather and scatter is such a loop. At each point, an element of the dense operand meets the
// one of the table that lies a further `stride` times the index on.
struct Walk {
  const IndexAxis* axes;  // the outermost first, and at least two
  int rank;
  int64_t size, stride;  // of the table's dimension that the index counts along
  bool wraps;            // whether a negative index counts from the end
  bool is_serial;        // whether elements that are written may be each other's aliases
};

enum class Combine { replace, sum, prod, amax, amin };

// What the kernels throw for a value that is out of range. An index has only `whole`.
struct Stray {
  int64_t whole;
  double real;
};

// Row sources[i] of a table goes to bag sinks[i]. The indices are in range, and the rows of both
// are contiguous. The bags are float64 for a float64 table, and otherwise float32.
struct Bags {
  Element element;
  int64_t members, width, count;
  const void* table;
  const int64_t *sources, *sinks;
};

struct IndexKernels {
  void (*take)(const Walk&, int itemsize, const int64_t* index, const void* table, void* dense);
  // What meets in one element is combined in the order of the loop, whatever the threads.
  void (*put)(const Walk&, Element, Combine, const int64_t* index, void* table, const void* dense);
  // Adds to each of `dense` where its index points. This turns several indices into one.
  void (*add_offsets)(const Walk&, const int64_t* index, int64_t* dense);
  // `values` has the walk's strides for the table.
  void (*require_within)(const Walk&, Element, const void* values, Stray low, Stray high);
  // Writes the coordinates of the first `count` bytes that are set, and returns how many are set.
  int64_t (*nonzero)(const uint8_t* mask, const int64_t* shape, int rank, int64_t count,
                     int64_t* coordinates);
  // `scales`, if any, has a factor for each member, in the bags' type.
  void (*bag_sums)(const Bags&, const void* scales, void* sums);
  // For each column of each bag, the first row with the largest value; -1 if the bag is empty.
  void (*bag_winners)(const Bags&, int64_t* winners);
};
MT_KERNEL_TABLE(IndexKernels, indexing)

}  // namespace minitorch
