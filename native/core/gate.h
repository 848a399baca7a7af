// The gate, which every call of an op passes. It finds what it knows for the call's key, or else
// asks Python.
#pragma once

#include "core/body.h"

namespace minitorch {

// An entry of the table. Its arguments are positional and already converted.
struct Primitive : Object<Primitive> {
  template <class Visit>
  void references(const Visit& visit) {
    visit(planner), visit(dict);
  }

  py::object planner;  // from the call's arguments to a Plan
  std::string roles;   // of each argument
  vectorcallfunc vectorcall;
  py::object dict;
  PyObject* weak_references = nullptr;
};

void run_primitive(const Primitive&, Arguments, Results&);

// For whoever changes a setting that a plan may depend on.
void forget_plans();

}  // namespace minitorch
