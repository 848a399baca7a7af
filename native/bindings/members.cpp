// Attribute access on modules. A layer's weights are in its registries, and Python would reach
// `__getattr__` for them only after it had worded an AttributeError: that takes as long as an op.
#include "core/python.h"

namespace minitorch {
namespace {

py::handle registries;  // their names

PyObject* get_attribute(PyObject* self, PyObject* name) {
  const auto usual = [&](PyObject* name) {  // null, with no error, if there is none
    return _PyObject_GenericGetAttrWithDict(self, name, nullptr, true);
  };
  if (PyObject* found = usual(name); found || PyErr_Occurred()) return found;
  for (PyObject* registry : items_of(registries.ptr())) {
    const auto members = py::reinterpret_steal<py::object>(usual(registry));
    const bool is_dict = members && PyDict_CheckExact(members.ptr());
    PyObject* const member = is_dict ? PyDict_GetItemWithError(members.ptr(), name) : nullptr;
    if (member || PyErr_Occurred()) return Py_XNewRef(member);
    if (!is_dict) break;
  }
  return PyObject_CallMethod(reinterpret_cast<PyObject*>(Py_TYPE(self)), "__getattr__", "OO", self,
                             name);
}

// Python puts its own way back if a class in the hierarchy is given another `__getattr__`.
const Submodule members_module("members", [](py::module_& m) {
  m.def("look_first_in", [](const py::type& cls, const py::tuple& names) {
    const auto type = reinterpret_cast<PyTypeObject*>(cls.ptr());
    expect(PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE), "the class is Python's own");
    registries = names.inc_ref();
    type->tp_getattro = get_attribute;
    PyType_Modified(type);
  });
});

}  // namespace
}  // namespace minitorch
