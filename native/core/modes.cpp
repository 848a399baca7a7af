#include "core/modes.h"

namespace minitorch {

constinit thread_local Modes modes;

namespace {

// Its attributes are the calling thread's modes.
struct ThreadModes : Object<ThreadModes> {};

template <bool Modes::* field>
PyGetSetDef flag(const char* name) {
  return property<ThreadModes>(
      name, [](ThreadModes&) { return py::bool_(modes.*field); },
      [](ThreadModes&, py::handle value) { modes.*field = value.cast<bool>(); });
}

template <PyObject* Modes::* field>
PyGetSetDef held(const char* name) {
  return property<ThreadModes>(
      name, [](ThreadModes&) { return or_none(borrow(modes.*field)); },
      [](ThreadModes&, py::handle value) {
        Py_XDECREF(std::exchange(modes.*field, or_null(value).release().ptr()));
      });
}

const Submodule modes_module("core", [](py::module_& m) {
  const PyGetSetDef op_began = property<ThreadModes>(
      "op_began", [](ThreadModes&) { return py::int_(modes.op_began); },
      [](ThreadModes&, py::handle value) { modes.op_began = value.cast<uint64_t>(); });
  static PyGetSetDef properties[] = {flag<&Modes::grad_enabled>("grad_enabled"),
                                     flag<&Modes::inference>("inference"),
                                     flag<&Modes::subclasses_override>("subclasses_override"),
                                     held<&Modes::autocast>("autocast"),
                                     held<&Modes::device>("device"),
                                     held<&Modes::function_modes>("function_modes"),
                                     held<&Modes::saved_tensors_hooks>("saved_tensors_hooks"),
                                     held<&Modes::transforms>("transforms"),
                                     op_began,
                                     {}};
  ThreadModes::type.tp_getset = properties;
  add_type<ThreadModes>(m, "minitorch._native.core.Modes");
  m.attr("mode") = Ref<ThreadModes>::create();
});

}  // namespace
}  // namespace minitorch
