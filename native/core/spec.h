// A spec is all that a rule may know of a tensor. Equal specs are one object, so a call's key holds
// only their addresses.
#pragma once

#include <vector>

#include "core/python.h"
#include "kernels/common.h"

namespace minitorch {

using Shape = std::vector<int64_t>;

struct Spec : Object<Spec> {
  static Ref<Spec> intern(std::span<const int64_t> shape, std::span<const int64_t> strides,
                          py::handle dtype, py::handle device, py::handle layout);
  ~Spec();

  int rank() const { return shape.size(); }
  int64_t bytes() const { return span * itemsize; }
  // Whether they differ in their strides at most.
  bool matches(const Spec& other) const {
    return this == &other || (key == other.key && element == other.element && shape == other.shape);
  }

  Shape shape, strides;  // in elements
  py::object dtype, device, layout;

  // These follow from the above.
  Element element;
  int itemsize, key;
  int64_t numel, span;  // the latter counts from the first element to the last
  bool is_contiguous, may_overlap, is_on_host, is_sparse, is_floating;
  py::object shape_tuple, strides_tuple, size;  // the last is a Size, made when first asked for
  uint64_t hash = 0;
};

inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace minitorch
