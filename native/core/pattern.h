// A Python value with holes, such as `([a, b], 1)`, that slots fill anew for each call.
#pragma once

#include <functional>
#include <optional>

#include "core/python.h"

namespace minitorch {

// Of any subclass, with its items still to be set.
inline py::object new_tuple(PyTypeObject* type, size_t size) {
  if (type == &PyTuple_Type) return own(PyTuple_New(size));
  py::object tuple = own(type->tp_alloc(type, size));
#if PY_VERSION_HEX >= 0x030e0000
  reinterpret_cast<PyTupleObject*>(tuple.ptr())->ob_hash = -1;  // not known yet
#endif
  return tuple;
}

class Pattern {
 public:
  // `slot_of` says which values are holes. It may throw for one that can be neither that nor fixed.
  using Finder = std::function<std::optional<size_t>(PyObject*)>;

  Pattern(PyObject* value, const Finder& slot_of) : value_(borrow(value)) {
    if (!PyTuple_Check(value) && !PyList_CheckExact(value)) {
      if ((slot_ = slot_of(value))) value_ = {};
      return;
    }
    if (Py_EnterRecursiveCall("")) throw py::error_already_set();
    const std::unique_ptr<void, void (*)(void*)> leave(this,
                                                       [](void*) { Py_LeaveRecursiveCall(); });
    for (PyObject* item : items_of(value)) items_.emplace_back(item, slot_of);
    const auto is_fixed = [](const Pattern& item) { return bool(item.value_); };
    if (PyTuple_Check(value) && std::ranges::all_of(items_, is_fixed)) {
      items_.clear();
    } else {
      type_ = py::type::of(std::exchange(value_, {}));
    }
  }

  py::object fill(const py::object* slots) const {
    if (value_) return value_;
    if (slot_) return slots[*slot_];
    const auto type = reinterpret_cast<PyTypeObject*>(type_.ptr());
    const size_t size = items_.size();
    const py::object sequence =
        type == &PyList_Type ? own(PyList_New(size)) : new_tuple(type, size);
    for (size_t i = 0; i < size; ++i) {
      PySequence_Fast_ITEMS(sequence.ptr())[i] = items_[i].fill(slots).release().ptr();
    }
    return sequence;
  }

 private:
  // A fixed value, a slot, or a sequence of this type.
  py::object value_;
  std::optional<size_t> slot_;
  py::object type_;
  std::vector<Pattern> items_;
};

}  // namespace minitorch
