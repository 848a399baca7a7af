// Python's own numbers, in nested lists and tuples, as a tensor of float64, int64 or bool.
#include "core/tensor.h"

namespace minitorch {
namespace {

bool is_nest(PyObject* value) { return PyList_CheckExact(value) || PyTuple_CheckExact(value); }

// False if the nest is ragged, or if `visit` says so of an item.
template <class Visit>
bool for_each_item(PyObject* value, std::span<const int64_t> shape, const Visit& visit) {
  if (shape.empty()) return visit(value);
  return is_nest(value) && PySequence_Fast_GET_SIZE(value) == shape[0] &&
         std::ranges::all_of(items_of(value), [&](PyObject* item) {
           return for_each_item(item, shape.subspan(1), visit);
         });
}

// None for any other data, and for none at all. `dtypes` are bool, int64 and float64.
py::object read(py::handle data, const py::tuple& dtypes) {
  static const py::handle cpu = lent("cpu").release(), strided = lent("strided").release();
  Shape shape;
  PyObject* first = data.ptr();
  for (; is_nest(first) && PySequence_Fast_GET_SIZE(first); first = items_of(first)[0]) {
    if (shape.size() == kMaxRank) return py::none();
    shape.push_back(PySequence_Fast_GET_SIZE(first));
  }
  Shape strides(shape.size());
  int64_t count = 1;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    strides[dim] = count;
    if (__builtin_mul_overflow(count, shape[dim], &count) || count >> 31) return py::none();
  }
  const auto kind_of = [](PyObject* item) {
    int overflow = 0;
    if (PyLong_CheckExact(item))
      return PyLong_AsLongLongAndOverflow(item, &overflow), overflow ? 3 : 1;
    return PyFloat_CheckExact(item) ? 2 : PyBool_Check(item) ? 0 : 3;
  };
  int kind = 0;
  const auto note = [&](PyObject* item) { return (kind = std::max(kind, kind_of(item))) < 3; };
  if (!for_each_item(data.ptr(), shape, note)) return py::none();

  // Making the tensor may run Python code, so the nest is checked again as it is read.
  const Ref<Tensor> tensor =
      Tensor::empty(Spec::intern(shape, strides, dtypes[kind], cpu, strided));
  expect(tensor->spec->itemsize == (kind ? 8 : 1), "the dtypes are bool, int64 and float64");
  char* const values = tensor->data();
  int64_t at = 0;
  const auto store = [&](PyObject* item) {
    if (kind_of(item) > kind) return false;
    if (kind == 2) reinterpret_cast<double*>(values)[at++] = PyFloat_AsDouble(item);
    if (kind == 1) reinterpret_cast<int64_t*>(values)[at++] = PyLong_AsLongLong(item);
    if (kind == 0) values[at++] = item == Py_True;
    return true;
  };
  return for_each_item(data.ptr(), shape, store) ? tensor.object() : py::none();
}

const Submodule numbers_module("numbers", [](py::module_& m) { m.def("read", read); });

}  // namespace
}  // namespace minitorch
