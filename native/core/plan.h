// All that one call of a primitive does, worked out by planning/planner.py from the call's key.
#pragma once

#include "core/body.h"
#include "core/node.h"

namespace minitorch {

struct Plan {
  void run(const Call&, Results&) const;

  py::object name;
  py::object check;  // of values, before anything else
  std::shared_ptr<const Body> body;
  std::shared_ptr<const Derivative> derivative;  // null if no node is recorded
  std::vector<size_t> written;                   // the slots whose versions advance
  std::optional<size_t> target;                  // the slot that an in-place form writes over
  bool returns_view;                             // of the first tensor
  bool depends_on_values;                        // whether the results' specs do
};

}  // namespace minitorch
