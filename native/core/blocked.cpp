#include "core/blocked.h"

#include "core/tensor.h"

namespace minitorch {
namespace {

template <py::object Blocked::* kMember>
PyGetSetDef plain_member(const char* name) {
  return property<Blocked>(
      name, [](Blocked& b) { return or_none(b.*kMember); },
      [](Blocked& b, py::handle value) { b.*kMember = borrow(value.ptr()); });
}

template <Ref<Tensor> Blocked::* kMember>
PyGetSetDef tensor_member(const char* name) {
  return property<Blocked>(
      name, [](Blocked& b) { return (b.*kMember).object(); },
      [](Blocked& b, py::handle value) { b.*kMember = Ref<Tensor>::or_null(value); });
}

const Submodule blocked_module("core", [](py::module_& m) {
  static PyGetSetDef properties[] = {plain_member<&Blocked::shape>("shape"),
                                     plain_member<&Blocked::order>("order"),
                                     tensor_member<&Blocked::values>("values"),
                                     tensor_member<&Blocked::signs>("signs"),
                                     {}};
  Blocked::type.tp_new = [](PyTypeObject* type, PyObject*, PyObject*) {
    return guarded([&] { return Ref<Blocked>::create(type).object(); });
  };
  Blocked::type.tp_getset = properties, Blocked::type.tp_flags = Py_TPFLAGS_BASETYPE;
  add_type<Blocked>(m, "minitorch._native.core.Blocked");
});

}  // namespace
}  // namespace minitorch
