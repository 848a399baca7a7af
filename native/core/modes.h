// The switches that each thread has for itself. Those that a plan depends on are in its key.
#pragma once

#include "core/python.h"

namespace minitorch {

class Recorder;

// An object that is None in Python is null here.
struct Modes {
  bool grad_enabled = true, inference = false;
  bool subclasses_override = true;  // whether their __torch_function__ is called
  PyObject* autocast = nullptr;     // a dtype
  PyObject* device = nullptr;       // of new tensors
  PyObject* function_modes = nullptr;
  PyObject* saved_tensors_hooks = nullptr;  // (pack, unpack)
  PyObject* transforms = nullptr;           // the running levels of core/wrappers.py
  Recorder* recorder = nullptr;             // of the composed op that is running
  // Under a transform, a storage with a higher serial is a temporary of the op that is running.
  uint64_t op_began = UINT64_MAX;
};
extern constinit thread_local Modes modes;

// Gives a variable another value until the end of the scope.
template <class T>
class Swapped {
 public:
  Swapped(T& place, std::type_identity_t<T> value)
      : place_(place), before_(std::exchange(place, value)) {}
  Swapped(const Swapped&) = delete;
  ~Swapped() { place_ = before_; }

 private:
  T& place_;
  T before_;
};

// The same for a mode that owns its object.
class SwappedObject {
 public:
  SwappedObject(PyObject*& place, py::handle value)
      : place_(place), before_(std::exchange(place, value.inc_ref().ptr())) {}
  SwappedObject(const SwappedObject&) = delete;
  ~SwappedObject() { Py_XDECREF(std::exchange(place_, before_)); }

 private:
  PyObject*& place_;
  PyObject* before_;
};

}  // namespace minitorch
