#include "core/storage.h"

#include <pybind11/numpy.h>

#include "core/chain.h"
#include "runtime/allocator.h"

namespace minitorch {
namespace {

constexpr char kOurMemory[] = "minitorch memory";

PyObject* new_storage(PyTypeObject*, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    expect(PyTuple_GET_SIZE(args) == 1 && !keywords, "a storage is made of one buffer");
    Ref<Storage> storage = Ref<Storage>::create();
    storage->hold(PyTuple_GET_ITEM(args, 0));
    return storage.object();
  });
}

const Submodule storage_module("core", [](py::module_& m) {
  static PyGetSetDef properties[] = {
      property<Storage>("buffer", [](Storage& s) { return or_none(s.buffer); }),
      property<Storage>("keeper", [](Storage& s) { return s.settle(), or_none(s.keeper()); }),
      property<Storage>("address",
                        [](Storage& s) {
                          s.settle(), s.has_known_address = true;
                          return py::int_(uintptr_t(s.data));
                        }),
      property<Storage>("serial", [](Storage& s) { return py::int_(s.serial); }),
      property<Storage>(
          "bytes", [](Storage& s) { return py::int_(s.bytes); },
          [](Storage& s, py::handle value) {
            const auto bytes = value.cast<int64_t>();
            expect(!s.data, "plain memory keeps its size");
            s.bytes = bytes;
          }),
      property<Storage>(
          "is_writable", [](Storage& s) { return py::bool_(s.is_writable); },
          [](Storage& s, py::handle value) { s.is_writable &= value.is(py::bool_(true)); }),
      property<Storage>(
          "version", [](Storage& s) { return py::int_(s.version); },
          [](Storage& s, py::handle value) { s.version = value.cast<int64_t>(); }),
      {}};
  static PyMethodDef methods[] = {
      method<Storage, 1>("hold",
                         [](Storage& s, py::handle buffer) { return s.hold(buffer), py::none(); }),
      {}};
  Storage::type.tp_new = new_storage, Storage::type.tp_getset = properties;
  Storage::type.tp_methods = methods;
  add_type<Storage>(m, "minitorch._native.core.Storage");
});

}  // namespace

py::capsule keeper_of(void* block) {
  return py::capsule(
      block, kOurMemory, +[](PyObject* self) { release(PyCapsule_GetPointer(self, kOurMemory)); });
}

Ref<Storage> Storage::allocate(int64_t bytes) {
  Ref<Storage> storage = Ref<Storage>::create();
  storage->data = static_cast<char*>(storage->block_ = minitorch::allocate(bytes));
  storage->bytes = bytes, storage->is_blank = true;
  return storage;
}

Storage::~Storage() {
  if (block_) release(block_);
}

void Storage::hold(py::handle contents) {
  if (!py::isinstance<py::array>(contents)) {
    expect(!data, "plain memory stays plain");
    const py::object old = std::exchange(buffer, borrow(contents.ptr()));
    is_blocked = Blocked::is(contents);
    return;
  }
  auto array = py::reinterpret_borrow<py::array>(contents);
  expect(std::strchr("biufcV", array.dtype().kind()) && !array.dtype().has_fields(),
         "an array holds numbers");
  int64_t size = array.size() ? array.itemsize() : 0;
  for (int dim = 0; dim < array.ndim() && size; ++dim) {
    expect(array.strides(dim) >= 0 || array.shape(dim) == 1, "no stride is negative");
    size += (array.shape(dim) - 1) * array.strides(dim);
  }
  settle();
  const py::object old[] = {keeper(), std::move(buffer)};  // dropped once all is in order
  data = static_cast<char*>(const_cast<void*>(array.data())), bytes = size;
  is_writable = array.writeable(), is_blocked = false;
  // NumPy's own views of the memory refer to the last array of this chain.
  while (array.base() && py::isinstance<py::array>(array.base())) array = array.base();
  keeper_ = std::move(array);
}

void Storage::settle() {
  if (chains) finish_chains_on(*this, true);
  is_blank = false;
}

const py::object& Storage::keeper() {
  if (block_) keeper_ = keeper_of(block_), block_ = nullptr;
  return keeper_;
}

bool Storage::is_private() const {
  if (buffer) return !is_exposed && Py_REFCNT(buffer.ptr()) == 1;
  if (has_known_address) return false;
  if (!keeper_) return true;
  if (Py_REFCNT(keeper_.ptr()) != 1 || !is_writable) return false;
  if (!py::isinstance<py::array>(keeper_)) return true;
  PyObject* const base = py::detail::array_proxy(keeper_.ptr())->base;
  return base ? PyCapsule_IsValid(base, kOurMemory) && Py_REFCNT(base) == 1
              : py::reinterpret_borrow<py::array>(keeper_).owndata();
}

}  // namespace minitorch
