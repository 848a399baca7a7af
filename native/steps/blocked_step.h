// The base of steps on blocked values, which are contiguous (batch, blocks, *spatial, 16).
#pragma once

#include "core/step.h"
#include "steps/windows.h"

namespace minitorch {

// A write request: the place and whether to add to it, or nothing to skip it.
using Requested = std::optional<std::pair<Place, bool>>;

inline Shape blocked_shape(int64_t batch, int64_t channels, const Shape& spatial) {
  expect(channels >= 0 && channels < int64_t{1} << 40, "the channel count is in range");
  Shape shape(spatial.size() + 3, kBlock);
  shape[0] = batch, shape[1] = blocks_of(channels);
  std::ranges::copy(spatial, shape.begin() + 2);
  return shape;
}

inline Shape spatial_of(const Place& blocked) {
  const Shape& shape = blocked.spec->shape;
  expect(shape.size() >= 4 && shape.size() <= 6 && shape.back() == kBlock, "values are in blocks");
  return Shape(shape.begin() + 2, shape.end() - 1);
}

inline int64_t pixels_of(const Place& blocked) {
  const Shape spatial = spatial_of(blocked);
  return std::accumulate(spatial.begin(), spatial.end(), uint64_t{1}, std::multiplies());
}

class BlockedStep : public Step {
 protected:
  struct Target {
    int use = -1;
    bool add = false;

    template <class T>
    OutputOf<T> in(const Frame& frame) const {
      return {frame.at<T>(use), add};
    }
  };

  // All activations have the dtype of this one.
  explicit BlockedStep(const Place& activation, bool takes_integers = false)
      : element_(activation.spec->element) {
    expect(element_ == Element::float32 || element_ == Element::bfloat16 ||
               (takes_integers && element_ == Element::int16),
           "the activations are float32 or bfloat16");
  }

  // For contiguous places. One that is absent has a null address.
  int input(const MaybePlace& place, const Shape& shape, Element element) {
    return place ? reads(checked(*place, shape, element)) : -1;
  }
  int result(const MaybePlace& place, const Shape& shape, Element element) {
    return place ? writes(checked(*place, shape, element)) : -1;
  }
  Target target(const Requested& request, const Shape& shape, Element element) {
    return request ? Target{result(request->first, shape, element), request->second} : Target{};
  }

  // Calls body(passes) with those of a table that take float32, or the bits of bfloat16.
  template <template <class> class Passes>
  void with_passes(const auto& table, const auto& body) const {
    element_ == Element::float32 ? body(static_cast<const Passes<float>&>(table))
                                 : body(static_cast<const Passes<uint16_t>&>(table));
  }

  const Element element_;

 private:
  static const Place& checked(const Place& place, const Shape& shape, Element element) {
    expect(place.spec->element == element, "each operand has its dtype");
    expect(place.spec->shape == shape, "the operands' shapes fit");
    expect(place.spec->is_contiguous, "an operand is contiguous");
    return place;
  }
};

}  // namespace minitorch
