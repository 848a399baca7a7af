// What the steps that index and those that sort share.
#pragma once

#include "core/step.h"
#include "kernels/index.h"

namespace minitorch {

using Axes = std::vector<IndexAxis>;

// A 0-d operand counts as a vector of one element.
struct AtLeastVector {
  explicit AtLeastVector(const Place& place)
      : shape(place.spec->rank() ? place.spec->shape : Shape{1}),
        strides(place.spec->rank() ? place.spec->strides : Shape{1}) {}
  int rank() const { return shape.size(); }

  Shape shape, strides;
};

// The same loop in the same order, in as few axes as can be, and no fewer than `least`.
inline Axes merged(const Axes& axes, size_t least) {
  Axes result;
  for (const IndexAxis& axis : axes) {
    if (axis.size == 1) continue;
    IndexAxis* const outer = result.empty() ? nullptr : &result.back();
    if (outer && double(outer->size) * axis.size < 0x1p62 &&
        outer->dense == axis.dense * axis.size && outer->table == axis.table * axis.size &&
        outer->index == axis.index * axis.size) {
      *outer = {outer->size * axis.size, axis.dense, axis.table, axis.index};
    } else {
      result.push_back(axis);
    }
  }
  while (result.size() < least) result.insert(result.begin(), IndexAxis{1, 0, 0, 0});
  return result;
}

inline bool is_contiguous(const Place& place, Element element) {
  return place.spec->is_contiguous && place.spec->element == element;
}

}  // namespace minitorch
