#include "core/python.h"

namespace minitorch {
namespace {

py::handle loans;  // a dict

const Submodule python_module("core", [](py::module_& m) {
  m.attr("lent") = loans = py::dict().release();
});

}  // namespace

py::object lent(const char* name) { return loans[name]; }

void disappoint(const char* fact) {
  throw py::value_error(std::string("the native core expects that ") + fact);
}

void wrong_type(py::handle value, const PyTypeObject& expected) {
  throw py::type_error(std::string("expected a ") + expected.tp_name + ", not " +
                       Py_TYPE(value.ptr())->tp_name);
}

void translate_exception() {
  try {
    try {
      throw;
    } catch (const std::bad_alloc&) {
      refuse("out_of_memory", py::none());
    }
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace minitorch
