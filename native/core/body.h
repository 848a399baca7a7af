// The ways in which a plan gets its results.
#pragma once

#include <optional>

#include "core/call.h"
#include "core/step.h"

namespace minitorch {

using Results = Small<Ref<Tensor>, 4>;  // null for one that was skipped

// None, the one tensor, or a tuple.
py::object packed(Results&);

class Body {
 public:
  virtual ~Body() = default;
  virtual void run(const Call&, Results&) const = 0;
  // Whether it serves any call with the same outline, after `resized`.
  virtual bool fits_any_size() const { return false; }
  virtual std::shared_ptr<Body> resized(Resize&) const { return nullptr; }
};

}  // namespace minitorch
