// A blocked array, as the norms see it.
#pragma once

#include "bindings/binding.h"
#include "kernels/normalization.h"

namespace minitorch {

struct BlockedImages {
  BlockedImages(py::handle blocked, int64_t channels) {
    const Shape spatial = spatial_of(blocked, "input");
    images = {py::reinterpret_borrow<py::array>(blocked).shape(0), channels, 1};
    for (const int64_t size : spatial) images.pixels *= size;
    shape = blocked_shape(images.batch, channels, spatial);
  }

  // Of the floats in one `Scaling` for each channel block.
  Shape scalings_shape() const { return {shape[1], 3, kBlock}; }

  Images images;
  Shape shape;
};

}  // namespace minitorch
