// The base of steps whose operands are all float32 or all float64.
#pragma once

#include "core/step.h"

namespace minitorch {

class RealStep : public Step {
 protected:
  explicit RealStep(const Place& first) : element_(first.spec->element) {
    expect(element_ == Element::float32 || element_ == Element::float64,
           "the operands are float32 or float64");
  }

  // Calls body(T{}) with the element type.
  template <class Body>
  void with_real(const Body& body) const {
    element_ == Element::float32 ? body(float{}) : body(double{});
  }

  const Spec& checked(const Place& place, const Shape& shape) const {
    expect(place.spec->element == element_, "the operands have one dtype");
    expect(place.spec->shape == shape, "the operands' shapes fit");
    return *place.spec;
  }

  // For contiguous places of this shape. One that is absent has a null address.
  int reads_dense(const MaybePlace& place, const Shape& shape) {
    return place ? reads(dense(*place, shape)) : -1;
  }
  int writes_dense(const MaybePlace& place, const Shape& shape) {
    return place ? writes(dense(*place, shape)) : -1;
  }

  void count_products(double products) { work += std::min(1e9, products / 32); }

  const Element element_;

 private:
  const Place& dense(const Place& place, const Shape& shape) const {
    expect(checked(place, shape).is_contiguous, "an operand is contiguous");
    return place;
  }
};

}  // namespace minitorch
